//! What is registered with Karmada already, and which of our answers its stored scripts hide.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow};
use hubside_core::{
    cli::warn,
    client::{Client, Error, Filter},
    object::{Key, Object, View},
};

use crate::{
    api::{fix::Fixes, pair::Pair},
    native::custom::CustomKinds,
    registration::definitions::{CRD, Whole, labelled},
    registration::registered::{Configuration, Stored, hides},
};

#[derive(Default)]
pub(super) struct Registration {
    /// What a webhook claims, or a script of ours answers inside Karmada.
    pub(super) in_force: BTreeSet<Pair>,
    /// The claims that a script in the webhook answers.
    pub(super) scripted: BTreeSet<Pair>,
    /// The pairs that someone else's stored script answers, each with that customization's name.
    pub(super) taken: BTreeMap<Pair, String>,
}

impl Registration {
    pub(super) async fn read(client: &Client) -> Self {
        let mut found = Self::default();
        for configuration in optional::<Configuration>(client).await {
            found.in_force.extend(configuration.view.iter().flat_map(Configuration::claims));
            found.scripted.extend(configuration.view.iter().flat_map(Configuration::scripted));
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

/// What the labelled CRDs declare, and those of `names`. One of these that is not understood is an error.
pub(super) async fn custom_kinds(client: &Client, names: &[String]) -> Result<CustomKinds> {
    let mut all = CustomKinds::default();
    let read = |crd: &Object<Whole>| {
        let kinds =
            crd.view.as_ref().map_err(ToString::to_string).and_then(|Whole(value)| CustomKinds::of(value));
        kinds.map_err(|cause| anyhow!("the CRD {} is not interpreted: {cause}", crd.key))
    };
    let add = |crd| match read(&crd) {
        Ok(kinds) => all.extend(&kinds),
        Err(error) => warn(&error.to_string()),
    };
    if let Err(error) = client.list_each(CRD, &labelled(), add).await {
        warn(&format!("cannot list {}: {error}", CRD.plural));
    }
    for name in names {
        let crd = client.get_as(CRD, &Key::named(name)).await?;
        all.extend(&read(&crd.with_context(|| format!("there is no CRD {name}"))?)?);
    }
    Ok(all)
}
