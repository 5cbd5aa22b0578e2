//! The service's own metrics.

use std::sync::LazyLock;

use hubside_core::metrics::{Writes, counter, counters, gauge, gauges, set_count};
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec};

use crate::index::fleet::Fleet;
use crate::install::pending::Ledger;
use crate::install::plan::{Care, State};
use crate::install::step::Action;

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub(crate) struct Metrics {
    installations: IntGaugeVec,
    removals_held: IntGauge,
    pub(crate) writes: Writes,
    confirmations: IntCounterVec,
    pub(crate) evaluations: IntCounter,
}

impl Metrics {
    fn new() -> Self {
        let metrics = Self {
            installations: gauges(
                "hubside_addon_installations",
                "Installations of the add-ons that this instance manages.",
                &["state"],
            ),
            removals_held: gauge("hubside_addon_removals_held", "Removals that --max-removals holds back."),
            writes: Writes::new("hubside_addon_writes_total", &Action::NAMES),
            confirmations: counters(
                "hubside_addon_confirmations_total",
                "Checks with the API server that the cache is current.",
                &["result"],
            ),
            evaluations: counter(
                "hubside_addon_evaluations_total",
                "Times that a change made us plan one add-on on one cluster.",
            ),
        };
        for result in ["current", "stale", "error"] {
            metrics.confirmations.with_label_values(&[result]);
        }
        metrics
    }

    pub(crate) fn confirmed(&self, result: &str) {
        self.confirmations.with_label_values(&[result]).inc();
    }

    /// Sets the gauges.
    pub(crate) fn count(&self, fleet: &Fleet, ledger: &Ledger) {
        let managed = fleet.addons.objects().filter(|addon| Care::of(Some(addon), fleet.lifecycle).writes());
        let mut installed: usize = managed.map(|addon| fleet.installations_of(&addon.key.name).count()).sum();
        for state in [State::Outdated, State::Missing, State::Unwanted, State::Deleting] {
            let count = ledger.states().filter(|found| *found == state).count();
            set_count(&self.installations.with_label_values(&[state.name()]), count);
            if state != State::Missing {
                installed = installed.saturating_sub(count);
            }
        }
        set_count(&self.installations.with_label_values(&[State::Installed.name()]), installed);
        set_count(&self.removals_held, ledger.removals_held());
    }
}
