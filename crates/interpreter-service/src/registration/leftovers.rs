//! Removes the parts of a status that only we keep current. Left behind, they would go on saying that all is well.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use hubside_core::{
    client::{Client, Filter, Patch},
    object::{Key, Object},
};
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::binding::{Binding, CLUSTER_RESOURCE_BINDING, RESOURCE_BINDING};
use crate::{
    api::{bundled, fix::Fixes, operation::Operation::AggregateStatus, pair::Pair},
    native::registry,
};

/// The uid of each propagated object, by its API version and kind, and then by its key.
pub(crate) type Propagated = BTreeMap<(String, String), BTreeMap<Key, SmolStr>>;

/// The propagated objects of the kinds of `pairs`. Bindings name them all, so no template has to be listed.
pub(crate) async fn propagated(client: &Client, pairs: &BTreeSet<Pair>) -> Result<Propagated> {
    let (kinds, mut found) = (pairs.iter().map(Pair::kind).collect::<BTreeSet<_>>(), Propagated::new());
    for kind in [RESOURCE_BINDING, CLUSTER_RESOURCE_BINDING].into_iter().filter(|_| !pairs.is_empty()) {
        let add = |binding: Object<Binding>| {
            let Ok(Binding { spec, .. }) = binding.view else { return };
            let (key, resource) = (spec.resource.key(), spec.resource);
            let kind = (resource.api_version, resource.kind);
            if kinds.contains(&kind) {
                found.entry(kind).or_default().insert(key, resource.uid);
            }
        };
        client
            .list_each(kind, &Filter::default(), add)
            .await
            .with_context(|| format!("listing {}", kind.plural))?;
    }
    Ok(found)
}

/// The pairs among `withdrawn` whose loss leaves something behind.
pub(crate) fn leaving_some<'a>(withdrawn: impl IntoIterator<Item = &'a Pair>) -> BTreeSet<Pair> {
    let leaves =
        |pair: &&Pair| pair.operation == AggregateStatus && removal(&pair.api_version, &pair.kind).is_some();
    withdrawn.into_iter().filter(leaves).cloned().collect()
}

/// `None` where Karmada replaces the whole status as soon as a member's changes.
fn removal(api_version: &str, kind: &str) -> Option<Value> {
    let is_built_in = registry::listed(api_version, kind, AggregateStatus, Fixes::default()).is_some();
    match kind {
        "Deployment" | "HorizontalPodAutoscaler" if is_built_in => Some(json!({"conditions": null})),
        "StatefulSet" if is_built_in => {
            Some(json!({"currentRevision": null, "updateRevision": null, "observedGeneration": null}))
        }
        _ if (is_built_in && kind != "PodDisruptionBudget") || bundled::has(api_version, kind) => None,
        _ => Some(json!({"conditions": null, "observedGeneration": null})),
    }
}

/// Cleans each object's status, and gives `failed` what went wrong with one. That stops no other.
pub(crate) async fn remove(client: &Client, objects: &Propagated, failed: impl Fn(String)) -> Result<()> {
    let mut failures = 0;
    for ((api_version, name), objects) in objects {
        let (Some(kind), Some(status)) =
            (client.find_kind(api_version, name).await?, removal(api_version, name))
        else {
            continue;
        };
        for (key, uid) in objects {
            let object = Object {
                key: key.clone(),
                uid: uid.clone(),
                resource_version: SmolStr::default(),
                deleting: false,
                view: Ok(()),
            };
            let patch = Patch::merge(&object, json!({"status": status})).status().any_version();
            if let Err(error) = super::unless_gone(client.patch(kind, &patch).await) {
                failed(format!("{name} {key}: {error}"));
                failures += 1;
            }
        }
    }
    ensure!(failures == 0, "{failures} objects keep conditions that nothing updates");
    Ok(())
}
