//! All placements and clusters, and what belongs to them, for the commands that look at the whole fleet.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use hubside_core::{
    client::{self, Client, Filter},
    manifest::{self, Document},
    object::Object,
    source::objects_of,
};

use crate::{
    api::{Cluster, Kinds, MEMBER_CLUSTER, Placement},
    cli::{FileArgs, QueryArgs},
    command::{input, output::warn, related::Related},
    follow::Followed,
};

#[derive(Default)]
pub(super) struct Fleet {
    pub(super) placements: Vec<Arc<Object<Placement>>>,
    /// `None` if no file has them, and the hub is not asked or does not allow it.
    pub(super) clusters: Option<Vec<Object<Cluster>>>,
    pub(super) related: Related,
}

impl FileArgs {
    /// Every file that the flags name.
    pub(super) fn paths<'a>(&'a self, query: &'a QueryArgs) -> impl Iterator<Item = &'a Path> {
        let named = [&self.placements, &self.clusters, &query.bindings].into_iter().flatten();
        named.chain(&query.filename).map(AsRef::as_ref)
    }
}

impl Fleet {
    /// With a `namespace`, only the placements in it.
    pub(super) async fn read(files: &FileArgs, query: &QueryArgs, namespace: Option<&str>) -> Result<Self> {
        let mut fleet = Self {
            placements: Vec::new(),
            clusters: files
                .clusters
                .as_deref()
                .map(|path| input::all_in(path, &[MEMBER_CLUSTER]))
                .transpose()?,
            related: query.bindings.as_deref().map(Related::from_file).transpose()?.unwrap_or_default(),
        };
        match &files.placements {
            _ if !query.filename.is_empty() => fleet.read_documents(&manifest::read(&query.filename)?)?,
            Some(path) => fleet.add(input::all_in(path, &Kinds::BOTH.map(|kinds| kinds.placement))?),
            None => fleet.read_hub(&query.connect().await?, namespace, query.bindings.is_none()).await?,
        }
        fleet.placements.retain(|object| namespace.is_none_or(|namespace| object.key.namespace == namespace));
        for object in fleet.clusters.iter().flatten() {
            input::view(object).inspect_err(|error| warn(&error.to_string())).ok();
        }
        Ok(fleet)
    }

    pub(super) async fn on_hub(client: &Client) -> Result<Self> {
        let mut fleet = Self::default();
        fleet.read_hub(client, None, true).await.map(|()| fleet)
    }

    /// The placements that can be read.
    pub(super) fn followed(&self) -> impl Iterator<Item = Followed<'_>> {
        self.placements.iter().filter_map(|one| Some(self.related.follow(&one.key, one.view.as_ref().ok()?)))
    }

    fn read_documents(&mut self, documents: &[Document]) -> Result<()> {
        for kinds in Kinds::BOTH {
            self.add(objects_of(kinds.placement, documents)?);
        }
        if self.placements.is_empty() {
            warn("the files hold no placements");
        }
        self.clusters = Some(objects_of(MEMBER_CLUSTER, documents)?).filter(|all| !all.is_empty());
        self.related = Related::among(documents)?;
        Ok(())
    }

    async fn read_hub(&mut self, client: &Client, namespace: Option<&str>, with_related: bool) -> Result<()> {
        let filter = Filter { namespace: namespace.unwrap_or_default().to_owned(), ..Filter::default() };
        let mut lists = Vec::new();
        for kinds in Kinds::BOTH.into_iter().filter(|kinds| namespace.is_none() || kinds.placement.namespaced)
        {
            lists.push((kinds, input::list::<Placement>(client, kinds.placement, &filter).await));
        }
        // With no placements at all, an answer would only mislead.
        if lists.iter().all(|(_, list)| list.is_err()) {
            return lists.swap_remove(0).1.map(drop);
        }
        for (kinds, list) in lists {
            // Older hubs have no `ResourcePlacement`.
            if list
                .as_ref()
                .is_err_and(|error| matches!(error.downcast_ref(), Some(client::Error::NotServed(_))))
            {
                continue;
            }
            let placements = input::if_allowed(list, "those placements are left out")?.unwrap_or_default();
            if with_related && !placements.is_empty() {
                let external = placements.iter().flat_map(|one| &one.view).any(|one| one.external);
                self.related.read(client, kinds, &filter, external).await?;
            }
            self.add(placements);
        }
        if self.clusters.is_none() {
            self.clusters = input::if_allowed(input::list_clusters(client).await, input::NO_CLUSTERS)?;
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
