//! `cargo xtask image`: each service's OCI archive, in `target/images`.

use std::fs;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use hubside_e2e::chart::{CHARTS, Chart};
use hubside_e2e::image::Image;
use hubside_testhub::workspace;

use crate::cargo::Services;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only these services
    #[arg(value_name = "SERVICE", value_parser = PossibleValuesParser::new(CHARTS.map(|chart| chart.name)))]
    only: Vec<String>,
    #[command(flatten)]
    services: Services,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let is_chosen = |chart: &Chart| args.only.is_empty() || args.only.iter().any(|only| only == chart.name);
    let packages: Vec<_> = args.only.iter().flat_map(|name| ["--package", name]).collect();
    let (binaries, folder) = (args.services.release(&packages)?, workspace::target().join("images"));
    fs::create_dir_all(&folder)?;
    for chart in CHARTS.into_iter().filter(is_chosen) {
        let (name, tag) = (chart.name, chart.app_version()?);
        let archive = folder.join(format!("{name}.tar"));
        Image::of_service(name, &binaries.path(name))?.write(&format!("hubside-{name}"), &tag, &archive)?;
        println!("{}: tag {tag}, {} KiB", archive.display(), archive.metadata()?.len() / 1024);
    }
    Ok(())
}
