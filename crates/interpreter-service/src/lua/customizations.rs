//! The scripts of a folder: which of them answers for each kind and operation.

mod folder;
mod resource;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail};
use hubside_core::manifest::{self, Document, File, Origin};

use self::resource::check_target;
use super::Script;
use crate::api::{operation::Operation, pair::Pair};

pub(crate) use self::{
    folder::Folder,
    resource::{Customization, Target, key},
};

type ByOperation = BTreeMap<Operation, Arc<[Script]>>;

#[derive(Clone, Default)]
pub(crate) struct Customizations {
    /// By kind, then by API version.
    scripts: BTreeMap<String, BTreeMap<String, ByOperation>>,
    /// How many customizations there are.
    count: usize,
    /// What was read and is not used, for whoever loads the set to report.
    pub(crate) warnings: Vec<String>,
}

/// A script that asks to answer for a kind and operation.
struct Candidate<'a> {
    script: Script,
    source: &'a str,
    origin: &'a Origin,
}

impl Customizations {
    /// Reads a folder and its subfolders once. `None` gives the empty set.
    pub(crate) fn load(folder: Option<&Path>) -> Result<Self> {
        Self::from_files(&read(folder)?)
    }

    pub(crate) fn from_files(files: &[File]) -> Result<Self> {
        let mut set = Self::default();
        let mut found = Vec::new();
        for file in files {
            for Document { value, origin } in manifest::parse(&file.name, &file.text)? {
                match Customization::skip_reason(&value) {
                    // The cases of `test` lie beside the scripts.
                    Some(_) if value.get("kind").is_none() && value.get("operation").is_some() => {}
                    Some(reason) => set.warnings.push(format!("{origin}: skipped: {reason}")),
                    None => {
                        found
                            .push((Customization::read(&value).with_context(|| origin.to_string())?, origin));
                    }
                }
            }
        }
        found.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        set.count = found.len();

        let mut candidates = BTreeMap::<_, Vec<Candidate>>::new();
        for (Customization { name, targets, sources }, origin) in &found {
            for Target { api_version, kind } in targets {
                check_target(api_version, kind).map_err(|error| anyhow!("{origin}: {name}: {error}"))?;
            }
            for (&operation, source) in sources {
                let key = key(operation);
                let script = Script::compile(name, source)
                    .map_err(|error| anyhow!("{origin}: {name}: {key}: {error}"))?;
                for Target { api_version, kind } in targets {
                    let earlier = candidates.entry((kind, api_version, operation)).or_default();
                    match earlier.last() {
                        Some(same_name) if same_name.script.name == *name && same_name.source == source => {}
                        Some(same_name) if same_name.script.name == *name => {
                            bail!(
                                "{origin}: {name}: {key} differs from that of the same name at {}",
                                same_name.origin
                            );
                        }
                        Some(winner) if operation != Operation::InterpretDependency => {
                            let winner = &winner.script.name;
                            set.warnings
                                .push(format!("{origin}: {name}: {key} is not used: {winner} sorts first"));
                        }
                        _ => earlier.push(Candidate { script: script.clone(), source, origin }),
                    }
                }
            }
        }
        for ((kind, api_version, operation), candidates) in candidates {
            let target = set.scripts.entry(kind.clone()).or_default().entry(api_version.clone()).or_default();
            target.insert(operation, candidates.into_iter().map(|candidate| candidate.script).collect());
        }
        Ok(set)
    }

    /// This set, and from `earlier` the scripts of those `pairs` that it lacks.
    fn with_kept(&self, earlier: &Self, pairs: &BTreeSet<Pair>) -> Self {
        let mut set = self.clone();
        for pair @ Pair { api_version, kind, operation } in pairs {
            if let (None, Some(scripts)) =
                (self.find(api_version, kind, *operation), earlier.find(api_version, kind, *operation))
            {
                tracing::warn!(%pair, "a script has left the folder, and answers until `unregister --kind` removes its claim");
                let target =
                    set.scripts.entry(kind.clone()).or_default().entry(api_version.clone()).or_default();
                target.insert(*operation, Arc::clone(scripts));
            }
        }
        set
    }

    /// The scripts that answer a request: one, or any number for `InterpretDependency`.
    pub(crate) fn find(&self, api_version: &str, kind: &str, operation: Operation) -> Option<&Arc<[Script]>> {
        self.scripts.get(kind)?.get(api_version)?.get(&operation)
    }

    /// Every API version, kind and operation that has a script.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&str, &str, Operation)> {
        self.scripts.iter().flat_map(|(kind, versions)| {
            versions.iter().flat_map(move |(api_version, scripts)| {
                scripts.keys().map(move |&operation| (api_version.as_str(), kind.as_str(), operation))
            })
        })
    }
}

fn read(folder: Option<&Path>) -> Result<Vec<File>> {
    folder.map_or_else(|| Ok(Vec::new()), |folder| manifest::load(&[folder.into()], true))
}
