//! The holds: the limit and its window, the other causes, and the approval.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use fastrand::Rng;
use hubside_core::object::Key;
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use super::GRACE;
use crate::{
    api::removal::{Approval, Hold, Reason, RemovalRecord, Stored},
    grace::Grace,
    install::{
        holds::Situation,
        plan::{Guard, RemovalKind},
        removals::{Awaits, Limits, Removals},
    },
};

const WINDOW: Duration = Duration::from_mins(10);
const SECOND: Duration = Duration::from_secs(1);
const PLAIN: Option<RemovalKind> = Some(RemovalKind::Plain);
const CUSTOM: Option<RemovalKind> = Some(RemovalKind::Guarded(Guard::OwnConfigs));

/// One add-on's leader, with what it leaves on the hub. Clusters are numbers.
struct Leader {
    limits: Limits,
    grace: Duration,
    removals: Removals,
    now: Instant,
    situation: Situation,
    unwanted: BTreeMap<SmolStr, RemovalKind>,
    stored: Stored,
    deleted: Vec<Instant>,
}

impl Leader {
    fn new(max: &str, installations: usize, grace: Duration) -> Self {
        let limits = Limits { max_removals: max.parse().unwrap(), window: WINDOW };
        Self {
            limits,
            grace,
            removals: Removals::new(&"mesh".into(), limits, Grace::new(grace).into()),
            now: Instant::now(),
            situation: Situation { installations, any_stays: true, ..Situation::default() },
            unwanted: BTreeMap::new(),
            stored: Stored::default(),
            deleted: Vec::new(),
        }
    }

    fn set(&mut self, clusters: impl IntoIterator<Item = usize>, kind: Option<RemovalKind>) {
        for cluster in clusters.into_iter().map(|number| number.to_smolstr()) {
            self.removals.observe(&cluster, Some(&format_smolstr!("{cluster}-uid")).zip(kind), self.now);
            match kind {
                Some(kind) => self.unwanted.insert(cluster, kind),
                None => self.unwanted.remove(&cluster),
            };
        }
    }

    fn restart(&mut self) {
        self.removals = Removals::new(&"mesh".into(), self.limits, Grace::new(self.grace).into());
        for (cluster, kind) in self.unwanted.clone() {
            self.set([cluster.parse().unwrap()], Some(kind));
        }
        let record = serde_json::from_str(self.stored.record.as_deref().unwrap_or("{}")).unwrap();
        let hold = self.stored.hold.as_deref().map(|text| serde_json::from_str::<Hold>(text).unwrap());
        self.removals.restore(&record, hold.map(|hold| hold.since), self.now);
    }

    /// Lets time pass, reviews, and stores the annotations.
    fn review_after(&mut self, delay: Duration) {
        self.now += delay;
        self.removals.review(&self.situation, self.now);
        self.stored = Stored::of(self.removals.hold(), self.removals.record());
        self.removals.stored();
    }

    /// Also deletes what is ready. Returns how many have been deleted in all.
    fn run_after(&mut self, delay: Duration) -> usize {
        self.review_after(delay);
        for cluster in self.unwanted.clone().into_keys() {
            if let Some(Awaits::Confirmation(_)) = self.removals.awaits(&cluster, self.now) {
                self.removals.sending(&cluster, self.now);
                self.set([cluster.parse().unwrap()], None);
                self.situation.installations -= 1;
                self.deleted.push(self.now);
            }
        }
        self.deleted.len()
    }

    fn held(&self) -> Option<usize> {
        self.removals.hold().map(|hold| hold.removals)
    }

    fn reasons(&self) -> Vec<Reason> {
        self.removals.hold().into_iter().flat_map(Hold::reasons).collect()
    }

    fn approve(&mut self) {
        self.situation.approval = self.removals.hold().map(|hold| hold.approval);
    }
}

