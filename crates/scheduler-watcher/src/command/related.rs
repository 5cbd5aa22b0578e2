//! The bindings, policy snapshots and update runs of placements, as far as a command may read them.

use std::{collections::HashMap, path::Path, sync::Arc};

use anyhow::Result;
use hubside_core::{
    client::{Client, Filter},
    label::is_value,
    manifest::Document,
    object::{Exists, Key, Object},
    source::objects_of,
};

use crate::{
    api::{
        Binding, Kinds, Placement, Snapshot, UpdateRun,
        binding::{LATEST_LABEL, PLACEMENT_LABEL},
        names::Name,
    },
    command::{input, output::warn},
    follow::Followed,
};

/// The default knows nothing, so the statuses stand in for the bindings.
#[derive(Default)]
pub(super) struct Related {
    bindings: ByPlacement<Binding>,
    runs: ByPlacement<UpdateRun>,
    /// The name of each placement's latest policy snapshot.
    latest: HashMap<Name, Name>,
    strategies: Vec<Key>,
}

struct ByPlacement<V> {
    /// The kinds of placement for which these objects were read.
    known: Vec<&'static Kinds>,
    objects: HashMap<Name, Vec<Arc<Object<V>>>>,
}

impl<V> Default for ByPlacement<V> {
    fn default() -> Self {
        Self { known: Vec::new(), objects: HashMap::new() }
    }
}

impl<V> ByPlacement<V> {
    fn add(&mut self, kinds: &'static Kinds, objects: Vec<Object<V>>, placement: impl Fn(&Key, &V) -> Name) {
        self.known.push(kinds);
        for object in objects {
            match input::view(&object) {
                Ok(view) => self.objects.entry(placement(&object.key, view)).or_default().push(object.into()),
                Err(error) => warn(&error.to_string()),
            }
        }
    }

    fn of(&self, placement: &Key) -> Option<&[Arc<Object<V>>]> {
        let objects = || self.objects.get(&Name::from(placement)).map_or(&[][..], Vec::as_slice);
        self.known.contains(&Kinds::of(placement)).then(objects)
    }
}

impl Related {
    /// For a placement that is known to have no bindings yet.
    pub(super) fn none() -> Self {
        let mut related = Self::default();
        related.bindings.known = Kinds::BOTH.into();
        related
    }

    pub(super) fn from_file(path: &Path) -> Result<Self> {
        let documents = input::documents(path)?;
        input::among::<Binding>(&documents, path, &Kinds::BOTH.map(|kinds| kinds.binding))?;
        let mut related = Self::among(&documents)?;
        related.bindings.known = Kinds::BOTH.into();
        Ok(related)
    }

    /// Documents without any object of a kind are taken to leave that kind out.
    pub(super) fn among(documents: &[Document]) -> Result<Self> {
        let mut related = Self::default();
        for kinds in Kinds::BOTH {
            let (bindings, runs) = (objects_of(kinds.binding, documents)?, objects_of(kinds.run, documents)?);
            related.add_bindings(kinds, Some(bindings).filter(|all| !all.is_empty()));
            related.add_runs(kinds, Some(runs).filter(|all| !all.is_empty()));
            related.add_snapshots(objects_of(kinds.snapshot, documents)?);
            related.add_strategies(objects_of(kinds.strategy, documents)?);
        }
        Ok(related)
    }

    pub(super) async fn of_placement(client: &Client, object: &Object<Placement>) -> Result<Self> {
        let (mut related, key) = (Self::default(), &object.key);
        // A name that is too long for a label is in no binding's, and the hub would refuse the selector.
        if is_value(&key.name) {
            related.read(client, Kinds::of(key), &filter_for(key), input::view(object)?.external).await?;
        } else {
            related.bindings.known.push(Kinds::of(key));
        }
        Ok(related)
    }

    /// Adds the objects of the placements that `filter` names. Only the strategy `External` has update runs.
    pub(super) async fn read(
        &mut self,
        client: &Client,
        kinds: &'static Kinds,
        filter: &Filter,
        external: bool,
    ) -> Result<()> {
        let consequence = "the placement's status stands in for its bindings, and can be wrong";
        let bindings = input::if_allowed(input::list(client, kinds.binding, filter).await, consequence)?;
        if bindings.as_ref().is_some_and(|all| !all.is_empty()) {
            let consequence = "the newest bindings are taken to be made under the latest policy";
            let snapshots = input::if_allowed(latest_snapshots(client, kinds, filter).await, consequence)?;
            self.add_snapshots(snapshots.unwrap_or_default());
        }
        self.add_bindings(kinds, bindings);
        if external {
            let filter = Filter { namespace: filter.namespace.clone(), ..Filter::default() };
            let runs = input::list(client, kinds.run, &filter).await;
            self.add_runs(kinds, input::if_allowed(runs, "the update runs are not known")?);
            let strategies = input::list(client, kinds.strategy, &filter).await;
            self.add_strategies(
                input::if_allowed(strategies, "no strategy can be suggested")?.unwrap_or_default(),
            );
        }
        Ok(())
    }

    fn add_bindings(&mut self, kinds: &'static Kinds, objects: Option<Vec<Object<Binding>>>) {
        if let Some(objects) = objects {
            self.bindings.add(kinds, objects, |_, binding| binding.placement.clone());
        }
    }

    fn add_runs(&mut self, kinds: &'static Kinds, objects: Option<Vec<Object<UpdateRun>>>) {
        if let Some(objects) = objects {
            self.runs.add(kinds, objects, UpdateRun::placement_key);
        }
    }

    fn add_snapshots(&mut self, objects: Vec<Object<Snapshot>>) {
        for Object { key, view, .. } in objects {
            if let Some(snapshot) = view.ok().filter(|snapshot| snapshot.latest) {
                self.latest.insert((&Key::new(key.namespace, snapshot.placement)).into(), key.name.into());
            }
        }
    }

    fn add_strategies(&mut self, objects: Vec<Object<Exists>>) {
        self.strategies.extend(objects.into_iter().map(|object| object.key));
    }

    /// The strategy that a placement's first update run must mean, as there is no other.
    pub(super) fn only_strategy(&self, placement: &Key) -> Option<&str> {
        let mut all = self.strategies.iter().filter(|key| key.namespace == placement.namespace);
        all.next().filter(|_| all.next().is_none()).map(|key| &*key.name)
    }

    pub(super) fn follow<'a>(&'a self, key: &'a Key, placement: &'a Placement) -> Followed<'a> {
        let latest = self.latest.get(&Name::from(key));
        Followed::new(key, placement, self.bindings.of(key), latest, self.runs.of(key))
    }
}

/// Those of the policy snapshots in `filter` that are labelled as the latest.
pub(super) async fn latest_snapshots(
    client: &Client,
    kinds: &'static Kinds,
    filter: &Filter,
) -> Result<Vec<Object<Snapshot>>> {
    let comma = if filter.labels.is_empty() { "" } else { "," };
    let labels = format!("{}{comma}{LATEST_LABEL}=true", filter.labels);
    input::list(client, kinds.snapshot, &Filter { labels, ..filter.clone() }).await
}

pub(super) fn filter_for(placement: &Key) -> Filter {
    let labels = format!("{PLACEMENT_LABEL}={}", placement.name);
    Filter { namespace: placement.namespace.to_string(), labels, ..Filter::default() }
}
