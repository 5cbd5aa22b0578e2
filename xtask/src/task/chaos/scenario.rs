//! What a scenario is, and how several share a hub.

use std::thread;

use anyhow::{Result, ensure};
use fastrand::Rng;
use hubside_testhub::{Hub, Kind, docs, objects::key};
use serde_json::Value;

use self::Sharing::Together;
use super::controllers::Controller;
use super::counts::Counts;
use super::model::KINDS;
use super::wait::joined;
use crate::cargo::Binaries;

pub(super) struct Scenario {
    pub(super) name: &'static str,
    sharing: Sharing,
    /// The flags that it uses and that the first release lacks.
    new_flags: &'static [(Controller, &'static str)],
    run: fn(&Context) -> Result<()>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sharing {
    /// It has the hub to itself.
    Alone,
    /// It keeps to objects, shards and proxies of its own, and runs at the same time as others.
    Together,
}

/// What a scenario is given.
pub(super) struct Context<'a> {
    pub(super) scenario: &'static str,
    pub(super) seed: u64,
    pub(super) hub: &'a Hub,
    pub(super) binaries: &'a Binaries,
    pub(super) counts: &'a Counts,
}

impl Context<'_> {
    pub(super) fn rng(&self) -> Rng {
        Rng::with_seed(self.seed)
    }

    /// Names for clusters that no other scenario has.
    pub(super) fn cluster_names(&self, count: usize) -> Vec<String> {
        (0..count).map(|number| format!("{}-{number}", self.scenario)).collect()
    }
}

impl Scenario {
    pub(super) const fn new(
        name: &'static str,
        sharing: Sharing,
        new_flags: &'static [(Controller, &'static str)],
        run: fn(&Context) -> Result<()>,
    ) -> Self {
        Self { name, sharing, new_flags, run }
    }

    pub(super) fn missing_flag(&self, binaries: &Binaries) -> Result<Option<&'static str>> {
        for (controller, flag) in self.new_flags {
            if !docs::flags(binaries.path(controller.name))?.contains_key(*flag) {
                return Ok(Some(flag));
            }
        }
        Ok(None)
    }
}

/// The scenarios of one group run at the same time.
pub(super) fn groups<'a>(scenarios: &[&'a Scenario]) -> Vec<Vec<&'a Scenario>> {
    let groups = scenarios.chunk_by(|one, next| (one.sharing, next.sharing) == (Together, Together));
    groups.map(<[_]>::to_vec).collect()
}

/// Empties the hub, and runs a group on it. The error has every failure.
pub(super) fn run(
    group: &[&Scenario],
    seed: u64,
    hub: &Hub,
    binaries: &Binaries,
    counts: &Counts,
) -> Result<()> {
    for kind in KINDS {
        hub.list(kind)?.iter().try_for_each(|object| hub.delete(kind, &key(object)))?;
    }
    hub.request("DELETE", &Kind::LEASE.collection("default"), &Value::Null)?;

    let run_one = |scenario: &Scenario| {
        let outcome = (scenario.run)(&Context { scenario: scenario.name, seed, hub, binaries, counts });
        outcome.err().map(|error| format!("in {}: {error:#}", scenario.name))
    };
    let failures: Vec<_> = thread::scope(|scope| {
        let running: Vec<_> = group.iter().map(|scenario| scope.spawn(|| run_one(scenario))).collect();
        running.into_iter().filter_map(joined).collect()
    });
    ensure!(failures.is_empty(), failures.join(&format!("\nseed {seed} FAILED ")));
    Ok(())
}
