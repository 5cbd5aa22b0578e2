//! Fills a hub with a large fleet, many times faster than its API server could.

use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Hub;
use crate::http::Http;
use crate::kind::Kind;
use crate::objects::{With, key};
use crate::wait::within;

/// Within etcd's limits for one transaction: 128 operations and 1.5 MiB.
const BATCH_OBJECTS: usize = 100;
const BATCH_BYTES: usize = 1 << 20;
const CATCHING_UP: Duration = Duration::from_mins(10);

impl Hub {
    /// Creates the first of `objects`, which are all of one kind, and puts the others straight into etcd,
    /// with the defaults and `managedFields` that the first was given.
    ///
    /// Nothing validates the others, and their namespaces are not created. Give a kind at its stored version.
    pub fn create_many(&self, objects: impl IntoIterator<Item = Value>) -> Result<()> {
        let mut objects = objects.into_iter();
        let Some(first) = objects.next() else { return Ok(()) };
        let kind = Kind::of(&first)?;
        let given =
            added_to(&first, self.create(&first)?).with(json!({ "metadata": { "resourceVersion": null } }));
        // Kubernetes' own groups are left out of etcd's keys.
        let is_built_in = kind.group().ends_with(".k8s.io") || !kind.group().contains('.');
        let prefix = if is_built_in { kind.plural() } else { format!("{}/{}", kind.group(), kind.plural()) };

        let etcd = Http::plain(self.setup.etcd_port)?;
        let (mut batch, mut bytes, mut last) = (Vec::new(), 0, key(&first));
        for object in objects {
            last = key(&object);
            let uid = format!("{:08x}-0000-4000-8000-{:012x}", fastrand::u32(..), fastrand::u64(..1 << 48));
            let stored = given.clone().with(object).with(json!({ "metadata": { "uid": uid } })).to_string();
            if batch.len() == BATCH_OBJECTS || bytes + stored.len() > BATCH_BYTES {
                commit(&etcd, &batch)?;
                (batch, bytes) = (Vec::new(), 0);
            }
            bytes += stored.len();
            batch.push(put(&format!("/registry/{prefix}/{last}"), &stored));
        }
        commit(&etcd, &batch)?;
        let cached = format!("{}?resourceVersion=0", kind.path(&last));
        within(CATCHING_UP, "the API server has caught up", || Ok(self.http().get(&cached)?.status == 200))
    }
}

/// The members of `stored` that `sent` did not have.
fn added_to(sent: &Value, stored: Value) -> Value {
    let Value::Object(members) = stored else { return stored };
    let added = members.into_iter().filter_map(|(name, value)| match sent.get(&name) {
        None => Some((name, value)),
        Some(sent @ Value::Object(_)) => {
            Some((name, added_to(sent, value))).filter(|(_, left)| *left != json!({}))
        }
        Some(_) => None,
    });
    added.collect()
}

fn put(key: &str, value: &str) -> String {
    let (key, value) = (BASE64_STANDARD.encode(key), BASE64_STANDARD.encode(value));
    format!(r#"{{"requestPut":{{"key":"{key}","value":"{value}"}}}}"#)
}

fn commit(etcd: &Http, puts: &[String]) -> Result<()> {
    let transaction = format!(r#"{{"success":[{}]}}"#, puts.join(","));
    let reply = etcd.send("POST", "/v3/kv/txn", "application/json", transaction.as_bytes())?;
    ensure!(reply.status == 200, "etcd refused the objects: {}", reply.body);
    Ok(())
}
