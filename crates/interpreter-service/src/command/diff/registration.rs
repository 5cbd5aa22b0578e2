//! What is registered with Karmada already, and which of our answers its stored scripts hide.

use std::collections::{BTreeMap, BTreeSet};

use hubside_core::{
    cli::warn,
    client::{Client, Error, Filter},
    object::{Object, View},
};

use crate::{
    api::{fix::Fixes, pair::Pair},
    registration::registered::{Configuration, Stored},
};

#[derive(Default)]
pub(super) struct Registration {
    /// What a webhook claims, or a script of ours answers inside Karmada.
    pub(super) in_force: BTreeSet<Pair>,
    /// The pairs that someone else's stored script answers, each with that customization's name.
    pub(super) taken: BTreeMap<Pair, String>,
}

impl Registration {
    pub(super) async fn read(client: &Client) -> Self {
        let mut found = Self::default();
        for configuration in optional::<Configuration>(client).await {
            found.in_force.extend(configuration.view.iter().flat_map(Configuration::claims));
        }
        for Object { key, view, .. } in optional::<Stored>(client).await {
            match view {
                Ok(ours) if ours.registration().is_some() => found.in_force.extend(ours.pairs()),
                Ok(theirs) => found.taken.extend(theirs.pairs().map(|pair| (pair, key.to_string()))),
                Err(cause) => warn(&format!("the stored script {key} is unreadable: {cause}")),
            }
        }
        found
    }

    /// A sentence for each stored script that answers in place of a fix.
    pub(super) fn hidden(&self, fixes: Fixes) -> impl Iterator<Item = String> {
        self.taken.iter().filter_map(move |(pair, name)| hides(name, pair, fixes))
    }
}

fn hides(name: &str, pair: &Pair, fixes: Fixes) -> Option<String> {
    let hidden = fixes.covering(&pair.api_version, &pair.kind, pair.operation).join(", ");
    (!hidden.is_empty()).then(|| format!("the stored script {name} answers {pair}, and so hides {hidden}"))
}

/// The comparison is still of use without these.
async fn optional<V: View>(client: &Client) -> Vec<Object<V>> {
    match client.list(&Filter::default()).await {
        Ok(list) => list.objects,
        Err(Error::NotServed(_)) => Vec::new(),
        Err(error) => {
            warn(&format!("cannot list {}: {error}", V::KIND.plural));
            Vec::new()
        }
    }
}
