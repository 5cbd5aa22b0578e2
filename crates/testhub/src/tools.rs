//! Finds the programs that tests need, and installs missing ones under `target/tools`.

mod envtest;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};

use crate::workspace;

/// A program, and the pinned conda-forge package that has it.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    /// The name of the executable.
    pub program: &'static str,
    /// `name=version`.
    pub package: &'static str,
}

const KUBERNETES_SERVER: &str = "kubernetes-server=1.34.3";

/// The hub's store.
pub const ETCD: Tool = Tool { program: "etcd", package: "etcd=3.4.16" };
/// The hub's API server.
pub const KUBE_APISERVER: Tool = Tool { program: "kube-apiserver", package: KUBERNETES_SERVER };
/// For the garbage collector.
pub const KUBE_CONTROLLER_MANAGER: Tool =
    Tool { program: "kube-controller-manager", package: KUBERNETES_SERVER };
/// Kubernetes' client.
pub const KUBECTL: Tool = Tool { program: "kubectl", package: "kubernetes-client=1.34.3" };
/// For the charts.
pub const HELM: Tool = Tool { program: "helm", package: "kubernetes-helm=4.2.0" };

impl Tool {
    /// The executable: from `KUBEBUILDER_ASSETS` or `PATH`, else from conda-forge, else from envtest's archive.
    pub fn path(self) -> Result<PathBuf> {
        Sources::of_this_process().provide(self)
    }

    /// The pinned executable, even if another of its name is on `PATH`.
    pub fn pinned_path(self) -> Result<PathBuf> {
        Sources::of_this_process().install(self)
    }
}

/// An executable in `KUBEBUILDER_ASSETS` or on `PATH`.
pub fn installed(program: &str) -> Option<PathBuf> {
    Sources::of_this_process().find(program)
}

/// Runs `install` on the empty folder `target/tools/NAME`, unless that has succeeded before.
pub fn install_once(name: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    Sources::of_this_process().install_once(name, install)
}

/// Helm 3 cannot render a release's notes without a cluster, which the checks do.
fn is_helm_4(path: &Path) -> bool {
    Command::new(path)
        .args(["version", "--short"])
        .output()
        .is_ok_and(|ended| ended.stdout.starts_with(b"v4."))
}

struct Sources {
    search_path: Vec<PathBuf>,
    store: PathBuf,
    envtest_index: String,
}

impl Sources {
    fn of_this_process() -> Self {
        let lists = ["KUBEBUILDER_ASSETS", "PATH"].map(env::var_os);
        Self {
            search_path: lists.iter().flatten().flat_map(env::split_paths).collect(),
            store: workspace::target().join("tools"),
            envtest_index: envtest::INDEX.to_owned(),
        }
    }

    fn provide(&self, tool: Tool) -> Result<PathBuf> {
        self.find(tool.program).map_or_else(|| self.install(tool), Ok)
    }

    fn install(&self, Tool { program, package }: Tool) -> Result<PathBuf> {
        let installed = if let Some(micromamba) = self.find("micromamba") {
            let create = |prefix: &Path| self.conda_create(&micromamba, prefix, package);
            self.install_once(&package.replace('=', "-"), create).map(|prefix| prefix.join("bin"))
        } else if envtest::PROGRAMS.contains(&program) {
            let download = |folder: &Path| envtest::download(&self.envtest_index, folder);
            self.install_once(&format!("envtest-{}", envtest::VERSION), download)
        } else {
            bail!(
                "{program} is missing: put that of {package} on PATH, or install micromamba so that it can be fetched"
            );
        };
        let advice = || format!("cannot install {program}; put it on PATH or in KUBEBUILDER_ASSETS");
        Ok(installed.with_context(advice)?.join(program))
    }

    fn find(&self, program: &str) -> Option<PathBuf> {
        let is_executable = |file: fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
        let mut candidates = self.search_path.iter().map(|folder| folder.join(program));
        candidates.find(|path| {
            path.metadata().is_ok_and(is_executable) && (program != HELM.program || is_helm_4(path))
        })
    }

    fn conda_create(&self, micromamba: &Path, prefix: &Path, package: &str) -> Result<()> {
        // micromamba refuses a folder that exists and is not an environment.
        fs::remove_dir(prefix)?;
        let status = Command::new(micromamba)
            .args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge", package])
            .arg("--prefix")
            .arg(prefix)
            .env("MAMBA_ROOT_PREFIX", self.store.join("micromamba"))
            .stdout(io::stderr())
            .status()?;
        ensure!(status.success(), "micromamba could not install {package} ({status})");
        Ok(())
    }

    fn install_once(&self, name: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = self.store.join(name);
        let finished = self.store.join(format!("{name}.installed"));
        fs::create_dir_all(&self.store)?;
        // Other threads and other test processes wait here for the one that installs.
        let lock = File::create(self.store.join(format!("{name}.lock")))?;
        lock.lock()?;
        if !(finished.exists() && folder.exists()) {
            eprintln!("Installing {name} in {}", self.store.display());
            for interrupted in [fs::remove_file(&finished), fs::remove_dir_all(&folder)] {
                interrupted.or_else(|e| if e.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(e) })?;
            }
            fs::create_dir(&folder)?;
            install(&folder)?;
            File::create(finished)?;
        }
        Ok(folder)
    }
}
