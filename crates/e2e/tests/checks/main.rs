//! `cargo xtask verify`: the checks that need more than etcd and kube-apiserver, or more time.
//!
//! A check gets programs from `hubside_testhub::tools`, which installs what it can and names what is missing.

mod admission;
mod alerts;
mod bridge;
mod charts;
mod collector;
mod keep_works;
mod memory;
mod values;

/// These read upstream's CRDs, which the project does not hold.
mod upstream {
    mod crds;
    mod webhook_config;

    fn crd_folder() -> anyhow::Result<std::path::PathBuf> {
        use anyhow::Context;
        std::env::var_os("UPSTREAM_CRDS").map(Into::into).context("name upstream's CRDs with --crds DIR")
    }
}

/// An ordinary change cannot break these, so they run each week and before a release.
mod weekly {
    mod bench;
    mod demo;
    mod install;
}
