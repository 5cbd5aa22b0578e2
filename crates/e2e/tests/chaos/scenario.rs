//! Runs a scenario for each seed.

use std::env;
use std::ops::Range;
use std::time::Instant;

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use hubside_e2e::Binaries;
use hubside_testhub::{Crds, Hub, Kind, objects::key};
use serde_json::Value;

use super::counts::Counts;
use super::model::KINDS;

/// What a scenario is given.
pub(super) struct Context<'a> {
    pub(super) scenario: &'static str,
    pub(super) seed: u64,
    pub(super) hub: &'a Hub,
    pub(super) binaries: &'a Binaries,
    pub(super) counts: &'a Counts,
    /// Whether each replica's wall clock keeps jumping once it is ready.
    pub(super) steps_clocks: bool,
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

/// `CHAOS_SEEDS` seeds, counting up from `CHAOS_SEED`. Each is 1 unless set.
pub(super) fn seeds() -> Result<Range<u64>> {
    let number = |name: &'static str| env::var(name).map_or(Ok(1), |text| text.parse::<u64>()).context(name);
    let first = number("CHAOS_SEED")?;
    let seeds = first..first.saturating_add(number("CHAOS_SEEDS")?);
    ensure!(!seeds.is_empty(), "there is no seed to run");
    Ok(seeds)
}

/// Runs every seed, also after one has failed.
pub(super) fn run(scenario: &'static str, play: fn(&Context) -> Result<()>) -> Result<Counts> {
    let (binaries, counts) = (Binaries::under_test(), Counts::default());
    let (mut used_hub, mut failed) = (None, Vec::new());
    for seed in seeds()? {
        let start = Instant::now();
        let hub = used_hub.take().map_or_else(|| Hub::with_crds(&[Crds::Ocm, Crds::KubeFleet]), emptied)?;
        match play(&Context {
            scenario,
            seed,
            hub: &hub,
            binaries: &binaries,
            counts: &counts,
            steps_clocks: false,
        }) {
            Ok(()) => {
                println!("{scenario}: seed {seed} passed in {:.0?}", start.elapsed());
                used_hub = Some(hub);
            }
            // A failure may leave its hub in any state, so that one is not used again.
            Err(error) => {
                println!("{scenario}: seed {seed} FAILED: {error:#}");
                failed.push(seed);
            }
        }
    }
    print!("{counts}");
    let name = scenario.replace('-', "_");
    ensure!(
        failed.is_empty(),
        "seeds {failed:?} failed; repeat one with `cargo xtask chaos --seed N {name}`"
    );
    Ok(counts)
}

fn emptied(hub: Hub) -> Result<Hub> {
    for kind in KINDS {
        hub.list(kind)?.iter().try_for_each(|object| hub.delete(kind, &key(object)))?;
    }
    hub.request("DELETE", &Kind::LEASE.collection("default"), &Value::Null)?;
    Ok(hub)
}
