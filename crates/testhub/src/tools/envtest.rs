//! The archive of etcd, kube-apiserver and kubectl that Kubernetes publishes for `setup-envtest`.

use std::collections::HashMap;
use std::env::consts::{ARCH, OS};
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ring::digest;
use serde::Deserialize;
use ureq::Agent;

use crate::tls;

pub(super) const INDEX: &str =
    "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml";
pub(super) const VERSION: &str = "v1.34.1";
pub(super) const PROGRAMS: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];

const PROGRESS_STEP: usize = 8 << 20;

#[derive(Deserialize)]
struct Index {
    releases: HashMap<String, HashMap<String, Archive>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Archive {
    hash: String,
    self_link: String,
}

/// Unpacks this platform's programs into `folder`, if the archive has the SHA-512 that the index lists.
pub(super) fn download(index_url: &str, folder: &Path) -> Result<()> {
    let config = Agent::config_builder()
        .tls_config(tls::client_config(None)?)
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_global(Some(Duration::from_mins(20)));
    let agent = config.build().new_agent();
    let get = |url: &str| agent.get(url).call().with_context(|| format!("cannot download {url}"));

    let index: Index = serde_saphyr::from_str(&get(index_url)?.body_mut().read_to_string()?)?;
    let name = archive_name();
    let listed = index.releases.get(VERSION).and_then(|archives| archives.get(&name));
    let listed = listed.with_context(|| format!("{index_url} does not list {name}"))?;

    let file = folder.join(&name);
    let hash = save(get(&listed.self_link)?.into_body().into_reader(), &file)?;
    ensure!(hash == listed.hash, "{name} has the SHA-512 {hash}, where {} is listed", listed.hash);

    // The programs are in controller-tools/envtest/.
    let tar =
        Command::new("tar").arg("-xzf").arg(&file).arg("--strip-components=2").arg("-C").arg(folder).status();
    ensure!(tar.context("cannot run tar")?.success(), "cannot unpack {name}");
    Ok(fs::remove_file(file)?)
}

pub(super) fn archive_name() -> String {
    let architecture = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    };
    format!("envtest-{VERSION}-{OS}-{architecture}.tar.gz")
}

/// Gives the SHA-512 of what it saved, in hexadecimal.
pub(super) fn save(mut body: impl Read, path: &Path) -> Result<String> {
    let mut file = File::create(path)?;
    let mut hash = digest::Context::new(&digest::SHA512);
    let (mut part, mut total) = (Vec::new(), 0);
    while body.by_ref().take(PROGRESS_STEP as u64).read_to_end(&mut part)? > 0 {
        hash.update(&part);
        file.write_all(&part)?;
        total += part.len();
        eprintln!("  downloaded {} MiB", total >> 20);
        part.clear();
    }
    let mut hex = String::new();
    hash.finish().as_ref().iter().try_for_each(|byte| write!(hex, "{byte:02x}"))?;
    Ok(hex)
}
