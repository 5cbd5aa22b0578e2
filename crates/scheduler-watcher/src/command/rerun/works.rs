//! The Works that a lost binding leaves behind. KubeFleet finds a binding's Works by a label, so the next binding
//! on that cluster tries for ever to create them again.

use anyhow::{Context, Result};
use hubside_core::{
    client::{Client, Filter, Patch},
    object::{Key, Object},
};
use serde_json::json;

use crate::{
    api::{
        WORK, Work,
        names::Name,
        work::{BINDING_LABEL, NAMESPACE_PREFIX, OVERRIDES_ANNOTATION},
    },
    command::{input, related::filter_for},
    follow::Followed,
};

/// A Work whose binding no longer exists.
pub(super) struct Orphan {
    work: Object<Work>,
    pub(super) cluster: Name,
}

/// `None` if the user may not list the Works, or the bindings.
pub(super) async fn orphans(client: &Client, followed: &Followed<'_>) -> Result<Option<Vec<Orphan>>> {
    if followed.bindings.is_none() {
        return Ok(None);
    }
    let filter = Filter { namespace: String::new(), ..filter_for(followed.key) };
    let consequence = "a Work that a lost binding left behind cannot be mended";
    let works = input::if_allowed(input::list::<Work>(client, WORK, &filter).await, consequence)?;
    let orphan = |work: Object<Work>| {
        let view =
            work.view.as_ref().ok().filter(|view| view.placement_namespace() == followed.key.namespace)?;
        let is_owned = followed.bindings?.iter().any(|binding| binding.key.name == view.binding());
        let cluster = work.key.namespace.strip_prefix(NAMESPACE_PREFIX)?.into();
        (!is_owned && !work.deleting).then_some(Orphan { work, cluster })
    };
    Ok(works.map(|works| works.into_iter().filter_map(orphan).collect()))
}

impl Orphan {
    pub(super) fn key(&self) -> &Key {
        &self.work.key
    }

    /// Hands the Work to `binding`. Returns false if it has changed meanwhile.
    pub(super) async fn adopt(&self, client: &Client, binding: &Key) -> Result<bool> {
        // KubeFleet ignores a change of that label, and its next try may be 16 minutes off. A wrong hash of the
        // overrides makes it look at once, and write the right one back.
        let metadata = json!({"labels": {BINDING_LABEL: binding.name}, "annotations": {OVERRIDES_ANNOTATION: "unknown"}});
        match client.patch(WORK, &Patch::merge(&self.work, json!({"metadata": metadata}))).await {
            Err(error) if error.is_conflict() || error.is_not_found() => Ok(false),
            written => written.map(|_| true).with_context(|| format!("patching the Work {}", self.key())),
        }
    }
}
