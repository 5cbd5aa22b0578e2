//! Runs a service with nothing but its unpacked image, and the files that a pod would be given.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hubside_testhub::tls::Authority;
use hubside_testhub::{Http, Hub, Scratch, Service, command, eventually, free_port, workspace};
use serde_json::{Value, json};

use super::{USER, umoci};
use crate::chart::{Chart, INTERPRETER, text};
use crate::program::output;
use crate::webhook::{CUSTOMIZATIONS, request, worker_pool_pair};

const APPARMOR_HINT: &str = "cannot run it under unshare (Ubuntu 24.04 and later need \
    `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`)";

struct Container {
    rootfs: PathBuf,
    entrypoint: String,
    _folder: Scratch,
}

pub(super) fn run(chart: Chart, tag: &str, archive: &Path, hub: &Hub) -> Result<()> {
    let container = Container::unpack(archive, tag)?;
    let version = output(container.command()?.arg("--version")).context(APPARMOR_HINT)?;
    ensure!(
        version.trim() == format!("{} {tag}", chart.name),
        "the chart says {tag}, and the binary {version}"
    );
    let service = if chart == INTERPRETER { container.answer()? } else { container.lead(hub)? };
    ensure!(service.terminate()?.success(), "{}", service.log_tail());
    Ok(())
}

impl Container {
    fn unpack(archive: &Path, tag: &str) -> Result<Self> {
        let folder = Scratch::new()?;
        output(Command::new("tar").arg("-xf").arg(archive).current_dir(folder.path()))?;
        output(umoci(&folder)?.args(["unpack", "--rootless", &format!("--image=.:{tag}"), "bundle"]))?;
        let bundle = folder.path().join("bundle");
        let config: Value = serde_json::from_slice(&fs::read(bundle.join("config.json"))?)?;
        let (user, rootfs) = (&config["process"]["user"], bundle.join("rootfs"));
        ensure!(format!("{}:{}", user["uid"], user["gid"]) == USER, "its user is {user}");
        ensure!(!rootfs.join("bin").exists() && !rootfs.join("usr/bin").exists(), "it has other programs");
        Ok(Self { rootfs, entrypoint: text(&config["process"]["args"][0]).to_owned(), _folder: folder })
    }

    /// The entry point as the image's user, with the image as its root.
    fn command(&self) -> Result<Command> {
        let mut unshare = command("unshare");
        let (user, group) = USER.split_once(':').unwrap_or_default();
        // Only root may become another user. Anybody else appears as that user, in a namespace of their own.
        if self.rootfs.metadata()?.uid() == 0 {
            unshare.args(["--setuid", user, "--setgid", group]);
        } else {
            unshare.args(["--map-user", user, "--map-group", group]);
        }
        unshare.arg("--root").arg(&self.rootfs).arg(&self.entrypoint).env_clear();
        Ok(unshare)
    }

    fn lead(&self, hub: &Hub) -> Result<Service> {
        // By name, because glibc may load more libraries to look one up.
        let kubeconfig = fs::read_to_string(hub.kubeconfig())?.replace("127.0.0.1", "localhost");
        fs::write(self.rootfs.join("kubeconfig"), kubeconfig)?;
        fs::write(self.rootfs.join("etc/hosts"), "127.0.0.1 localhost\n")?;
        let service = Service::start(self.command()?.args(["run", "--kubeconfig=/kubeconfig"]))?;
        eventually("it leads", || service.is_leader())?;
        Ok(service)
    }

    fn answer(&self) -> Result<Service> {
        let (authority, port) = (Authority::new()?, free_port()?);
        authority.issue()?.write(&self.rootfs)?;
        output(
            Command::new("cp")
                .arg("-R")
                .arg(workspace::root().join(CUSTOMIZATIONS))
                .arg(self.rootfs.join("lua")),
        )?;
        let service = Service::start(
            self.command()?
                .args(["serve", "--tls-cert-file=/tls.crt", "--tls-private-key-file=/tls.key"])
                .args(["--customizations=/lua", &format!("--webhook-listen=127.0.0.1:{port}")]),
        )?;
        let question = request("InterpretReplica", &worker_pool_pair()?.0, json!({}))?;
        let reply =
            Http::tls(port, &authority.pem())?.post("/interpret", &serde_json::from_str(&question)?)?;
        ensure!(reply.json()?["response"]["replicas"] == 5, "a script answered {}", reply.body);
        Ok(service)
    }
}
