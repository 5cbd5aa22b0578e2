//! One of Hubside's binaries, running.

use std::ops::Deref;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::child::Process;
use crate::http::Http;
use crate::metrics::Metrics;
use crate::ports::free_port;

/// A service with its admin port. It derefs to its [`Process`], and a failed test shows the end of its log.
pub struct Service {
    process: Process,
    port: u16,
    http: Http,
}

impl Service {
    /// Adds `--listen` with a free loopback port, starts the command, and waits for `/readyz`.
    pub fn start(command: &mut Command) -> Result<Self> {
        let service = Self::spawn(command)?;
        service.wait_until_ready()?;
        Ok(service)
    }

    /// [`Self::start`], without the wait.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let port = free_port()?;
        Self::spawn_on(command.arg(format!("--listen=127.0.0.1:{port}")), port)
    }

    /// Starts a command that has already been told to listen on `port`.
    pub fn spawn_on(command: &mut Command, port: u16) -> Result<Self> {
        Ok(Self { process: Process::spawn(command)?, port, http: Http::plain(port)? })
    }

    /// Waits for `/readyz`, and fails at once if the process exits.
    pub fn wait_until_ready(&self) -> Result<()> {
        self.wait_until(&format!("{} is ready", self.name()), || self.is_ready())
    }

    /// Whether `/readyz` passes. An error if nothing answers.
    pub fn is_ready(&self) -> Result<bool> {
        Ok(self.http.get("/readyz")?.status == 200)
    }

    /// Whether it says that it holds its Lease.
    pub fn is_leader(&self) -> Result<bool> {
        Ok(self.count("leader_election_master_status", &[])? > 0)
    }

    /// The admin port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// A client for the admin port. `with_token` adds a bearer token.
    pub fn http(&self) -> &Http {
        &self.http
    }

    /// Scrapes `/metrics`.
    pub fn metrics(&self) -> Result<Metrics> {
        let reply = self.http.get("/metrics")?;
        ensure!(reply.status == 200, "/metrics gave {}", reply.status);
        Ok(Metrics(reply.body))
    }

    /// The sum of the series of `name` that have all of `labels`. An error if there is none.
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Result<f64> {
        self.metrics()?.sum(name, labels).with_context(|| format!("no series {name} with {labels:?}"))
    }

    /// [`Self::metric`], for one that counts things.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "checked just before")]
    pub fn count(&self, name: &str, labels: &[(&str, &str)]) -> Result<u64> {
        let value = self.metric(name, labels)?;
        ensure!(value >= 0.0 && value.fract() == 0.0, "{name} is {value}, which is not a count");
        Ok(value as u64)
    }
}

impl Deref for Service {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.process.report_to_test();
    }
}
