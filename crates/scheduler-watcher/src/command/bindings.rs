//! The live bindings of placements, where a command may read them.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result};
use hubside_core::{
    client::{Client, Filter},
    label::is_value,
    manifest::Document,
    object::{AnyView, Key, Kind, Object},
    source::objects_of,
};

use crate::{
    api::{
        Binding, Kinds, Placement, Snapshot,
        binding::{LATEST_LABEL, PLACEMENT_LABEL},
        names::Name,
    },
    command::{input, output::warn},
    schedule::cycle::Bound,
};

/// The default knows no bindings, so the statuses stand in for them.
#[derive(Default)]
pub(super) struct Bindings {
    /// The kinds of binding that were read.
    known: Vec<Kind>,
    live: HashMap<Name, Vec<Binding>>,
    /// The name of each placement's latest policy snapshot.
    latest: HashMap<Name, Name>,
}

impl Bindings {
    pub(super) fn from_file(path: &Path) -> Result<Self> {
        let (documents, known) = (input::documents(path)?, Kinds::BOTH.map(|kinds| kinds.binding));
        input::among::<Binding>(&documents, path, &known)?;
        Ok(Self { known: known.into(), ..Self::among(&documents)? })
    }

    /// Documents without any binding are taken to leave them out.
    pub(super) fn among(documents: &[Document]) -> Result<Self> {
        let mut bindings = Self::default();
        for kinds in Kinds::BOTH {
            let objects = objects_of(kinds.binding, documents)?;
            bindings.known.extend((!objects.is_empty()).then_some(kinds.binding));
            bindings.add(objects);
            bindings.add_snapshots(objects_of(kinds.snapshot, documents)?);
        }
        Ok(bindings)
    }

    /// The bindings of one placement.
    pub(super) async fn of_placement(client: &Client, key: &Key) -> Result<Self> {
        let mut bindings = Self::default();
        // A name that is too long for a label is in no binding's, and the hub would refuse the selector.
        if is_value(&key.name) {
            bindings.read(client, Kinds::of(key), Some(key)).await?;
        } else {
            bindings.known.push(Kinds::of(key).binding);
        }
        Ok(bindings)
    }

    /// Adds the bindings of one placement, or of all that are of these kinds.
    pub(super) async fn read(&mut self, client: &Client, kinds: Kinds, only: Option<&Key>) -> Result<()> {
        let consequence = "the placement's status stands in for its bindings, and can be wrong";
        let filter = only.map(filter_for).unwrap_or_default();
        let Some(objects) = input::if_allowed(list(client, kinds.binding, &filter).await, consequence)?
        else {
            return Ok(());
        };
        self.known.push(kinds.binding);
        if !objects.is_empty() {
            self.add(objects);
            let snapshots = latest_snapshots(client, kinds, only).await;
            let consequence = "the newest bindings are taken to be made under the latest policy";
            self.add_snapshots(input::if_allowed(snapshots, consequence)?.unwrap_or_default());
        }
        Ok(())
    }

    fn add(&mut self, objects: Vec<Object<Binding>>) {
        for Object { key, view, .. } in objects {
            match view {
                Ok(binding) if binding.live => {
                    self.live.entry(binding.placement.clone()).or_default().push(binding);
                }
                Ok(_) => {}
                Err(why) => warn(&format!("cannot read the binding {key}: {why}")),
            }
        }
    }

    fn add_snapshots(&mut self, objects: Vec<Object<Snapshot>>) {
        for Object { key, view, .. } in objects {
            if let Some(snapshot) = view.ok().filter(|snapshot| snapshot.latest) {
                self.latest.insert((&Key::new(key.namespace, snapshot.placement)).into(), key.name.into());
            }
        }
    }

    pub(super) fn are_known(&self, placement: &Key) -> bool {
        self.known.contains(&Kinds::of(placement).binding)
    }

    /// The placement's live bindings, or the clusters in its status if they are not known.
    pub(super) fn of(&self, key: &Key, placement: &Placement) -> Vec<Bound> {
        if !self.are_known(key) {
            return Bound::from_status(placement);
        }
        let name = Name::from(key);
        let live = self.live.get(&name).map_or(&[][..], Vec::as_slice);
        // A snapshot's name is the placement's and a rising number.
        let newest = || live.iter().map(|one| &one.snapshot).max_by_key(|name| (name.len(), *name));
        let latest = self.latest.get(&name).or_else(newest);
        live.iter().map(|binding| Bound::new(binding, latest)).collect()
    }
}

/// The policy snapshots that are labelled as the latest, of one placement or of all.
pub(super) async fn latest_snapshots(
    client: &Client,
    kinds: Kinds,
    only: Option<&Key>,
) -> Result<Vec<Object<Snapshot>>> {
    let mut filter = only.map(filter_for).unwrap_or_default();
    filter.labels = format!("{}{}{LATEST_LABEL}=true", filter.labels, if only.is_some() { "," } else { "" });
    list(client, kinds.snapshot, &filter).await
}

fn filter_for(placement: &Key) -> Filter {
    let labels = format!("{PLACEMENT_LABEL}={}", placement.name);
    Filter { namespace: placement.namespace.to_string(), labels, ..Filter::default() }
}

async fn list<V: AnyView>(client: &Client, kind: Kind, filter: &Filter) -> Result<Vec<Object<V>>> {
    Ok(client.list_as(kind, filter).await.with_context(|| format!("listing {}", kind.plural))?.objects)
}
