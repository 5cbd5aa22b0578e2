//! What `check` and `explain` have in common: objects from a file or the hub.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use hubside_core::{
    cli::warn,
    client::Client,
    manifest,
    object::{Kind, Object, View},
    source::{Source, objects_of},
};
use k8s_openapi::jiff::Timestamp;

use crate::{PROGRAM, cli::QueryArgs};

impl QueryArgs {
    pub(crate) fn now(&self) -> Timestamp {
        self.now.unwrap_or_else(Timestamp::now)
    }

    pub(crate) async fn connect(&self) -> Result<Client> {
        self.kubeconfig.connect(PROGRAM).await
    }

    pub(crate) async fn hub(&self) -> Result<Source> {
        self.connect().await.map(Source::Hub)
    }
}

/// The objects of these kinds in a file or folder. An empty list is fine, but a failed export looks the same.
pub(crate) fn all_in<V: View>(path: &Path, kinds: &[Kind]) -> Result<Vec<Object<V>>> {
    let objects = read(path, kinds)?;
    if objects.is_empty() {
        warn(&format!("{} holds no objects", path.display()));
    }
    Ok(objects)
}

/// The one object of these kinds in a file.
pub(crate) fn one_in<V: View>(path: &Path, kinds: &[Kind]) -> Result<V> {
    match <[_; 1]>::try_from(read(path, kinds)?) {
        Ok([object]) => readable(object).map_err(|error| error.context(path.display().to_string())),
        Err(all) => bail!("{} must hold one {}, and has {}", path.display(), either(kinds), all.len()),
    }
}

/// The objects of these kinds. A file that holds only other kinds is an error, as it is likely the wrong one.
fn read<V: View>(path: &Path, kinds: &[Kind]) -> Result<Vec<Object<V>>> {
    let documents = manifest::read(&[path.to_owned()])?;
    let mut objects = Vec::new();
    for kind in kinds {
        objects.extend(objects_of(*kind, &documents)?);
    }
    ensure!(documents.is_empty() || !objects.is_empty(), "{} has no {}", path.display(), either(kinds));
    Ok(objects)
}

pub(crate) fn readable<V>(object: Object<V>) -> Result<V> {
    object.view.map_err(|why| anyhow!("cannot read {}: {why}", object.key))
}

fn either(kinds: &[Kind]) -> String {
    kinds.iter().map(|kind| kind.name).collect::<Vec<_>>().join(" or ")
}
