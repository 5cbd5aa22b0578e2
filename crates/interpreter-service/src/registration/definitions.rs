//! Follows the CRDs that carry the label `hubside.io/interpret`.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use anyhow::{Context, Result};
use hubside_core::{
    client::{Client, Filter},
    object::{AnyView, Exists, Key, Kind, Object},
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use smol_str::SmolStr;

use crate::{
    api::pair::Pair,
    cli::PROGRAM,
    native::custom::{CustomKinds, INTERPRET},
};

pub(crate) const CRD: Kind = Kind {
    group: "apiextensions.k8s.io",
    version: "v1",
    name: "CustomResourceDefinition",
    plural: "customresourcedefinitions",
    namespaced: false,
};
const EVENT: Kind =
    Kind { group: "events.k8s.io", version: "v1", name: "Event", plural: "events", namespaced: true };
/// The API server refuses a longer note, or a longer name with our suffix.
const NOTE_BYTES: usize = 1024;
const NAME_BYTES: usize = 230;
/// An Event expires after an hour, so it is recorded again this often.
const EVENT_PERIOD_SECONDS: i64 = 3600;

/// An object of any kind, whole.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub(crate) struct Whole(pub(crate) Value);

impl AnyView for Whole {}

pub(crate) fn labelled() -> Filter {
    Filter { labels: format!("{INTERPRET}=true"), ..Filter::default() }
}

#[derive(Default)]
struct Definition {
    version: SmolStr,
    group: String,
    kind: String,
    /// From the last version that was understood.
    kinds: CustomKinds,
    /// What is wrong with the present one.
    problem: Option<String>,
    last_event: u64,
    is_labelled: bool,
}

impl Definition {
    fn defines(&self, pair: &Pair) -> bool {
        pair.kind == self.kind && pair.group_and_version().0 == self.group
    }
}

#[derive(Default)]
pub(super) struct Definitions(BTreeMap<Key, Definition>);

impl Definitions {
    /// Reads the CRDs that changed. One that lost its label is answered for until its claims in `claimed` are gone.
    pub(super) async fn refresh(&mut self, client: &Client, claimed: &BTreeSet<Pair>) -> Result<()> {
        let listed = client.list_as::<Exists>(CRD, &labelled()).await.context("listing CRDs")?.objects;
        self.0.retain(|key, definition| {
            definition.is_labelled = listed.iter().any(|crd| crd.key == *key);
            definition.is_labelled || claimed.iter().any(|pair| definition.defines(pair))
        });
        for crd in &listed {
            let definition = self.0.entry(crd.key.clone()).or_default();
            definition.is_labelled = true;
            if definition.version != crd.resource_version {
                let whole = client
                    .get_as::<Whole>(CRD, &crd.key)
                    .await
                    .with_context(|| format!("reading the CRD {}", crd.key))?;
                let Some(Object { view: Ok(Whole(value)), resource_version, .. }) = whole else { continue };
                let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
                (definition.group, definition.kind) =
                    (text(&value["spec"]["group"]), text(&value["spec"]["names"]["kind"]));
                definition.version = resource_version;
                definition.problem = CustomKinds::of(&value).map(|kinds| definition.kinds = kinds).err();
            }
            if let Some(problem) = &definition.problem {
                report(client, crd, problem, &mut definition.last_event).await;
            }
        }
        Ok(())
    }

    /// The kinds to answer for, or with `is_offer` only those to register.
    pub(super) fn kinds(&self, is_offer: bool) -> CustomKinds {
        let mut all = CustomKinds::default();
        let wanted = self.0.values().filter(|one| !is_offer || (one.is_labelled && one.problem.is_none()));
        wanted.for_each(|definition| all.extend(&definition.kinds));
        all
    }

    /// Whether the pair is of a labelled CRD that is no longer understood. What is registered for it then stays,
    /// as a withdrawal would give each member all the replicas.
    pub(super) fn is_frozen(&self, pair: &Pair) -> bool {
        self.0.values().any(|one| one.is_labelled && one.problem.is_some() && one.defines(pair))
    }
}

/// Records a Warning. Every replica gives it the same name, so there is only one.
async fn report(client: &Client, crd: &Object<Exists>, problem: &str, last: &mut u64) {
    let (now, mut hasher) = (Timestamp::now(), DefaultHasher::new());
    (&crd.uid, problem, now.as_second() / EVENT_PERIOD_SECONDS).hash(&mut hasher);
    let id = hasher.finish();
    if std::mem::replace(last, id) == id {
        return;
    }
    let name = &crd.key.name;
    tracing::warn!(crd = %name, problem, "cannot interpret a labelled CRD");
    let stem = name[..name.floor_char_boundary(NAME_BYTES)].trim_end_matches(['.', '-']);
    let event = json!({
        "metadata": {"name": format!("{stem}.{id:x}")},
        "eventTime": MicroTime(now),
        "type": "Warning",
        "reason": "NotInterpreted",
        "action": "Interpret",
        "note": &problem[..problem.floor_char_boundary(NOTE_BYTES)],
        "regarding": {"apiVersion": CRD.api_version(), "kind": CRD.name, "name": name, "uid": crd.uid},
        "reportingController": PROGRAM.field_manager(),
        "reportingInstance": PROGRAM.field_manager(),
    });
    // Only in `default` does `kubectl describe` find the Events of a cluster-scoped object.
    if let Some(error) =
        client.create(EVENT, "default", &event).await.err().filter(|error| !error.is_conflict())
    {
        tracing::warn!(crd = %name, %error, "cannot record an Event");
    }
}
