//! Ways into the node: commands, files and connections.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Node;
use crate::program::output;

impl Node {
    /// A command that runs inside, as the node's root, with the administrator's kubeconfig unless told otherwise.
    ///
    /// `program` is a name on the node's `PATH`, or a path outside. It finds no `/proc/self`.
    pub fn command(&self, program: impl AsRef<Path>) -> Result<Command> {
        let program = program.as_ref();
        let is_name = program.file_name() == Some(program.as_os_str());
        Ok(enter(self.folder(), if is_name { program.to_owned() } else { self.share(program)? }))
    }

    /// What kubectl prints.
    pub fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        output(self.command("kubectl")?.args(arguments))
    }

    /// What Helm prints.
    pub fn helm(&self, arguments: &[&str]) -> Result<String> {
        output(self.command("helm")?.args(arguments))
    }

    /// A copy of a file or a folder, where the node can read it.
    pub fn share(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = path.as_ref();
        let source = path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
        let copy = self.new_folder()?.join(path.file_name().context("the path has no name")?);
        let is_public = source.metadata()?.permissions().mode() & 0o004 != 0;
        // A link saves copying a large program.
        if !is_public || fs::hard_link(&source, &copy).is_err() {
            output(Command::new("cp").arg("-RL").arg(&source).arg(&copy))?;
            output(Command::new("chmod").args(["-R", "a+rX"]).arg(&copy))?;
        }
        Ok(copy)
    }

    /// A new file that the node can read.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.new_folder()?.join(name);
        fs::write(&path, contents)?;
        fs::set_permissions(&path, Permissions::from_mode(0o644))?;
        Ok(path)
    }

    fn new_folder(&self) -> Result<PathBuf> {
        let folder = tempfile::Builder::new().prefix("file-").tempdir_in(self.folder())?.keep();
        fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
        Ok(folder)
    }

    /// A kubeconfig, for use inside, of the service account `namespace/name`.
    pub fn kubeconfig_for(&self, account: &str) -> Result<PathBuf> {
        let mut config: Value =
            serde_saphyr::from_str(&fs::read_to_string(self.folder().join("etc/kubeconfig"))?)?;
        config["users"][0]["user"] = json!({ "token": self.token(account, &[])? });
        config["contexts"][0]["context"]["namespace"] = json!(account.split('/').next());
        self.write("kubeconfig", config.to_string())
    }

    /// A loopback port of the machine that leads to `HOST:PORT` inside, such as a pod or a Service.
    pub fn forward(&self, address: &str) -> Result<u16> {
        forward(self.folder(), address)
    }
}

fn enter(folder: &Path, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(folder.join("enter"));
    command.env_clear().arg(program);
    command
}

/// Each connection becomes the input and output of a netcat inside.
pub(super) fn forward(folder: &Path, address: &str) -> Result<u16> {
    let (host, port) = address.rsplit_once(':').with_context(|| format!("{address} has no port"))?;
    let (folder, target) = (folder.to_owned(), [host, port].map(str::to_owned));
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let local_port = listener.local_addr()?.port();
    let relay = move |stream: TcpStream| {
        stream.set_nodelay(true)?;
        let stream = OwnedFd::from(stream);
        let mut netcat = enter(&folder, "busybox");
        netcat.arg("nc").args(&target).stdin(stream.try_clone()?).stdout(stream).stderr(Stdio::null()).spawn()
    };
    thread::spawn(move || {
        // A caller learns of a failure by its closed connection.
        for mut netcat in listener.incoming().flatten().flat_map(relay) {
            thread::spawn(move || netcat.wait());
        }
    });
    Ok(local_port)
}
