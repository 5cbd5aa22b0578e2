//! How each fault is made, and ended.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use hubside_testhub::proxy::{self, Calls, Verb};
use hubside_testhub::{Crds, Kind, Signal, ocm, within};
use serde_json::json;

use super::MixedRun;
use crate::churn::pick;
use crate::controllers::LEASE_DURATION;
use crate::faults::Fault;
use crate::replicas::{Pair, Replica};
use crate::wait::{BOUND, within_bound};

/// How long a fault waits for a call to meet.
const WAIT_FOR_CALL: Duration = Duration::from_secs(3);

impl MixedRun<'_> {
    /// Applies one of [`Fault::TRANSIENT`], and ends it.
    pub(super) fn apply_fault(&self, fault: Fault, pair: &Pair, rng: &mut Rng) -> Result<()> {
        let controller = pair.controller;
        let (kind, moment) = (pick(controller.watches, rng), Duration::from_millis(rng.u64(..1000)));
        let (watched, writes) = (Calls::to(&kind.plural()), Calls::to(&controller.writes.plural()).writes());
        let hold = |calls: Calls, fault, time| {
            pair.inject(&calls, fault);
            sleep(time);
            within(WAIT_FOR_CALL, "it meets a call", || Ok(pair.has_hit())).is_ok()
        };
        self.note(&format!("{fault:?} for {}, with {}", controller.name, kind.name));
        let occurred = match fault {
            Fault::Kill => {
                sleep(moment);
                let victim = pair.leader().filter(|_| rng.u8(..4) > 0);
                victim.unwrap_or_else(|| pair.current().swap_remove(rng.usize(..2))).service.kill();
                true
            }
            Fault::HalfFilledCache => {
                pair.inject(&watched.verb(Verb::List), proxy::Fault::Hang);
                pair.current().iter().for_each(|replica| replica.service.kill());
                sleep(LEASE_DURATION + Duration::from_secs(2));
                pair.has_hit()
            }
            Fault::PausedLeader => self.pause_leader(pair)?,
            Fault::CompactedHistory => {
                hold(watched, proxy::Fault::Stall, moment * 2);
                let expire = |replica: &Arc<Replica>| replica.proxy.expire_watches(&kind.plural());
                pair.current().iter().map(expire).sum::<usize>() > 0
            }
            Fault::Throttling => {
                hold(pick(&[&Calls::all(), &writes], rng).clone(), proxy::Fault::Throttle(1), moment * 2)
            }
            Fault::ServerErrors => refuse_writes(pair, &writes)?,
            Fault::LostReply => hold(writes, proxy::Fault::LoseReply, moment * 2),
            Fault::SlowAnswers => hold(Calls::all(), proxy::Fault::LateReply(moment), moment * 4),
            Fault::CutWatch => hold(Calls::all().times(2), proxy::Fault::CutMidEvent, moment),
            Fault::SilentConnection => hold(Calls::all(), proxy::Fault::Hang, moment * 4),
            Fault::LaggingWatch => {
                pair.inject(&watched, proxy::Fault::Lag(controller.harmful_lag));
                // The one change that a lag must not miss, however thin the churn is.
                if controller.writes == ocm::INSTALLATION {
                    self.churn.move_to_new_placement().ok();
                }
                sleep(controller.harmful_lag);
                pair.has_hit()
            }
            Fault::RemovedCrd => self.remove_crd(pair, kind, rng)?,
            Fault::RevokedPermission => Self::revoke_permission(pair, kind)?,
            Fault::RacingWriter => {
                hold(writes.verb(Verb::Patch).verb(Verb::Update), proxy::Fault::Hang, Duration::ZERO)
                    && self.race(pair)
            }
            _ => false,
        };
        pair.heal();
        if occurred {
            self.counts.occurred(fault);
        }
        Ok(())
    }

    fn pause_leader(&self, pair: &Pair) -> Result<bool> {
        let leader = pair.wait_for_leader()?;
        if leader.pause(self.hub).is_err() {
            return Ok(false);
        }
        let is_successor = |other: &Arc<Replica>| !Arc::ptr_eq(other, &leader) && other.leads();
        let succeeded =
            within_bound(BOUND, "the standby takes over", || Ok(pair.current().iter().any(is_successor)));
        // It fails only for a process that was ending as we paused it.
        let resumed = leader.service.signal(Signal::CONT).is_ok();
        succeeded?;
        let claim = leader.service.http().post("/v1/claims", &json!({}));
        ensure!(!claim.is_ok_and(|reply| reply.status == 200), "a former leader still serves its queue");
        leader.service.wait_for_exit().context("a former leader must exit")?;
        Ok(resumed)
    }

    fn remove_crd(&self, pair: &Pair, kind: Kind, rng: &mut Rng) -> Result<bool> {
        // The kinds that two controllers watch are left to the one that writes them.
        let kind = if [Kind::LEASE, ocm::CLUSTER].contains(&kind) { pair.controller.writes } else { kind };
        let mut definitions = [Crds::Ocm.definitions(), Crds::KubeFleet.definitions()].concat();
        definitions.retain(|definition| definition["spec"]["names"]["kind"] == kind.name);

        let _no_outage = self.outage.read();
        let from = self.hub.revision()?;
        self.hub.remove_crd(kind)?;
        if kind == ocm::INSTALLATION {
            self.crd_removals.lock().push(from..=self.hub.revision()?);
        }
        sleep(Duration::from_millis(rng.u64(..1500)));
        self.hub.install_crds(&definitions)?;
        self.churn.populate(rng);
        Ok(true)
    }

    fn revoke_permission(pair: &Pair, kind: Kind) -> Result<bool> {
        pair.grant(Some(kind))?;
        let alarm = within_bound(BOUND, "a failing watch shows in hubside_watch_healthy", || {
            Ok(pair.current().iter().all(|replica| {
                // A watch is authorized only when it starts.
                replica.proxy.drop_watches(&kind.plural());
                let healthy = replica.service.count("hubside_watch_healthy", &[("kind", kind.name)]);
                healthy.is_ok_and(|healthy| healthy == 0)
            }))
        });
        pair.grant(None).and(alarm).map(|()| true)
    }

    /// Edits the objects of the writes that are being held, and tells whether one then met a conflict.
    fn race(&self, pair: &Pair) -> bool {
        let kind = pair.controller.writes;
        let writes = || {
            let calls = Calls::to(&kind.plural()).writes();
            pair.current().iter().flat_map(|replica| replica.proxy.calls(&calls)).collect::<Vec<_>>()
        };
        let mut held = writes();
        held.retain(|call| call.status.is_none() && call.fault == Some(proxy::Fault::Hang));
        held.retain(|call| self.churn.add_foreign_fields(kind, &call.key).is_ok());
        pair.heal();
        let has_lost =
            |call: &proxy::Call| call.status == Some(409) && held.iter().any(|one| one.at == call.at);
        within(Duration::from_secs(1), "a write loses", || Ok(writes().iter().any(has_lost))).is_ok()
    }

    pub(super) fn restart_api_server(&self) -> Result<()> {
        let _outage = self.outage.write();
        self.note("ApiServerRestart");
        self.hub.restart_api_server()?;
        self.counts.occurred(Fault::ApiServerRestart);
        Ok(())
    }

    pub(super) fn freeze_api_server(&self) -> Result<()> {
        let _outage = self.outage.write();
        self.note("FrozenApiServer");
        self.agents.during_frozen_api_server(self.hub)?;
        self.counts.occurred(Fault::FrozenApiServer);
        Ok(())
    }

    pub(super) fn fill_etcd(&self) -> Result<()> {
        let _outage = self.outage.write();
        self.note("FullEtcd");
        self.agents.during_full_etcd(self.hub)?;
        self.counts.occurred(Fault::FullEtcd);
        Ok(())
    }

    /// The old token stops working at once, and the replicas must take up the new one.
    pub(super) fn revoke_token(&self, pair: &Pair) -> Result<()> {
        self.note(&format!("RevokedToken for {}", pair.controller.name));
        let (old, _) = pair.rotate_token()?;
        pair.inject(&Calls::all().bearing(&old), proxy::Fault::Status(401));
        within_bound(BOUND, "the old token is refused", || Ok(pair.has_hit()))?;
        self.counts.occurred(Fault::RevokedToken);
        Ok(())
    }

    /// The watches that are open now stay open, and never deliver again.
    pub(super) fn silence_watches(&self, pair: &Pair) -> Result<()> {
        self.note(&format!("SilentForGood for {}", pair.controller.name));
        pair.inject(&Calls::all().before(Instant::now()), proxy::Fault::Stall);
        sleep(WAIT_FOR_CALL);
        within_bound(BOUND, "an event is held", || Ok(pair.has_hit()))?;
        self.counts.occurred(Fault::SilentForGood);
        Ok(())
    }

    /// As the kubelet does it: the old token still works. Running processes must take up the new one.
    pub(super) fn rotate_tokens(&self, pairs: &[Pair]) -> Result<()> {
        self.note("RotatedToken");
        let tokens = pairs.iter().map(Pair::rotate_token).collect::<Result<Vec<_>>>()?;
        for (pair, (_, token)) in pairs.iter().zip(tokens) {
            let has_it =
                |replica: &Arc<Replica>| !replica.proxy.calls(&Calls::all().bearing(&token)).is_empty();
            within(Duration::from_mins(2), "both replicas use the new token", || {
                sleep(Duration::from_millis(500));
                Ok(pair.current().iter().all(has_it))
            })?;
            self.counts.occurred(Fault::RotatedToken);
        }
        Ok(())
    }
}

/// Answers writes with 500 until that shows in a metric.
fn refuse_writes(pair: &Pair, writes: &Calls) -> Result<bool> {
    let Some(metric) = pair.controller.writes_metric else {
        pair.inject(writes, proxy::Fault::Status(500));
        within_bound(BOUND, "leader_election_master_status shows no leader", || Ok(pair.leader().is_none()))?;
        return Ok(pair.has_hit());
    };
    let errors = |replica: &Arc<Replica>| {
        (replica.service.id(), replica.service.count(metric, &[("result", "error")]).unwrap_or_default())
    };
    let before: Vec<_> = pair.current().iter().map(errors).collect();
    pair.inject(writes, proxy::Fault::Status(500));
    within_bound(BOUND, &format!("failing writes show in {metric}"), || {
        Ok(pair.current().iter().map(errors).any(|now| now.1 > 0 && !before.contains(&now)))
    })?;
    // Long enough to see whether the retries back off.
    sleep(Duration::from_secs(1));
    Ok(pair.has_hit())
}
