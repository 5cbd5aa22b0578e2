//! `cargo xtask drill`: runs `crates/e2e/tests/drills`, one upstream after another.

use std::path::{self, PathBuf};

use anyhow::{Result, ensure};

use crate::cargo::{self, Services};

/// Each has the test target `drill-NAME`, and its drills' names start with `NAME-`.
const UPSTREAMS: [&str; 3] = ["ocm", "karmada", "kubefleet"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder with the upstreams' programs and manifests, as docs/drills.md lists them
    #[arg(long, value_name = "DIR")]
    upstream: PathBuf,
    /// Only the drills whose names start so, such as `ocm` or `ocm-cut-off`
    #[arg(value_name = "NAME", default_values = UPSTREAMS)]
    names: Vec<String>,
    #[command(flatten)]
    services: Services,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    for name in &args.names {
        let is_known = UPSTREAMS.iter().any(|upstream| name.starts_with(upstream));
        ensure!(is_known, "no drill is called {name}: a name starts with one of {}", UPSTREAMS.join(", "));
    }
    let mut failed = Vec::new();
    for upstream in UPSTREAMS {
        let names: Vec<_> = args.names.iter().filter(|name| name.starts_with(upstream)).collect();
        if !names.is_empty() {
            let mut drills = args.services.trial(&format!("drill-{upstream}"))?;
            drills.arg("--upstream").arg(path::absolute(&args.upstream)?).args(names);
            failed.extend(cargo::run(&mut drills).err().map(|error| format!("{error:#}")));
        }
    }
    ensure!(failed.is_empty(), "{}", failed.join("\n"));
    Ok(())
}
