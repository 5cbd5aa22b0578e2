//! `cargo xtask image`: OCI archives without a daemon, laid out as `deploy/Dockerfile` lays them out.

mod container;

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use hubside_testhub::{Crds, Hub, Scratch, workspace};

use crate::cargo::Binaries;
use crate::chart::{CHARTS, Chart};
use crate::program::{from_debian, output};

const USER: &str = "65532:65532";
/// For a hub whose kubeconfig names no CA.
const PUBLIC_CAS: &str = "/etc/ssl/certs/ca-certificates.crt";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only these services
    #[arg(value_name = "SERVICE", value_parser = PossibleValuesParser::new(CHARTS.map(|chart| chart.name)))]
    only: Vec<String>,

    /// Take the executables from this folder, and build nothing
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let is_chosen = |chart: &Chart| args.only.is_empty() || args.only.iter().any(|only| only == chart.name);
    let charts: Vec<_> = CHARTS.into_iter().filter(is_chosen).collect();
    let packages: Vec<_> = args.only.iter().flat_map(|name| ["--package", name]).collect();
    let binaries =
        args.binaries.as_deref().map_or_else(|| Binaries::release(&packages), Binaries::prebuilt)?;
    make(&charts, &binaries, &workspace::target().join("images"))
}

/// Writes `SERVICE.tar` in `folder` for each service, and runs the service from it.
pub(crate) fn make(charts: &[Chart], binaries: &Binaries, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let hub = Hub::with_crds(&[Crds::Ocm, Crds::KubeFleet])?;
    for &chart in charts {
        let (archive, tag) = (folder.join(format!("{}.tar", chart.name)), chart.app_version()?);
        build(chart.name, &tag, &binaries.path(chart.name), &archive)?;
        container::run(chart, &tag, &archive, &hub)
            .with_context(|| format!("{} fails in its image", chart.name))?;
        let size = archive.metadata()?.len() / 1024;
        println!("{}: tag {tag}, {size} KiB, and it runs as {USER}", archive.display());
    }
    Ok(())
}

fn umoci(folder: &Scratch) -> Result<Command> {
    let mut umoci = Command::new(from_debian("umoci", "umoci")?);
    umoci.current_dir(folder.path());
    Ok(umoci)
}

fn build(name: &str, tag: &str, binary: &Path, archive: &Path) -> Result<()> {
    let work = Scratch::new()?;
    let rootfs = work.path().join("rootfs");
    let add = |source: &Path, place: &str, mode| -> Result<()> {
        let copy = rootfs.join(place.trim_start_matches('/'));
        // Whatever the umask, the image's user must get through.
        for folder in copy.ancestors().skip(1).take_while(|up| up.starts_with(&rootfs)) {
            fs::create_dir_all(folder)?;
            fs::set_permissions(folder, Permissions::from_mode(0o755))?;
        }
        fs::copy(source, &copy).with_context(|| format!("cannot copy {}", source.display()))?;
        Ok(fs::set_permissions(copy, Permissions::from_mode(mode))?)
    };
    add(binary, name, 0o755)?;
    symlink(name, rootfs.join("entrypoint"))?;
    for library in
        output(Command::new("ldd").arg(binary))?.split_whitespace().filter(|word| word.starts_with('/'))
    {
        add(library.as_ref(), library, 0o755)?;
    }
    add(PUBLIC_CAS.as_ref(), PUBLIC_CAS, 0o644)?;
    for legal in ["LICENSE", "NOTICE"] {
        add(&workspace::root().join(legal), legal, 0o644)?;
    }

    let image = format!("--image=layout:{tag}");
    output(umoci(&work)?.args(["init", "--layout=layout"]))?;
    output(umoci(&work)?.args(["new", &image]))?;
    output(umoci(&work)?.args(["insert", "--rootless", &image, "rootfs", "/"]))?;
    output(
        umoci(&work)?
            .args(["config", &image, "--config.entrypoint=/entrypoint", "--config.user", USER])
            .arg(format!("--config.label=org.opencontainers.image.title=hubside-{name}"))
            .arg("--config.label=org.opencontainers.image.licenses=Apache-2.0"),
    )?;
    output(umoci(&work)?.args(["gc", "--layout=layout"]))?;
    output(Command::new("tar").arg("-cf").arg(archive).arg("-C").arg(work.path().join("layout")).arg("."))?;
    Ok(())
}