#[test]
fn clusters_that_drop_out_one_by_one_are_held_whenever_the_leader_changes() {
    for restart_at in 0..60 {
        let mut leader = Leader::new("20%", 100, GRACE);
        for cluster in 0..60 {
            leader.set([cluster], PLAIN);
            leader.run_after(SECOND);
            if cluster == restart_at {
                leader.restart();
            }
        }
        let deleted = leader.run_after(GRACE);
        assert!(
            deleted <= 20 && leader.held() == Some(60 - deleted),
            "{deleted}, with a restart at {restart_at}"
        );
    }
}

#[test]
fn a_share_is_of_the_installations_before_the_recent_removals() {
    let mut leader = Leader::new("20%", 10, GRACE);
    let deleted = [0, 1, 2].map(|cluster| {
        leader.set([cluster], PLAIN);
        leader.run_after(GRACE)
    });
    assert_eq!(deleted, [1, 2, 2]);
    assert_eq!(
        leader.removals.hold().unwrap().causes[0].message,
        "1 now and 2 in the last 10m0s is over the limit of 2"
    );
}

#[test]
fn a_hold_outlasts_the_window_and_ends_when_its_cause_does() {
    let mut leader = Leader::new("3", 99, GRACE);
    leader.set(0..2, PLAIN);
    assert_eq!(leader.run_after(GRACE), 2);
    leader.set(2..4, PLAIN);
    leader.run_after(GRACE);
    leader.run_after(10 * WINDOW);
    leader.restart();
    assert_eq!((leader.run_after(GRACE), leader.held()), (2, Some(2)));

    leader.set([3], None);
    assert_eq!((leader.run_after(SECOND), leader.held()), (2, None), "the grace period starts over");
    assert_eq!(leader.run_after(GRACE), 3);
    leader.run_after(leader.removals.next_review(leader.now).unwrap());
    assert!(leader.removals.is_empty());
    leader.set(4..7, PLAIN);
    assert_eq!(leader.run_after(GRACE), 6, "the window has passed");
}

#[test]
fn a_hold_shows_early_and_its_approval_ends_the_grace_period_and_clears_the_count() {
    let grace = Duration::from_mins(5);
    let mut leader = Leader::new("1", 99, grace);
    leader.set([0], PLAIN);
    assert_eq!(leader.run_after(grace), 1);
    leader.set(1..4, PLAIN);
    assert_eq!(
        (leader.run_after(SECOND), leader.held()),
        (1, None),
        "it may only be moving between decisions"
    );
    leader.run_after(leader.removals.next_review(leader.now).unwrap());
    assert_eq!(leader.reasons(), [Reason::OverLimit]);
    leader.approve();
    assert_eq!((leader.run_after(SECOND), &leader.stored), (4, &Stored::default()));

    leader.set([4], PLAIN);
    assert_eq!(leader.run_after(grace), 5, "nothing counts against the next");
    leader.run_after(Duration::from_mins(9));
    leader.set([5], PLAIN);
    leader.run_after(GRACE);
    assert_eq!(leader.run_after(grace), 6, "the last one left the window before this one was due");
}

#[test]
fn the_last_cluster_and_an_unsettled_placement_hold_all_unless_holds_are_off() {
    type Edit = fn(&mut Situation);
    let cases: [(Edit, _); 3] = [
        (|situation| situation.any_stays = false, Reason::NoClusterLeft),
        (|situation| situation.missing = vec![Key::parse("ns/p")], Reason::PlacementMissing),
        (|situation| situation.undecided = vec![Key::parse("ns/p")], Reason::PlacementUndecided),
    ];
    for (edit, reason) in cases {
        for (max, want) in [("50", (0, vec![reason, Reason::OwnSettings])), ("none", (2, vec![]))] {
            let mut leader = Leader::new(max, 99, GRACE);
            edit(&mut leader.situation);
            leader.set([0], PLAIN);
            leader.set([1], CUSTOM);
            assert_eq!((leader.run_after(GRACE), leader.reasons()), want, "{max}");
        }
    }
}

