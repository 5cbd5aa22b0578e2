//! Changes several clusters, so that one that fails stops no other.

use std::collections::HashSet;

use anyhow::{Context, anyhow, ensure};
use hubside_core::{
    cli::{self, escape, print},
    client::{Client, Error, Patch},
    label,
    object::{Key, Object},
    ocm::CLUSTER,
    source::Source,
};
use serde_json::Value;

use super::fleet;
use crate::{
    PROGRAM,
    api::cluster::Cluster,
    cli::{TargetArgs, WriteArgs},
};

/// Tries of one write while other writers keep coming first.
const ATTEMPTS: usize = 10;
const FEW: usize = 10;

/// A change to one cluster.
pub(super) struct Edit {
    /// The body of a merge patch, or `None` if there is nothing to change.
    pub(super) patch: Option<Value>,
    /// What to print after the cluster's name.
    pub(super) outcome: String,
}

pub(super) struct Batch {
    client: Client,
    dry_run: bool,
    errors: Vec<anyhow::Error>,
}

impl Batch {
    pub(super) async fn connect(args: &WriteArgs) -> anyhow::Result<Self> {
        Ok(Self {
            client: args.kubeconfig.connect(PROGRAM).await?,
            dry_run: args.dry_run,
            errors: Vec::new(),
        })
    }

    /// Connects, and reads the clusters that `targets` names.
    pub(super) async fn select(targets: &TargetArgs) -> anyhow::Result<(Self, Vec<Object<Cluster>>)> {
        let mut batch = Self::connect(&targets.write).await?;
        if let Some(selector) = &targets.selector {
            let clusters = fleet::clusters(&batch.source(), Some(selector)).await?;
            ensure!(!clusters.is_empty(), "no ManagedCluster matches {selector:?}");
            return Ok((batch, clusters));
        }
        let (mut clusters, mut seen) = (Vec::new(), HashSet::new());
        for name in targets.clusters.iter().filter(|name| seen.insert(*name)) {
            match batch.get(name).await {
                Ok(cluster) => clusters.push(cluster),
                Err(error) => batch.fail(error),
            }
        }
        Ok((batch, clusters))
    }

    pub(super) fn source(&self) -> Source {
        Source::Hub(self.client.clone())
    }

    /// Writes what `edit` makes of the cluster and prints the outcome. Gives the cluster as it then is, or `None`
    /// if that failed.
    pub(super) async fn edit(
        &mut self,
        cluster: Object<Cluster>,
        edit: impl Fn(&Object<Cluster>, &Cluster) -> Edit,
    ) -> Option<Object<Cluster>> {
        let name = cluster.key.name.clone();
        let edited = self.try_edit(cluster, edit).await.with_context(|| format!("cannot change {name}"));
        edited.map_err(|error| self.fail(error)).ok()
    }

    /// Those of `keys` that still exist. Many are listed, and a few are read one by one.
    pub(super) async fn read_again(
        &self,
        keys: impl ExactSizeIterator<Item = &Key>,
    ) -> anyhow::Result<Vec<Object<Cluster>>> {
        if keys.len() > FEW {
            return fleet::clusters(&self.source(), None).await;
        }
        let mut clusters = Vec::new();
        for key in keys {
            clusters.extend(self.client.get(key).await.with_context(|| format!("cannot read {key}"))?);
        }
        Ok(clusters)
    }

    pub(super) fn fail(&mut self, error: anyhow::Error) {
        self.errors.push(error);
    }

    /// Prints a line for each failure but the last, which it returns for `main` to print.
    pub(super) fn finish(mut self) -> anyhow::Result<()> {
        let last = self.errors.pop();
        for error in &self.errors {
            cli::note(&format!("error: {error:#}"));
        }
        last.map_or(Ok(()), Err)
    }

    async fn get(&self, name: &str) -> anyhow::Result<Object<Cluster>> {
        let unknown = || format!("there is no ManagedCluster named {name:?}");
        ensure!(label::is_domain(name), unknown());
        let found = self.client.get(&Key::named(name)).await;
        found.with_context(|| format!("cannot read {name}"))?.with_context(unknown)
    }

    async fn try_edit(
        &self,
        mut cluster: Object<Cluster>,
        edit: impl Fn(&Object<Cluster>, &Cluster) -> Edit,
    ) -> anyhow::Result<Object<Cluster>> {
        for _ in 0..ATTEMPTS {
            let view = cluster.view.as_ref().map_err(|error| anyhow!("it is unreadable: {error}"))?;
            let Edit { patch, outcome } = edit(&cluster, view);
            if let Some(patch) = patch.filter(|_| !self.dry_run) {
                match self.client.patch(CLUSTER, &Patch::merge(&cluster, patch)).await {
                    Ok(reply) => cluster = reply.parse()?,
                    // OCM's webhook refuses a stale patch in its own words, so only the version shows a lost race.
                    Err(error @ Error::Refused { .. }) => {
                        let current = self.get(&cluster.key.name).await.ok();
                        cluster = current
                            .filter(|new| new.resource_version != cluster.resource_version)
                            .ok_or(error)?;
                        continue;
                    }
                    Err(error) => return Err(error.into()),
                }
            }
            let note = if self.dry_run { " (dry run)" } else { "" };
            print(&format!("{} {}{note}\n", cluster.key, escape(&outcome)))?;
            return Ok(cluster);
        }
        Err(anyhow!("another writer came first {ATTEMPTS} times"))
    }
}
