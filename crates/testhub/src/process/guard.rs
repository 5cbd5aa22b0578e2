//! Clean-up that also happens when this process is killed, or exits without running destructors.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rustix::process::{Pid, WaitOptions, waitpgid};

/// The guards that have not acted yet, oldest first.
static WAITING: Mutex<Vec<Child>> = Mutex::new(Vec::new());

/// A process that blocks on a pipe from us, and acts when the pipe closes, for whatever reason.
///
/// `PR_SET_PDEATHSIG` would need `unsafe`, and fires when the spawning *thread* ends, as a test's does.
pub(crate) struct Guard(Pid);

impl Guard {
    /// Leads a new process group, and kills all of it.
    pub(crate) fn process_group() -> Result<Self> {
        Self::spawn("kill -s KILL 0", "".as_ref())
    }

    fn spawn(action: &str, argument: &OsStr) -> Result<Self> {
        let mut waiting = WAITING.lock();
        // The kernel sends SIGHUP to an orphaned group that has a stopped member.
        let child = Command::new("/bin/sh")
            .args(["-c", &format!("trap '' HUP; read -r _; {action}"), "hubside-guard"])
            .arg(argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot start /bin/sh")?;
        let id = Pid::from_child(&child);
        waiting.push(child);
        Ok(Self(id))
    }

    pub(crate) fn group(&self) -> i32 {
        self.0.as_raw_pid()
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        for mut child in WAITING.lock().extract_if(.., |child| Pid::from_child(child) == self.0) {
            // `wait` closes the pipe first.
            let _ = child.wait();
        }
    }
}

/// Lets every guard act, and exits once all is gone. Meanwhile other threads block rather than start more.
pub(crate) fn clean_up_and_exit(code: i32) -> ! {
    let mut waiting = WAITING.lock();
    while let Some(mut child) = waiting.pop() {
        let _ = child.wait();
        while waitpgid(Pid::from_child(&child), WaitOptions::empty()).is_ok() {}
    }
    std::process::exit(code)
}

/// A temporary folder that goes when this value does, or at the latest with this process.
pub struct Scratch {
    path: PathBuf,
    _guard: Guard,
}

impl Scratch {
    /// Makes an empty one.
    pub fn new() -> Result<Self> {
        let path = tempfile::Builder::new().prefix("hubside-").tempdir()?.keep();
        // Twice, because a child that is being killed at the same moment may still add a file.
        let guard = Guard::spawn(r#"rm -rf "$1" || rm -rf "$1""#, path.as_os_str())?;
        Ok(Self { path, _guard: guard })
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file in the folder, and gives its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path.join(name);
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}