#[test]
fn own_settings_hold_only_their_installation_and_do_not_stop_the_window() {
    let mut leader = Leader::new("1", 99, GRACE);
    leader.set(0..3, CUSTOM);
    for cluster in [3, 4] {
        leader.set([cluster], PLAIN);
        assert_eq!((leader.run_after(GRACE), leader.held()), (cluster - 2, Some(3)));
        leader.run_after(2 * WINDOW);
    }
    leader.approve();
    leader.restart();
    assert_eq!(leader.run_after(SECOND), 5);
}

#[test]
fn a_cluster_that_is_being_deleted_is_neither_held_nor_counted() {
    let mut leader = Leader::new("1", 99, GRACE);
    leader.set(0..3, CUSTOM);
    leader.set(3..5, PLAIN);
    leader.run_after(GRACE);
    leader.set(0..4, Some(RemovalKind::Detach));
    assert_eq!((leader.run_after(SECOND), leader.held()), (4, None));
    assert_eq!(leader.run_after(GRACE), 5);
}

#[test]
fn an_approval_is_good_for_its_own_hold_and_count_only() {
    let mut leader = Leader::new("2", 99, GRACE);
    leader.set(0..3, PLAIN);
    leader.run_after(GRACE);
    leader.approve();
    leader.set([3], PLAIN);
    assert_eq!(leader.run_after(GRACE), 0, "the hold has grown");
    leader.situation.approval = leader.situation.approval.map(|given| Approval { removals: 100, ..given });
    leader.restart();
    assert_eq!(leader.run_after(GRACE), 4);

    leader.set(4..7, PLAIN);
    for _ in 0..2 {
        assert_eq!([leader.run_after(GRACE), leader.run_after(GRACE)], [4, 4], "the approval was left lying");
        leader.restart();
    }
}

#[test]
fn a_removal_is_recorded_before_it_is_sent_and_counts_once_and_only_if_it_was() {
    let mut leader = Leader::new("2", 99, GRACE);
    leader.set(0..2, PLAIN);
    leader.now += GRACE;
    assert_eq!(leader.removals.awaits("0", leader.now), Some(Awaits::Review));
    leader.removals.review(&leader.situation, leader.now);
    assert_eq!(leader.removals.awaits("0", leader.now), Some(Awaits::Release));
    leader.set(0..2, None);

    leader.set(2..4, PLAIN);
    leader.review_after(GRACE);
    leader.restart();
    assert_eq!(leader.run_after(GRACE), 2);
}

#[test]
fn a_record_from_a_clock_that_is_ahead_expires_all_the_same() {
    let mut leader = Leader::new("1", 99, GRACE);
    leader.stored.record = Some(r#"{"removed": {"1a2b3c4d": "2999-01-01T00:00:00Z"}, "later": 1}"#.into());
    leader.restart();
    assert_ne!(leader.removals.record(), &RemovalRecord::default());
    leader.run_after(WINDOW + GRACE);
    assert!(leader.removals.is_empty());
}

#[test]
fn no_window_ever_holds_more_removals_than_the_limit() {
    let mut total = 0;
    for seed in 0..50 {
        let (mut rng, mut leader) = (Rng::with_seed(seed), Leader::new("4", 999, 10 * GRACE));
        for step in 0..300 {
            match rng.u8(..10) {
                0..3 => leader.set([step], PLAIN),
                3 => leader.set(0..step, None),
                4 => leader.restart(),
                5 => leader.review_after(rng.u32(..80) * SECOND),
                _ => _ = leader.run_after(rng.u32(..80) * SECOND),
            }
        }
        for five in leader.deleted.windows(5) {
            assert!(five[4] - five[0] >= WINDOW, "seed {seed}");
        }
        total += leader.deleted.len();
    }
    assert!(total > 500, "{total}");
}
