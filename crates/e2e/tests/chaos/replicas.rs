//! Two replicas of a controller, kept running as a Deployment would keep them.

pub(super) mod calls;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow};
use hubside_testhub::proxy::{Calls, Fault};
use hubside_testhub::{Clock, Hub, Kind, Proxy, Service, Signal, workspace};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::controllers::Controller;
use super::scenario::Context;
use super::wait::{BOUND, Task, with_background, within_bound};

const STEP_CLOCKS_EVERY: Duration = Duration::from_secs(2);
const RESTART_EVERY: Duration = Duration::from_millis(150);

/// One process, behind a proxy of its own, so that every call has a known author.
pub(super) struct Replica {
    pub(super) service: Service,
    pub(super) proxy: Proxy,
    /// The hub's revision when it was paused past its lease.
    pub(super) paused_at: AtomicU64,
    clock: Option<Clock>,
}

pub(super) struct Pair<'a> {
    pub(super) controller: &'static Controller,
    context: &'a Context<'a>,
    /// The name of its service account in the namespace `default`.
    account: String,
    token_file: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Vec<Arc<Replica>>,
    /// Every process there has been, in order of start.
    all: Vec<Arc<Replica>>,
    /// These apply to a replacement too.
    faults: Vec<(Calls, Fault)>,
}

impl<'a> Pair<'a> {
    pub(super) fn start(controller: &'static Controller, context: &'a Context) -> Result<Self> {
        Self::start_under(Vec::new(), controller, context)
    }

    pub(super) fn start_under(
        faults: Vec<(Calls, Fault)>,
        controller: &'static Controller,
        context: &'a Context,
    ) -> Result<Self> {
        let account = format!("{}-{}", context.scenario, controller.name);
        let token = context.hub.account(&account, &controller.rules(None))?.token;
        let token_file = context.hub.scratch().write(&account, token)?;
        let pair = Self {
            controller,
            context,
            account,
            token_file,
            state: Mutex::new(State { faults, ..State::default() }),
        };
        let mut state = pair.state.lock();
        state.current = vec![pair.spawn(&mut state)?, pair.spawn(&mut state)?];
        drop(state);
        Ok(pair)
    }

    fn spawn(&self, state: &mut State) -> Result<Arc<Replica>> {
        let proxy = Proxy::start(self.context.hub)?;
        for (calls, fault) in &state.faults {
            proxy.inject(calls.clone(), *fault);
        }
        // As in a pod, the token is in a file.
        let mut kubeconfig: Value = serde_json::from_slice(&fs::read(proxy.kubeconfig())?)?;
        kubeconfig["users"][0]["user"] = json!({ "tokenFile": self.token_file });
        fs::write(proxy.kubeconfig(), kubeconfig.to_string())?;

        let mut command = proxy.command(self.context.binaries.path(self.controller.name));
        let clock = self.context.steps_clocks.then(Clock::new).transpose()?;
        if let Some(clock) = &clock {
            clock.drive(&mut command);
        }
        let Controller { unprotected, flags, election, .. } = *self.controller;
        let service = Service::spawn(command.arg("run").args([unprotected, flags, election].concat()))?;
        let replica = Arc::new(Replica { service, proxy, paused_at: AtomicU64::new(u64::MAX), clock });
        state.all.push(Arc::clone(&replica));
        Ok(replica)
    }

    pub(super) fn current(&self) -> Vec<Arc<Replica>> {
        self.state.lock().current.clone()
    }

    pub(super) fn all(&self) -> Vec<Arc<Replica>> {
        self.state.lock().all.clone()
    }

    /// Runs `work` while replicas that exit are restarted, and then checks the calls of every process.
    pub(super) fn run(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut rng = self.context.rng();
        let step_clocks: Task = (STEP_CLOCKS_EVERY, Box::new(move || self.step_clocks(&mut rng)));
        let outcome = with_background(vec![self.restart_task(), step_clocks], work);
        // A broken invariant comes first, as it may be why `work` failed.
        calls::check(self, self.context.counts).and(outcome).map_err(|error| self.with_logs(&error))
    }

