//! `--brake-threshold`: when most agents fall silent together, the cause is more likely the hub's than theirs.

use hubside_core::{
    clock::{self, after},
    object::Object,
};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::{history::History, hold::Hold};
use crate::{
    api::{
        cluster::{Availability, Cluster},
        taint::HealthTaint,
    },
    leases::heartbeats::{DURATIONS_TO_RENEW, Heartbeat},
    settings::BrakeStatus,
};

const FLAG: &str = "--brake-threshold";
const FEWEST_SILENT: usize = 2;
/// How long a cluster that was tainted still counts as silent, so that an outage in steps is seen as one.
const RECENT: SignedDuration = SignedDuration::from_hours(1);
/// Agents that are cut off together all count as silent this many lease durations after any of them renewed.
const DURATIONS_TO_NOTICE: i32 = 2 * DURATIONS_TO_RENEW;

/// When the cluster counts as silent, unless its agent renews.
pub(crate) fn silent_from(cluster: &Cluster, heartbeat: Heartbeat) -> Timestamp {
    after(heartbeat.renewed, cluster.lease_durations(DURATIONS_TO_RENEW)).min(heartbeat.expiry(cluster))
}

/// The value of the annotation that releases the brake for one cluster, until its agent renews again.
pub(crate) fn release_value(heartbeat: Option<Heartbeat>) -> String {
    let renew_time = heartbeat.and_then(|heartbeat| heartbeat.renew_time);
    renew_time.map_or_else(|| "none".to_owned(), |time| time.to_string())
}

pub(crate) fn is_released(cluster: &Cluster, heartbeat: Option<Heartbeat>) -> bool {
    cluster.annotations.brake_released.as_deref().is_some_and(|value| value == release_value(heartbeat))
}

/// Whether the cluster has the annotation of a release that is void.
pub(super) fn is_release_spent(cluster: &Cluster, heartbeat: Option<Heartbeat>) -> bool {
    let Some(value) = cluster.annotations.brake_released.as_deref() else { return false };
    // An earlier time than the annotation's means only that our watch is behind the command's read.
    let is_renewed = heartbeat.and_then(|heartbeat| heartbeat.renew_time) > value.parse().ok();
    !is_released(cluster, heartbeat) && (is_renewed || cluster.availability() == Some(Availability::True))
}

/// The clusters without a health taint, and those that lately got `unreachable`. Those that are being deleted,
/// are shut out or were released do not count.
#[derive(Debug, Default)]
pub(crate) struct Count {
    counted: u32,
    /// When each of the silent ones fell silent, earliest first.
    silent: Vec<Timestamp>,
    /// When the first of those without a taint did. `None` if the brake has nothing to hold.
    first_untainted: Option<Timestamp>,
}

