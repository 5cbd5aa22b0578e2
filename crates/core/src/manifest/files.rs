//! Finds the files that paths name, and reads their text.

use std::{
    collections::HashSet,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

pub(super) const STDIN: &str = "<stdin>";
const MAX_MEBIBYTES: u64 = 512;
const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

/// The text of one file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct File {
    /// The path as the user would write it, or `<stdin>`.
    pub name: String,
    /// The contents, without a byte order mark.
    pub text: String,
}

/// Reads each named file, standard input for `-`, and the JSON and YAML files of each folder in the order
/// of their names. A file is read once, however many paths lead to it.
pub fn load(paths: &[PathBuf], recursive: bool) -> Result<Vec<File>> {
    let mut seen = HashSet::new();
    let mut files = Vec::new();
    for path in paths {
        let found = if path.is_dir() { list(path, recursive)? } else { vec![path.clone()] };
        for path in found {
            let is_stdin = path.as_os_str() == "-";
            // A pipe such as /dev/fd/63 has no canonical path.
            if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                continue;
            }
            let name = if is_stdin { STDIN.to_owned() } else { path.display().to_string() };
            let text = if is_stdin { decode(io::stdin()) } else { open(&path).and_then(decode) };
            files.push(File { text: text.with_context(|| format!("cannot read {name}"))?, name });
        }
    }
    Ok(files)
}

fn list(folder: &Path, recursive: bool) -> Result<Vec<PathBuf>> {
    // Hidden entries hold editors' leftovers, and Kubernetes' second copy of a mounted volume (`..data`).
    let is_hidden = |path: &Path| {
        path != folder && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let walk = WalkDir::new(folder).follow_links(true).max_depth(if recursive { usize::MAX } else { 1 });
    let mut paths = Vec::new();
    for entry in walk.sort_by_file_name().into_iter().filter_entry(|entry| !is_hidden(entry.path())) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_manifest(entry.path()) => {
                paths.push(entry.into_path());
            }
            Ok(_) => {}
            Err(error) if error.path().is_some_and(is_hidden) || error.loop_ancestor().is_some() => {}
            // A dangling link, such as `latest.log`, matters only if it may have been a manifest.
            Err(error) if is_dangling(&error) && !error.path().is_some_and(is_manifest) => {}
            Err(error) => bail!("cannot read {}: {error}", folder.display()),
        }
    }
    Ok(paths)
}

fn is_dangling(error: &walkdir::Error) -> bool {
    error.depth() > 0 && error.io_error().is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound)
}

fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

fn open(path: &Path) -> Result<fs::File> {
    let file = fs::File::open(path)?;
    check_size(file.metadata()?.len())?;
    Ok(file)
}

fn decode(reader: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    check_size(reader.take((MAX_MEBIBYTES << 20) + 1).read_to_end(&mut bytes)? as u64)?;
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        bail!("line {line} is not valid {}", encoding.name());
    }
    Ok(text.into_owned())
}

fn check_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= MAX_MEBIBYTES << 20, "it is larger than the limit of {MAX_MEBIBYTES} MiB");
    Ok(())
}
