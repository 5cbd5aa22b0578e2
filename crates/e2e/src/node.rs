//! A one-node Kubernetes with a real kubelet, sealed in namespaces of its own. It needs root.
//!
//! `node/node.sh` runs it. No link leaves the node, so calls from here go through [`Node::forward`].

mod access;
mod release;

use std::collections::HashSet;
use std::env;
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::ops::Deref;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use hubside_testhub::tools::{self, Tool};
use hubside_testhub::{Api, Http, Scratch, Signal, within, workspace};
use parking_lot::Mutex;
use serde_json::json;

pub use self::release::Release;
use crate::image::Image;
use crate::program::output;

/// The node's own address, which its pods and its API server reach.
pub const ADDRESS: &str = "192.0.2.1";

const PROGRAMS: [Tool; 9] = [
    tools::ETCD,
    tools::KUBE_APISERVER,
    tools::KUBE_CONTROLLER_MANAGER,
    Tool { program: "kube-scheduler", ..tools::KUBE_APISERVER },
    Tool { program: "kubelet", ..tools::KUBE_APISERVER },
    Tool { program: "kube-proxy", ..tools::KUBE_APISERVER },
    Tool { program: "coredns", package: "coredns=1.8.4" },
    tools::KUBECTL,
    tools::HELM,
];
/// The script gives up sooner, and says why.
const STARTUP: Duration = Duration::from_mins(20);

/// More flags for the control plane. They come last, and so win.
#[derive(Default)]
pub struct Flags<'a> {
    /// For kube-apiserver.
    pub api_server: &'a [&'a str],
    /// For kube-controller-manager.
    pub controller_manager: &'a [&'a str],
}

/// A running node, which derefs to an administrator's [`Api`]. It stops when dropped, or when this process ends.
pub struct Node {
    api: Api,
    script: Script,
    images: Mutex<HashSet<String>>,
}

/// `node.sh`, which cleans up once its input closes.
struct Script {
    child: Child,
    folder: PathBuf,
}

impl Node {
    /// Starts one, and waits until it can run pods.
    pub fn start() -> Result<Self> {
        Self::start_with(&Flags::default())
    }

    /// [`Self::start`], with more flags.
    pub fn start_with(flags: &Flags) -> Result<Self> {
        let script = Script::start(flags)?;
        let read = |file| fs::read_to_string(script.folder.join("etc").join(file));
        let http = Http::tls(access::forward(&script.folder, "127.0.0.1:6443")?, &read("ca.crt")?)?;
        let api = Api::from(http.with_token(read("tokens.csv")?.split(',').next().unwrap_or_default()));
        let node = Self { api, script, images: Mutex::default() };
        node.load("pause", "local", busybox)?;
        Ok(node)
    }

    /// The node's folder, which has the same path inside. The control plane's logs are in `log/`.
    pub fn folder(&self) -> &Path {
        &self.script.folder
    }

    /// Packs an image and gives it to containerd, unless it has one of that name.
    pub fn load(&self, repository: &str, tag: &str, image: impl FnOnce() -> Result<Image>) -> Result<()> {
        let (mut loaded, name) = (self.images.lock(), format!("{repository}:{tag}"));
        if !loaded.contains(&name) {
            let folder = Scratch::new()?;
            let archive = folder.path().join("image.tar");
            image()?.write(repository, tag, &archive)?;
            let import = ["--namespace=k8s.io", "images", "import", "-"];
            output(self.command("ctr")?.args(import).stdin(File::open(archive)?))?;
            loaded.insert(name);
        }
        Ok(())
    }

    /// The machine's ids of the node's processes that run a program of this name, those of pods included.
    pub fn processes(&self, program: &str) -> Result<Vec<u32>> {
        let cgroup = self.folder().file_name().unwrap_or_default().to_string_lossy();
        let is_ours = |id: &u32| {
            let read = |file| fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default();
            // The kernel keeps 15 bytes of a name.
            read("comm").trim_end() == program.get(..15).unwrap_or(program)
                && read("cgroup").contains(&*cgroup)
        };
        let ids = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        Ok(ids.filter(is_ours).collect())
    }

    /// Signals each of [`Self::processes`]. There must be one.
    pub fn signal(&self, program: &str, signal: Signal) -> Result<()> {
        let ids = self.processes(program)?;
        anyhow::ensure!(!ids.is_empty(), "{program} does not run on the node");
        let number = format!("-{}", signal.as_raw());
        output(Command::new("kill").arg(number).args(ids.iter().map(u32::to_string))).map(drop)
    }
}

impl Deref for Node {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Script {
    fn start(flags: &Flags) -> Result<Self> {
        let programs = PROGRAMS.map(Tool::path).into_iter().collect::<Result<Vec<_>>>()?;
        let folder = env::temp_dir().join(format!("hubside-node-{:08x}", fastrand::u32(..)));
        let mut log = tempfile::tempfile()?;
        let child = Command::new("bash")
            .arg(workspace::root().join("crates/e2e/src/node/node.sh"))
            .arg(&folder)
            .args(programs)
            .env("API_SERVER_FLAGS", flags.api_server.join("\n"))
            .env("CONTROLLER_MANAGER_FLAGS", flags.controller_manager.join("\n"))
            .stdin(Stdio::piped())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            // Whatever kills our group must leave it time to clean up.
            .process_group(0)
            .spawn();
        let mut script = Self { child: child.context("cannot start bash")?, folder };
        within(STARTUP, "the node is ready", || {
            Ok(script.child.try_wait()?.is_some() || script.folder.join("ready").exists())
        })?;
        if let Some(status) = script.child.try_wait()? {
            let mut printed = String::new();
            log.rewind().and_then(|()| log.read_to_string(&mut printed))?;
            bail!("the node did not start ({status}):\n{printed}");
        }
        Ok(script)
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        // `wait` closes the input first.
        let _ = self.child.wait();
    }
}

/// An image with Debian's static busybox, which sleeps. It is every pod's sandbox.
pub fn busybox() -> Result<Image> {
    let image = Image::new(json!({ "Cmd": ["sleep", "inf"], "Env": ["PATH=/bin"] }))?;
    image.add("/bin/busybox".as_ref(), "bin/busybox")?;
    for applet in ["cat", "sh", "sleep"] {
        symlink("busybox", image.root().join("bin").join(applet))?;
    }
    Ok(image)
}