impl Count {
    pub(crate) fn of<'a>(
        clusters: impl Iterator<Item = &'a Object<Cluster>>,
        heartbeat_of: impl Fn(&str) -> Option<Heartbeat>,
        is_new: impl Fn(&str, &Cluster) -> bool,
        now: Timestamp,
    ) -> Self {
        let (mut count, mut tainted, mut held_since) = (Self::default(), Vec::new(), now);
        for object in clusters.filter(|object| !object.deleting) {
            let Ok(cluster) = &object.view else { continue };
            let heartbeat = heartbeat_of(&object.key.name).filter(|_| cluster.was_accepted);
            if cluster.is_shut_out || is_released(cluster, heartbeat) {
                continue;
            }
            let silent =
                heartbeat.map(|heartbeat| silent_from(cluster, heartbeat)).filter(|since| *since <= now);
            let changed = cluster.available.and_then(|available| available.changed);
            if cluster.health_taints().next().is_none() {
                count.add(silent);
                count.first_untainted = count.first_untainted.into_iter().chain(silent).min();
                let marked = changed.filter(|_| cluster.availability() == Some(Availability::Unknown));
                held_since =
                    silent.zip(marked).map_or(now, |(silent, marked)| silent.max(marked)).min(held_since);
            } else if let Some(taint) = cluster.health_taint(HealthTaint::Unreachable)
                && !is_new(&object.key.name, cluster)
            {
                // These times are on the hub, so a new leader counts alike. Only OCM's webhook sets the first.
                tainted.extend(taint.time_added.or(changed).map(|at| (clock::latest(at), silent)));
            }
        }
        // The hour stands still while a cluster is held, or time alone would release the brake.
        for (_, silent) in tainted.into_iter().filter(|(at, _)| after(*at, RECENT) > held_since) {
            count.add(silent);
        }
        count.silent.sort_unstable();
        count
    }

    fn add(&mut self, silent: Option<Timestamp>) {
        self.counted += 1;
        self.silent.extend(silent);
    }

    /// Since when more than `percent` of them have been silent.
    fn exceeded_since(&self, percent: f64) -> Option<Timestamp> {
        let mut numbered = (1_u32..).zip(&self.silent).skip(FEWEST_SILENT - 1);
        let (_, since) =
            numbered.find(|(silent, _)| f64::from(*silent) * 100.0 > percent * f64::from(self.counted))?;
        Some(self.first_untainted?.max(*since))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Brake {
    pub(crate) engaged_since: Option<Timestamp>,
    let_go: Option<Timestamp>,
    /// When the controller first counted. The brake may have been engaged just before.
    started: Option<Timestamp>,
}

impl Brake {
    /// For a command, which knows nothing of the past.
    pub(crate) fn estimate(count: &Count, percent: f64) -> Self {
        Self { engaged_since: count.exceeded_since(percent), ..Self::default() }
    }

    /// For a command, from what the leader has published.
    pub(crate) fn from_status(status: BrakeStatus) -> Self {
        Self { engaged_since: status.since, ..Self::default() }
    }

    pub(super) fn status(self, count: &Count) -> BrakeStatus {
        let since = self.engaged_since;
        BrakeStatus { engaged: since.is_some(), since, silent: count.silent.len(), counted: count.counted }
    }

    pub(super) fn next(self, count: &Count, percent: f64, now: Timestamp) -> Self {
        let engaged_since = count.exceeded_since(percent);
        let lets_go = self.engaged_since.is_some() && engaged_since.is_none();
        Self {
            engaged_since,
            let_go: lets_go.then_some(now).or(self.let_go),
            started: self.started.or(Some(now)),
        }
    }

    /// What keeps the `unreachable` taint off this cluster now.
    pub(super) fn hold(
        self,
        cluster: &Cluster,
        history: History,
        heartbeat: Option<Heartbeat>,
        now: Timestamp,
    ) -> Option<Hold> {
        let was_available = !history.is_new
            && (history.reported_true || history.found_unknown || cluster.health_taints().next().is_none());
        if !was_available || cluster.is_shut_out || is_released(cluster, heartbeat) {
            return None;
        }
        if let since @ Some(_) = self.engaged_since {
            return Some(Hold {
                flag: FLAG,
                does: "holds the taint while too many clusters are silent",
                since,
                until: None,
            });
        }
        let wait = |does, since: Option<Timestamp>, durations| {
            let until = after(since?, cluster.lease_durations(durations));
            (now < until).then_some(Hold { flag: FLAG, does, since, until: Some(until) })
        };
        let disengaged = self.let_go.or(self.started.filter(|_| history.found_unknown));
        // A slow clock makes a Lease expire early, perhaps before the other clusters count as silent.
        let expired =
            heartbeat.filter(|heartbeat| (heartbeat.renewed..=now).contains(&heartbeat.expiry(cluster)));
        wait("gives the agent time to return", disengaged, DURATIONS_TO_RENEW).or_else(|| {
            wait(
                "waits for other clusters to fall silent",
                expired.map(|last| last.renewed),
                DURATIONS_TO_NOTICE,
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::cluster::tests::{at, sample},
        leases::heartbeats::tests::lease,
    };

    fn cluster(available: &str) -> Object<Cluster> {
        sample(Some(available), &json!({"leaseDurationSeconds": 10}))
    }

    /// The last renewal was at 100 by our clock, and the agent's clock is `ahead`.
    fn heartbeat(ahead: i64) -> Heartbeat {
        let before = Heartbeat::of(&lease(1, Some(90 + ahead)), None, at(90));
        Heartbeat::of(&lease(2, Some(100 + ahead)), Some(before), at(100))
    }

    fn count(silent: i64, counted: u32) -> Count {
        Count { counted, silent: (1..=silent).map(at).collect(), first_untainted: Some(at(1)) }
    }

    #[test]
    fn it_takes_more_than_the_share_and_at_least_two() {
        for (silent, untainted, want) in
            [(11, 20, None), (15, 20, Some(12)), (1, 1, None), (1, 2, None), (2, 2, Some(2))]
        {
            assert_eq!(
                count(silent, untainted).exceeded_since(55.0),
                want.map(at),
                "{silent} of {untainted}"
            );
        }
    }

    #[test]
    fn silence_is_two_durations_by_our_clock_among_the_clusters_that_can_still_be_saved() {
        let taints = json!({"taints": [{"key": HealthTaint::Unavailable.key(), "effect": "NoSelect"}]});
        for ahead in [0, -25, 3600] {
            let mut released = cluster("Unknown");
            released.view.as_mut().unwrap().annotations.brake_released =
                Some(release_value(Some(heartbeat(ahead))).into());
            let deleting = Object { deleting: true, ..cluster("True") };
            let shut_out = sample(Some("Unknown"), &json!({"hubAcceptsClient": false}));
            let fleet = [
                cluster("True"),
                cluster("False"),
                sample(Some("False"), &taints),
                deleting,
                released,
                shut_out,
            ];
            let counts = [119, 120].map(|now| {
                let count = Count::of(fleet.iter(), |_| Some(heartbeat(ahead)), |_, _| false, at(now));
                (count.silent.len(), count.counted)
            });
            assert_eq!(counts, [(0, 2), (2, 2)], "{ahead}");
            assert!(!is_released(fleet[4].view.as_ref().unwrap(), Some(heartbeat(ahead + 1))));
        }
    }

    #[test]
    fn clusters_tainted_in_the_hour_before_a_hold_count_for_as_long_as_it_lasts() {
        let taint =
            json!({"key": HealthTaint::Unreachable.key(), "effect": "NoSelect", "timeAdded": at(200)});
        let is_engaged = |marked: Option<i64>, is_new, now| {
            let mut fleet = vec![sample(Some("Unknown"), &json!({"taints": [taint]}))];
            fleet.extend(marked.map(|marked| {
                let mut second = cluster("Unknown");
                second.view.as_mut().unwrap().available.as_mut().unwrap().changed = Some(at(marked));
                second
            }));
            let count = Count::of(fleet.iter(), |_| Some(heartbeat(0)), |_, _| is_new, at(now));
            count.exceeded_since(55.0).is_some()
        };
        assert!(is_engaged(Some(3799), false, 3799), "a second step");
        assert!(is_engaged(Some(3799), false, 90_000), "time alone does not release it");
        assert!(!is_engaged(Some(3800), false, 3800), "the first step was too long ago");
        assert!(!is_engaged(Some(300), true, 300), "the first was never Available");
        assert!(!is_engaged(None, false, 300), "there is nothing to hold");
    }

    #[test]
    fn a_taint_waits_after_the_brake_lets_go_after_a_start_and_for_a_slow_clock() {
        let [available, unknown] = ["True", "Unknown"].map(|status| cluster(status).view.unwrap());
        let watched = History::first_seen(&available, at(0)).next(&unknown, at(150));
        let found = History::first_seen(&unknown, at(200));
        let calm = |now| Brake::default().next(&count(0, 9), 55.0, at(now));
        let let_go = calm(0).next(&count(9, 9), 55.0, at(120)).next(&count(1, 9), 55.0, at(200));
        let cases = [
            ("it dies alone", calm(0), watched, 0, 150, None),
            ("just let go", let_go, watched, 0, 219, Some(220)),
            ("let go long enough", let_go, watched, 0, 220, None),
            ("Unknown before our start", calm(200), found, 3600, 200, Some(220)),
            ("marked after our start", calm(200), watched, 0, 200, None),
            ("a slow clock", calm(0), watched, -30, 120, Some(140)),
            ("a clock so slow that it always expires", calm(0), watched, -60, 100, None),
        ];
        for (name, brake, history, ahead, now, want) in cases {
            let hold = brake.hold(&unknown, history, Some(heartbeat(ahead)), at(now));
            assert_eq!(hold.map(|hold| hold.until.unwrap()), want.map(at), "{name}");
        }
    }
}
