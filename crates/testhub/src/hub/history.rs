//! What etcd has stored. Unlike a watch through the API server, this has one order for all kinds, and
//! outlives a restart.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Hub;
use crate::http::Http;

/// In base64, the key `\0`. As both ends of a range, it means every key.
const ALL_KEYS: &str = "AA==";

/// One change to a custom resource.
#[derive(Debug)]
pub struct Stored {
    /// Its `resourceVersion`, which `object` lacks.
    pub revision: u64,
    /// As it was written or, for a deletion, as it last was.
    pub object: Value,
    /// Whether it is now gone.
    pub is_deletion: bool,
}

impl Hub {
    /// The revision of the last write of any kind.
    pub fn revision(&self) -> Result<u64> {
        let reply = Http::plain(self.setup.etcd_port)?.post("/v3/kv/range", &json!({ "key": ALL_KEYS }))?;
        number(&reply.json()?["header"]["revision"])
    }

    /// The changes to custom resources after revision `since`, which may be up to five minutes old.
    pub fn history(&self, since: u64) -> Result<Vec<Stored>> {
        let (mut history, mut reached, newest) = (Vec::new(), since, self.revision()?);
        let watch =
            json!({ "key": ALL_KEYS, "range_end": ALL_KEYS, "start_revision": since + 1, "prev_kv": true });
        let lines = Http::plain(self.setup.etcd_port)?
            .post_for_lines("/v3/watch", &json!({ "create_request": watch }))?;
        while reached < newest {
            let line = lines.recv_timeout(Duration::from_mins(1)).context("reading etcd's history")?;
            let result = serde_json::from_str::<Value>(&line)?["result"].take();
            ensure!(result["canceled"] != true, "etcd no longer has revision {since}");
            for event in result["events"].as_array().into_iter().flatten() {
                reached = number(&event["kv"]["mod_revision"])?;
                let is_deletion = event["type"] == "DELETE";
                let value = event[if is_deletion { "prev_kv" } else { "kv" }]["value"].as_str();
                // Kubernetes' own kinds are stored as protobuf.
                if let Ok(object @ Value::Object(_)) =
                    serde_json::from_slice(&BASE64_STANDARD.decode(value.unwrap_or_default())?)
                {
                    history.push(Stored { revision: reached, object, is_deletion });
                }
            }
        }
        Ok(history)
    }
}

fn number(text: &Value) -> Result<u64> {
    Ok(text.as_str().context("etcd's answer has no revision")?.parse()?)
}