    /// Saves the log of every process, and adds their place and the end of the leader's to `error`.
    pub(super) fn with_logs(&self, error: &anyhow::Error) -> anyhow::Error {
        let folder = workspace::target().join(format!("chaos/seed-{}/{}", self.context.seed, self.account));
        let _ = fs::remove_dir_all(&folder);
        let save = |replica: &Arc<Replica>| {
            fs::write(folder.join(format!("{}.log", replica.service.id())), replica.service.log())
        };
        let place = match fs::create_dir_all(&folder).and_then(|()| self.all().iter().try_for_each(save)) {
            Ok(()) => format!("every log is in {}", folder.display()),
            Err(cause) => format!("cannot save the logs in {}: {cause}", folder.display()),
        };
        let leader = self.leader().unwrap_or_else(|| self.current().swap_remove(0));
        anyhow!("{error:#}\n{}\n--- {place}", leader.service.log_tail())
    }

    pub(super) fn restart_task(&self) -> Task<'_> {
        let restart = || {
            if let Err(error) = self.restart_exited() {
                eprintln!("cannot restart {}: {error:#}", self.account);
            }
        };
        (RESTART_EVERY, Box::new(restart))
    }

    /// A replica starts with the right time, as it could not tell a wrong one from agents that are late.
    fn step_clocks(&self, rng: &mut fastrand::Rng) {
        for replica in self.current() {
            if let Some(clock) = &replica.clock
                && replica.service.is_ready().unwrap_or(false)
                && clock.set_offset([-600, 0, 600][rng.usize(..3)]).is_ok()
            {
                self.context.counts.checked("steps of a clock", 1);
            }
        }
    }

    fn restart_exited(&self) -> Result<()> {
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
        within_bound(BOUND, "a new replica is ready", has_started)?;
        let old = std::mem::replace(&mut self.state.lock().current[slot], new);
        // A replica that is not ready may not have set up its signals yet.
        within_bound(BOUND, "the old replica has ended", || {
            Ok(old.service.exit_status().is_some()
                || old.service.is_ready()? && old.service.terminate().is_ok())
        })
    }

    pub(super) fn leader(&self) -> Option<Arc<Replica>> {
        self.current().into_iter().find(|replica| replica.leads())
    }

    pub(super) fn wait_for_leader(&self) -> Result<Arc<Replica>> {
        within_bound(BOUND, "a replica leads", || {
            // A hub that is too starved for an election must slow the clock of this wait.
            self.leader().map_or_else(
                || self.context.hub.get(Kind::NAMESPACE, "default").map(|_| None),
                |it| Ok(Some(it)),
            )
        })
    }

    /// Gives it all its permissions, but for reading `revoked`.
    pub(super) fn grant(&self, revoked: Option<Kind>) -> Result<()> {
        let rules = self.controller.rules(revoked);
        within_bound(BOUND, "the role is changed", || {
            self.context.hub.set_rules(&self.account, &rules).map(Some)
        })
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
        let new = within_bound(BOUND, "the hub issues a token", || {
            self.context.hub.token(&format!("default/{}", self.account), &[]).map(Some)
        })?;
        fs::rename(
            self.context.hub.scratch().write(&format!("{}.new", self.account), &new)?,
            &self.token_file,
        )?;
        Ok((old, new))
    }
}

impl Replica {
    /// Waits for ever on one that is paused.
    pub(super) fn leads(&self) -> bool {
        self.service.is_leader().unwrap_or(false)
    }

    pub(super) fn pause(&self, hub: &Hub) -> Result<()> {
        self.service.signal(Signal::STOP)?;
        self.paused_at.store(hub.revision()?, Ordering::Relaxed);
        Ok(())
    }
}
