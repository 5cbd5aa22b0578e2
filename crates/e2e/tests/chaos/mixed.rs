//! The mixed scenario: all three controllers meet a rolling replacement and then random faults, each under
//! churn. After each, the hub must reach the model's state within a bound.

mod inject;

use std::ops::RangeInclusive;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, ensure};
use fastrand::Rng;
use hubside_testhub::proxy::Calls;
use hubside_testhub::{Hub, ocm};
use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};

use super::agents::{Agents, RENEW_EVERY};
use super::churn::{CLUSTERS, Churn};
use super::controllers::{ADDON, TAINT, WATCHER};
use super::counts::Counts;
use super::faults::Fault;
use super::history::{self, OwnChanges};
use super::model::Snapshot;
use super::replicas::{Pair, calls};
use super::scenario::Context;
use super::scheduler::Scheduler;
use super::wait::{BOUND, Task, joined, with_background, within_bound};

const FAULTS_FOR_EACH_CONTROLLER: usize = 4;
const CHURN_EVERY: Duration = Duration::from_millis(80);
/// Longer than the grace period, and than a claim lasts.
const QUIET: Duration = Duration::from_secs(2);
/// A watch that is silent for good takes 65 s to be replaced.
const BOUND_WITH_SILENT_WATCHES: Duration = Duration::from_mins(2);

struct MixedRun<'a> {
    seed: u64,
    hub: &'a Hub,
    counts: &'a Counts,
    churn: Churn<'a>,
    agents: Agents,
    scheduler: Scheduler,
    pairs: [Pair<'a>; 3],
    /// Written while the API server is away, and read by a fault that cannot do without it.
    outage: RwLock<()>,
    crd_removals: Mutex<Vec<RangeInclusive<u64>>>,
    notes: Mutex<Vec<String>>,
}

pub(super) fn run(context: &Context) -> Result<()> {
    let (&Context { seed, hub, counts, .. }, mut rng) = (context, context.rng());
    let start = hub.revision()?;
    let (churn, agents) = (Churn::new(hub, counts), Agents::new(&CLUSTERS, 1));
    churn.populate(&mut rng);
    CLUSTERS.iter().try_for_each(|cluster| hub.apply(&ocm::lease(cluster)).map(drop))?;
    agents.renew_all(hub);
    let pair = |controller| Pair::start(controller, context);
    let run = MixedRun {
        seed,
        hub,
        counts,
        churn,
        agents,
        scheduler: Scheduler::default(),
        pairs: [pair(&TAINT)?, pair(&ADDON)?, pair(&WATCHER)?],
        outage: RwLock::default(),
        crd_removals: Mutex::default(),
        notes: Mutex::default(),
    };
    let outcome = run.execute(&mut rng);
    // A broken invariant comes first, as it may be why the hub did not settle.
    run.check_invariants(start).and(outcome).map_err(|error| {
        let error = anyhow!("{error:#}\n{}", run.notes.lock().join("\n"));
        run.pairs.iter().fold(error, |error, pair| pair.with_logs(&error))
    })
}

