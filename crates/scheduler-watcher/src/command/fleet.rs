//! All placements, clusters and bindings, for the commands that look at the whole fleet.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use hubside_core::{
    client::Client,
    manifest::{self, Document},
    object::Object,
    source::{Source, objects_of},
};

use crate::{
    api::{
        CLUSTER_PLACEMENT, Cluster, Kinds, MEMBER_CLUSTER, Placement, RESOURCE_PLACEMENT, placement_watches,
    },
    cli::{FileArgs, QueryArgs},
    command::{bindings::Bindings, input, output::warn},
};

pub(super) struct Fleet {
    pub(super) placements: Vec<Arc<Object<Placement>>>,
    /// `None` if no file has them, and the hub is not asked or does not allow it.
    pub(super) clusters: Option<Vec<Object<Cluster>>>,
    pub(super) bindings: Bindings,
}

impl FileArgs {
    /// Every file that the flags name.
    pub(super) fn paths<'a>(&'a self, query: &'a QueryArgs) -> impl Iterator<Item = &'a Path> {
        let named = [&self.placements, &self.clusters, &query.bindings].into_iter().flatten();
        named.chain(&query.filename).map(AsRef::as_ref)
    }
}

impl Fleet {
    pub(super) async fn read(files: &FileArgs, query: &QueryArgs) -> Result<Self> {
        let mut fleet = Self {
            placements: Vec::new(),
            clusters: files
                .clusters
                .as_deref()
                .map(|path| input::all_in(path, &[MEMBER_CLUSTER]))
                .transpose()?,
            bindings: query.bindings.as_deref().map(Bindings::from_file).transpose()?.unwrap_or_default(),
        };
        match &files.placements {
            _ if !query.filename.is_empty() => fleet.read_documents(&manifest::read(&query.filename)?)?,
            Some(path) => fleet.add(input::all_in(path, &[CLUSTER_PLACEMENT, RESOURCE_PLACEMENT])?),
            None => fleet.read_hub(&query.connect().await?, query.bindings.is_none()).await?,
        }
        for object in fleet.clusters.iter().flatten() {
            input::view(object).inspect_err(|error| warn(&error.to_string())).ok();
        }
        Ok(fleet)
    }

    fn read_documents(&mut self, documents: &[Document]) -> Result<()> {
        for kinds in Kinds::BOTH {
            self.add(objects_of(kinds.placement, documents)?);
        }
        if self.placements.is_empty() {
            warn("the files hold no placements");
        }
        self.clusters = Some(objects_of(MEMBER_CLUSTER, documents)?).filter(|all| !all.is_empty());
        self.bindings = Bindings::among(documents)?;
        Ok(())
    }

    async fn read_hub(&mut self, client: &Client, with_bindings: bool) -> Result<()> {
        for (watch, kinds) in placement_watches().iter().zip(Kinds::BOTH) {
            let placements = Source::Hub(client.clone()).list(watch).await?;
            if with_bindings && !placements.is_empty() {
                self.bindings.read(client, kinds, None).await?;
            }
            self.add(placements);
        }
        if self.clusters.is_none() {
            self.clusters =
                input::if_allowed(input::list_clusters(client).await, "the fleet's clusters are unknown")?;
        }
        Ok(())
    }

    fn add(&mut self, placements: Vec<Object<Placement>>) {
        for object in placements {
            input::view(&object).inspect_err(|error| warn(&error.to_string())).ok();
            self.placements.push(Arc::new(object));
        }
    }
}
