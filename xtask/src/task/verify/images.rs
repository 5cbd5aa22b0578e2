//! `cargo xtask image`, on unoptimized builds.

use anyhow::Result;
use hubside_testhub::Scratch;

use crate::cargo::Binaries;
use crate::chart::CHARTS;
use crate::image;

pub(super) fn check() -> Result<()> {
    image::make(&CHARTS, &Binaries::debug()?, Scratch::new()?.path())
}
