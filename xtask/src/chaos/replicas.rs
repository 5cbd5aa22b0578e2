//! Two replicas of a controller, kept running as a Deployment would keep them.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use hubside_testhub::proxy::{Calls, Fault};
use hubside_testhub::{Hub, Proxy, Service, Signal, eventually};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::controllers::{Controller, ELECTION};
use crate::cargo::Binaries;

/// One process, behind a proxy of its own, so that every call has a known author.
pub(super) struct Replica {
    pub(super) service: Service,
    pub(super) proxy: Proxy,
    /// The hub's revision when it was paused past its lease.
    pub(super) paused_at: AtomicU64,
}

pub(super) struct Pair<'a> {
    pub(super) controller: &'static Controller,
    hub: &'a Hub,
    program: PathBuf,
    account: String,
    token_file: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Vec<Arc<Replica>>,
    /// Every process there has been, in order of start.
    all: Vec<Arc<Replica>>,
    /// These strike a replacement too.
    faults: Vec<(Calls, Fault)>,
}

impl<'a> Pair<'a> {
    pub(super) fn start(controller: &'static Controller, hub: &'a Hub, binaries: &Binaries) -> Result<Self> {
        let account = hub.account(controller.name, &controller.rules(None))?;
        let pair = Self {
            controller,
            hub,
            program: binaries.path(controller.name),
            token_file: hub.scratch().write(controller.name, &account.token)?,
            account: account.key,
            state: Mutex::default(),
        };
        let mut state = pair.state.lock();
        state.current = vec![pair.spawn(&mut state)?, pair.spawn(&mut state)?];
        drop(state);
        Ok(pair)
    }

    fn spawn(&self, state: &mut State) -> Result<Arc<Replica>> {
        let proxy = Proxy::start(self.hub)?;
        for (calls, fault) in &state.faults {
            proxy.inject(calls.clone(), *fault);
        }
        // As in a pod, the token is in a file.
        let mut kubeconfig: Value = serde_json::from_slice(&fs::read(proxy.kubeconfig())?)?;
        kubeconfig["users"][0]["user"] = json!({ "tokenFile": self.token_file });
        fs::write(proxy.kubeconfig(), kubeconfig.to_string())?;

        let mut command = proxy.command(&self.program);
        let service = Service::spawn(command.arg("run").args(self.controller.flags).args(ELECTION))?;
        let replica = Arc::new(Replica { service, proxy, paused_at: AtomicU64::new(u64::MAX) });
        state.all.push(Arc::clone(&replica));
        Ok(replica)
    }

    pub(super) fn current(&self) -> Vec<Arc<Replica>> {
        self.state.lock().current.clone()
    }

    pub(super) fn all(&self) -> Vec<Arc<Replica>> {
        self.state.lock().all.clone()
    }

    pub(super) fn restart_exited(&self) -> Result<()> {
        let mut state = self.state.lock();
        for slot in 0..state.current.len() {
            if state.current[slot].service.exit_status().is_some() {
                state.current[slot] = self.spawn(&mut state)?;
            }
        }
        Ok(())
    }

    /// A step of a rolling update: the old replica gets SIGTERM once the new one is ready.
    pub(super) fn replace(&self, slot: usize) -> Result<()> {
        let new = self.spawn(&mut self.state.lock())?;
        // It may win the Lease and, on a slow machine, lose it, before we see it ready.
        let has_started = || Ok(new.service.exit_status().is_some() || new.service.is_ready()?);
        eventually("a new replica is ready", has_started)?;
        let old = std::mem::replace(&mut self.state.lock().current[slot], new);
        // A replica that is not ready may not have set up its signals yet.
        eventually("the old replica has ended", || {
            Ok(old.service.exit_status().is_some()
                || old.service.is_ready()? && old.service.terminate().is_ok())
        })
    }

    pub(super) fn leader(&self) -> Option<Arc<Replica>> {
        self.current().into_iter().find(|replica| replica.leads())
    }

    pub(super) fn inject(&self, calls: &Calls, fault: Fault) {
        let mut state = self.state.lock();
        for replica in &state.current {
            replica.proxy.inject(calls.clone(), fault);
        }
        state.faults.push((calls.clone(), fault));
    }

    /// Whether a fault that is in force has met a call.
    pub(super) fn has_hit(&self) -> bool {
        self.all().iter().any(|replica| replica.proxy.has_hit())
    }

    pub(super) fn heal(&self) {
        let mut state = self.state.lock();
        state.faults.clear();
        state.all.iter().for_each(|replica| replica.proxy.heal());
    }

    /// Puts a new token in the file, and gives the old one and the new.
    pub(super) fn rotate_token(&self) -> Result<(String, String)> {
        let old = fs::read_to_string(&self.token_file)?;
        let new = eventually("the hub issues a token", || self.hub.token(&self.account, &[]).map(Some))?;
        fs::rename(
            self.hub.scratch().write(&format!("{}.new", self.controller.name), &new)?,
            &self.token_file,
        )?;
        Ok((old, new))
    }
}

impl Replica {
    /// Waits for ever on one that is paused.
    pub(super) fn leads(&self) -> bool {
        // Slows down those who poll, as a scrape is costly in a debug build.
        sleep(Duration::from_millis(100));
        self.service.is_leader().unwrap_or(false)
    }

    pub(super) fn pause(&self, hub: &Hub) -> Result<()> {
        self.service.signal(Signal::STOP)?;
        self.paused_at.store(hub.revision()?, Ordering::Relaxed);
        Ok(())
    }
}
