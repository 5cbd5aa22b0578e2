//! The folder in which the user keeps an upstream's programs and manifests.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::chart;

/// One upstream's folder.
pub struct Upstream {
    folder: PathBuf,
    pub(super) version: String,
}

impl Upstream {
    /// Fails with the names of all that `folder` lacks.
    pub(super) fn open(folder: &Path, files: &[&str]) -> Result<Self> {
        let folder = path::absolute(folder)?;
        let missing: Vec<_> =
            ["VERSION"].iter().chain(files).copied().filter(|file| !folder.join(file).exists()).collect();
        ensure!(missing.is_empty(), "{} lacks {}: see docs/drills.md", folder.display(), missing.join(", "));
        let version = read(&folder.join("VERSION"))?.trim().to_owned();
        Ok(Self { folder, version })
    }

    /// The path of a file in it.
    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.join(file)
    }

    /// The objects in a file, or in a folder's YAML files, after `render` has filled in each file's text.
    pub fn manifests(&self, name: &str, render: impl Fn(&str) -> String) -> Result<Vec<Value>> {
        let path = self.path(name);
        let mut files = vec![path.clone()];
        if path.is_dir() {
            files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
            files.retain(|file| file.extension().is_some_and(|extension| extension == "yaml"));
            files.sort();
        }
        let mut objects = Vec::new();
        for file in files {
            let parsed = chart::objects(&render(&read(&file)?));
            objects.extend(parsed.with_context(|| format!("cannot parse {}", file.display()))?);
        }
        ensure!(!objects.is_empty(), "{} has no manifest: see docs/drills.md", path.display());
        Ok(objects)
    }
}

fn read(file: &Path) -> Result<String> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everything_that_is_missing_is_named() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("crds")).unwrap();
        let error = Upstream::open(folder.path(), &["bin/manager", "crds"]).err().unwrap();
        assert!(error.to_string().contains("lacks VERSION, bin/manager:"), "{error}");

        fs::write(folder.path().join("VERSION"), "\u{feff}v1\r\n").unwrap();
        let upstream = Upstream::open(folder.path(), &["crds"]).unwrap();
        assert_eq!(upstream.version, "v1");
        let error = upstream.manifests("crds", str::to_owned).unwrap_err();
        assert!(error.to_string().contains("crds has no manifest"), "{error}");
    }
}