impl MixedRun<'_> {
    fn execute(&self, rng: &mut Rng) -> Result<()> {
        let [.., watcher] = &self.pairs;
        let consume = |slot: usize, mut rng: Rng| {
            move || drop(self.scheduler.consume(watcher.current()[slot].service.http(), self.hub, &mut rng))
        };
        let soon = Duration::from_millis(300);
        let mut tasks: Vec<Task> = vec![
            (RENEW_EVERY, Box::new(|| self.agents.renew_all(self.hub))),
            (soon, Box::new(consume(0, rng.fork()))),
            (soon, Box::new(consume(1, rng.fork()))),
        ];
        tasks.extend(self.pairs.iter().map(Pair::restart_task));
        with_background(tasks, || {
            self.under_churn(rng, |pair, rng| self.roll(pair, rng), |_| Ok(()))?;
            self.settle(Duration::ZERO).context("after the rolling replacement")?;
            self.under_churn(
                rng,
                |pair, rng| self.inject_faults(pair, rng),
                |rng| self.fail_agents_and_hub(rng),
            )?;
            if self.seed.is_multiple_of(10) {
                // The churn ends long before the watches are replaced, so none of it shows until then.
                self.under_churn(rng, |pair, _| self.silence_watches(pair), |_| Ok(()))?;
                self.rotate_tokens(&self.pairs)?;
            }
            self.settle(QUIET).context("after the faults")
        })
    }

    /// Runs `for_each` controller and `for_hub`, all side by side.
    fn under_churn(
        &self,
        rng: &mut Rng,
        for_each: impl Fn(&Pair, &mut Rng) -> Result<()> + Sync,
        for_hub: impl FnOnce(&mut Rng) -> Result<()>,
    ) -> Result<()> {
        let mut churn_rng = rng.fork();
        let churn = move || {
            // A slow hub gets fewer edits, and so keeps time for the elections.
            let start = Instant::now();
            let _ = self.churn.step(&mut churn_rng.fork());
            sleep(start.elapsed().min(Duration::from_secs(1)));
        };
        with_background(vec![(CHURN_EVERY, Box::new(churn))], || {
            thread::scope(|scope| {
                let threads = self.pairs.each_ref().map(|pair| {
                    let (mut rng, for_each) = (rng.fork(), &for_each);
                    scope.spawn(move || for_each(pair, &mut rng).context(pair.controller.name))
                });
                let outcome = for_hub(&mut rng.fork());
                threads.map(joined).into_iter().fold(outcome, Result::and)
            })
        })
    }

    fn roll(&self, pair: &Pair, rng: &mut Rng) -> Result<()> {
        pair.wait_for_leader()?;
        self.note(&format!("RollingReplacement for {}", pair.controller.name));
        for slot in 0..2 {
            sleep(Duration::from_millis(rng.u64(300..900)));
            pair.replace(slot)?;
        }
        self.counts.occurred(Fault::RollingReplacement);
        Ok(())
    }

    fn inject_faults(&self, pair: &Pair, rng: &mut Rng) -> Result<()> {
        let mut faults = Fault::TRANSIENT;
        rng.shuffle(&mut faults);
        for fault in faults.into_iter().take(FAULTS_FOR_EACH_CONTROLLER) {
            // A standby does nothing that a fault could spoil.
            pair.wait_for_leader()?;
            self.apply_fault(fault, pair, &mut rng.fork()).with_context(|| format!("{fault:?}"))?;
            sleep(Duration::from_millis(rng.u64(..500)));
        }
        if self.seed % 5 == 4 { self.revoke_token(pair) } else { Ok(()) }
    }

    /// Two agents stop, of which one returns. In some seeds the API server fails in between.
    fn fail_agents_and_hub(&self, rng: &mut Rng) -> Result<()> {
        let [.., dying, returning] = CLUSTERS;
        self.agents.stop(dying);
        self.agents.stop(returning);
        sleep(Duration::from_millis(rng.u64(2000..8000)));
        self.agents.resume(returning);
        match self.seed % 5 {
            1 => self.restart_api_server(),
            2 => self.freeze_api_server(),
            3 => self.fill_etcd(),
            _ => Ok(()),
        }
    }

    /// Waits until the hub is as the model says, and nothing is written or handed out for `quiet`.
    fn settle(&self, quiet: Duration) -> Result<()> {
        self.note("calm");
        let check = || Snapshot::read(self.hub)?.check(&self.agents.silent());
        let bound = if self.seed.is_multiple_of(10) { BOUND_WITH_SILENT_WATCHES } else { BOUND };
        within_bound(bound, "the hub settles", || {
            check()?;
            self.pairs.iter().try_for_each(|pair| check_health(pair).context(pair.controller.name))?;
            let (since, claims) = (Instant::now(), self.scheduler.claims());
            sleep(quiet);
            for replica in self.pairs.iter().flat_map(Pair::current).filter(|_| !quiet.is_zero()) {
                let writes = replica.proxy.calls(&Calls::all().writes());
                let late = writes.iter().find(|call| call.at > since && calls::is_fleet_write(call));
                ensure!(late.is_none(), "{} keeps writing: {late:?}", replica.service.name());
            }
            ensure!(self.scheduler.claims() == claims, "placements keep being handed out");
            check().map(Some)
        })
    }

    fn check_invariants(&self, start: u64) -> Result<()> {
        let (deleted_uids, crd_removals) = (&self.churn.deleted.lock(), &self.crd_removals.lock());
        history::check(
            self.hub.history(start)?,
            &OwnChanges { agents: &self.agents, deleted_uids, crd_removals },
            self.counts,
        )?;
        self.pairs.iter().try_for_each(|pair| calls::check(pair, self.counts))?;
        self.counts.checked("claims", self.scheduler.claims());
        self.scheduler.check()
    }

    fn note(&self, what: &str) {
        self.notes.lock().push(format!("{:.3} {what}", Timestamp::now()));
    }
}

/// The alerts must end too: there is a leader, and its watches work.
fn check_health(pair: &Pair) -> Result<()> {
    let leader = pair.leader().context("no replica leads")?;
    for kind in pair.controller.watches {
        let healthy = leader.service.count("hubside_watch_healthy", &[("kind", kind.name)])?;
        ensure!(healthy == 1, "the leader's watch of {} is failing", kind.name);
    }
    Ok(())
}
