//! A child process: its log, its signals and its cost.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use crate::guard::Guard;
use crate::wait::{eventually, within};

const STARTUP: Duration = Duration::from_mins(3);
const TAIL_LINES: usize = 40;

/// A command that the caller's own settings, cluster and HTTP proxy cannot reach.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.starts_with("HUBSIDE_") || upper.starts_with("KUBERNETES_") || upper.ends_with("_PROXY") {
            command.env_remove(name);
        }
    }
    command.env("KUBECONFIG", "/dev/null");
    command
}

/// A running program. It is killed when this value is dropped, or when this process ends in any way.
pub struct Process {
    name: String,
    child: Mutex<Child>,
    log: File,
    _guard: Guard,
}

impl Process {
    /// Starts `command`, with both of its outputs in one log.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let program = Path::new(command.get_program()).to_owned();
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let log = tempfile::tempfile()?;
        let guard = Guard::process_group()?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        let child = command.process_group(guard.group()).spawn();
        let child = child.with_context(|| format!("cannot start {}", program.display()))?;
        Ok(Self { name, child: Mutex::new(child), log, _guard: guard })
    }

    /// The program's file name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.lock().id()
    }

    /// All that it has printed so far.
    pub fn log(&self) -> String {
        let length = self.log.metadata().map_or(0, |metadata| metadata.len());
        let mut bytes = vec![0; usize::try_from(length).unwrap_or_default()];
        match self.log.read_exact_at(&mut bytes, 0) {
            Ok(()) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => format!("cannot read the log: {error}"),
        }
    }

    /// The end of the log, under a heading, for an error message.
    pub fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
        format!("--- the log of {} ({}) ends:\n{tail}", self.name, self.id())
    }

    /// Waits for a log line that contains `text`, and gives it.
    pub fn wait_for_log(&self, text: &str) -> Result<String> {
        eventually(&format!("{} logs {text:?}", self.name), || {
            Ok(self.log().lines().find(|line| line.contains(text)).map(str::to_owned))
        })
    }

    /// Polls `ready` through a slow start, but fails at once if the process exits.
    pub fn wait_until(&self, what: &str, mut ready: impl FnMut() -> Result<bool>) -> Result<()> {
        let waited = within(STARTUP, what, || Ok(self.exit_status().is_some() || ready()?));
        if let Some(status) = self.exit_status() {
            bail!("{} ended early ({status})\n{}", self.name, self.log_tail());
        }
        waited.with_context(|| self.log_tail())
    }

    /// `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().ok().flatten()
    }

    /// Waits for it to end by itself.
    pub fn wait_for_exit(&self) -> Result<ExitStatus> {
        eventually(&format!("{} exits", self.name), || Ok(self.exit_status()))
    }

    /// Sends a signal, such as `Signal::STOP` or `Signal::CONT`.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        let mut child = self.child.lock();
        // Once it is reaped, its id may be another's.
        ensure!(child.try_wait()?.is_none(), "{} has already exited", self.name);
        Ok(kill_process(Pid::from_child(&child), signal)?)
    }

    /// Sends SIGTERM, and waits for the end.
    pub fn terminate(&self) -> Result<ExitStatus> {
        self.signal(Signal::TERM)?;
        self.wait_for_exit()
    }

    /// Sends SIGKILL, and waits for the end.
    pub fn kill(&self) {
        let mut child = self.child.lock();
        let _ = child.kill().and_then(|()| child.wait());
    }

    /// Resident memory now, in MiB.
    pub fn rss_mib(&self) -> Result<f64> {
        self.status_mib("VmRSS:")
    }

    /// Resident memory now without code and other mapped files, in MiB.
    pub fn heap_mib(&self) -> Result<f64> {
        self.status_mib("RssAnon:")
    }

    /// The most resident memory since the start, or since [`Self::reset_peak_rss`], in MiB.
    pub fn peak_rss_mib(&self) -> Result<f64> {
        self.status_mib("VmHWM:")
    }

    /// Starts the peak again from the memory now in use.
    pub fn reset_peak_rss(&self) -> Result<()> {
        Ok(fs::write(format!("/proc/{}/clear_refs", self.id()), "5")?)
    }

    /// User and system time so far, to 10 ms.
    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id()))?;
        let (_, after_name) = stat.rsplit_once(')').context("unexpected /proc/PID/stat")?;
        let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<u64>);
        Ok(Duration::from_millis(10 * ticks.sum::<Result<u64, _>>()?))
    }

    fn status_mib(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()))?;
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        Ok(kib.with_context(|| format!("{} has exited", self.name))?.parse::<f64>()? / 1024.0)
    }

    /// For a `Drop`: the test harness shows this only if the test has failed, by a panic or an `Err`.
    pub(crate) fn report_to_test(&self) {
        if thread::current().name().is_some_and(|name| name != "main") {
            eprintln!("{}", self.log_tail());
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
