//! `cargo xtask verify`: runs `crates/e2e/tests/checks`.

use std::path::{PathBuf, absolute};

use anyhow::Result;

use crate::cargo::{Services, run_tests};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the checks with one of these in their name
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The checks that run each week, in place of those for each change
    #[arg(long)]
    weekly: bool,
    /// Also check against upstream's CRDs, in ocm/old, ocm/current, kubefleet and karmada under this folder
    #[arg(long, value_name = "DIR")]
    crds: Option<PathBuf>,
    #[command(flatten)]
    services: Services,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let mut test = args.services.trial("checks")?;
    // What is left out is skipped by name, so that asking for it is an error.
    test.arg("--include-ignored");
    if let Some(folder) = &args.crds {
        test.env("UPSTREAM_CRDS", absolute(folder)?);
    } else {
        println!("Not run without --crds: the checks against upstream's CRDs");
        test.arg("--skip=upstream::");
    }
    match (args.names.as_slice(), args.weekly) {
        ([], true) => run_tests(&mut test, &["weekly::".into()]),
        ([], false) => run_tests(test.arg("--skip=weekly::"), &[]),
        (names, _) => run_tests(&mut test, names),
    }
}
