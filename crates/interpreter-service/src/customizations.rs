//! The scripts of a folder: which of them answers for each kind and operation.

mod folder;
mod resource;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::{Context, Result, anyhow, bail};
use hubside_core::manifest::{self, Document, File, Origin};

pub(crate) use self::{folder::Folder, resource::Customization};
use crate::{lua::Script, operation::Operation, request::Request};

type ByOperation = BTreeMap<Operation, Arc<[Script]>>;

#[derive(Default)]
pub(crate) struct Customizations {
    /// By kind, then by API version.
    scripts: BTreeMap<String, BTreeMap<String, ByOperation>>,
    /// How many customizations there are.
    count: usize,
    /// What was read and is not used, for whoever loads the set to report.
    pub(crate) warnings: Vec<String>,
}

/// A script that asks to answer for a kind and operation.
struct Claim<'a> {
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
                match Customization::is_foreign(&value) {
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

        let mut claims = BTreeMap::<_, Vec<Claim>>::new();
        for (Customization { name, api_version, kind, sources }, origin) in &found {
            for (&operation, source) in sources {
                let key = resource::key(operation);
                let script = Script::compile(name, source)
                    .map_err(|error| anyhow!("{origin}: {name}: {key}: {error}"))?;
                let earlier = claims.entry((kind, api_version, operation)).or_default();
                match earlier.last() {
                    Some(twin) if twin.script.name == *name && twin.source == source => {}
                    Some(twin) if twin.script.name == *name => {
                        bail!(
                            "{origin}: {name}: {key} differs from that of the same name at {}",
                            twin.origin
                        );
                    }
                    Some(winner) if operation != Operation::InterpretDependency => {
                        let winner = &winner.script.name;
                        set.warnings
                            .push(format!("{origin}: {name}: {key} is not used: {winner} sorts first"));
                    }
                    _ => earlier.push(Claim { script, source, origin }),
                }
            }
        }
        for ((kind, api_version, operation), claims) in claims {
            let target = set.scripts.entry(kind.clone()).or_default().entry(api_version.clone()).or_default();
            target.insert(operation, claims.into_iter().map(|claim| claim.script).collect());
        }
        Ok(set)
    }

    /// The scripts that answer a request: one, or any number for `InterpretDependency`.
    pub(crate) fn find(&self, request: &Request) -> Option<&Arc<[Script]>> {
        self.scripts.get(request.kind)?.get(request.api_version)?.get(&request.operation)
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
