//! `--max-removals`: the window, the hold and the approval.

use std::{collections::BTreeSet, time::Duration};

use fastrand::Rng;
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use super::GRACE;
use crate::{
    api::removal::{Approval, RemovalRecord},
    grace::{Grace, Now},
    install::removals::{Limits, Removals, Stage},
};

const WINDOW: Duration = Duration::from_mins(10);
const SECOND: Duration = Duration::from_secs(1);

/// One add-on's leader, with what it leaves on the hub. Clusters are numbers.
struct Leader {
    limits: Limits,
    removals: Removals,
    now: Now,
    unwanted: BTreeSet<SmolStr>,
    /// The record, as the annotation's text.
    stored: String,
    approval: Option<Approval>,
    deleted: Vec<Now>,
}

fn removals(limits: Limits) -> Removals {
    Removals::new(&"mesh".into(), limits, Grace::new(GRACE).into())
}

impl Leader {
    fn new(max: usize, window: Duration) -> Self {
        let limits = Limits { max_removals: Some(max), window };
        let (removals, now, stored) = (removals(limits), Now::read(), "{}".into());
        Self { limits, removals, now, unwanted: BTreeSet::new(), stored, approval: None, deleted: Vec::new() }
    }

    fn set(&mut self, clusters: impl IntoIterator<Item = usize>, unwanted: bool) {
        for cluster in clusters.into_iter().map(|number| number.to_smolstr()) {
            self.removals.observe(
                &cluster,
                unwanted.then_some(&format_smolstr!("{cluster}-uid")),
                self.now.instant,
            );
            if unwanted {
                self.unwanted.insert(cluster)
            } else {
                self.unwanted.remove(&cluster)
            };
        }
    }

    fn restart(&mut self) {
        self.removals = removals(self.limits);
        self.set(self.unwanted.clone().iter().map(|cluster| cluster.parse().unwrap()), true);
        self.removals.restore(&serde_json::from_str(&self.stored).unwrap(), self.now);
    }

    /// Lets time pass, reviews, and stores the record.
    fn review_after(&mut self, delay: Duration) {
        self.now = Now { instant: self.now.instant + delay, time: self.now.time + delay };
        self.removals.review(self.approval, self.now);
        self.stored = serde_json::to_string(self.removals.record()).unwrap();
        self.removals.stored();
    }

    /// Also deletes what is ready. Returns how many have been deleted in all.
    fn run_after(&mut self, delay: Duration) -> usize {
        self.review_after(delay);
        for cluster in self.unwanted.clone() {
            if let Some(Stage::Ready { .. }) = self.removals.stage(&cluster, self.now.instant) {
                self.removals.sending(&cluster, self.now);
                self.set([cluster.parse().unwrap()], false);
                self.deleted.push(self.now);
            }
        }
        self.deleted.len()
    }

    fn held(&self) -> Option<usize> {
        self.removals.hold().map(|hold| hold.removals)
    }
}

#[test]
fn clusters_that_drop_out_one_by_one_are_held_whenever_the_leader_changes() {
    for restart_at in 0..60 {
        let mut leader = Leader::new(20, WINDOW);
        for cluster in 0..60 {
            leader.set([cluster], true);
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
fn a_hold_outlasts_the_window_and_ends_when_its_cause_does() {
    let mut leader = Leader::new(3, WINDOW);
    leader.set(0..2, true);
    assert_eq!(leader.run_after(GRACE), 2);
    leader.set(2..4, true);
    leader.run_after(GRACE);
    leader.run_after(10 * WINDOW);
    leader.restart();
    assert_eq!((leader.run_after(GRACE), leader.held()), (2, Some(2)));

    leader.set([3], false);
    assert_eq!((leader.run_after(SECOND), leader.held()), (2, None), "the grace period starts over");
    assert_eq!(leader.run_after(GRACE), 3);
    let expires_in = leader.removals.expires_in(leader.now.time).unwrap();
    leader.run_after(expires_in);
    assert!(leader.removals.is_empty());
    leader.set(4..7, true);
    assert_eq!(leader.run_after(GRACE), 6, "the window has passed");
}

#[test]
fn without_a_window_only_the_waiting_removals_count() {
    let mut leader = Leader::new(2, Duration::ZERO);
    for batch in [0..2, 2..4] {
        leader.set(batch.clone(), true);
        assert_eq!(leader.run_after(GRACE), batch.end);
        assert!(leader.removals.is_empty());
    }
    leader.set([4], true);
    leader.run_after(4 * SECOND);
    leader.set(5..7, true);
    assert_eq!(
        (leader.run_after(SECOND), leader.held()),
        (4, Some(3)),
        "the first does not slip under the limit"
    );
    leader.approval = leader.removals.hold();
    assert_eq!(
        [leader.run_after(SECOND), leader.run_after(GRACE)],
        [5, 7],
        "an approval skips no grace period"
    );
}

#[test]
fn an_approval_is_good_for_its_own_hold_and_count_only() {
    for window in [Duration::ZERO, WINDOW] {
        let mut leader = Leader::new(2, window);
        leader.set(0..3, true);
        leader.run_after(GRACE);
        let for_three = leader.removals.hold().unwrap();
        leader.set([3], true);
        leader.approval = Approval::parse(&for_three.to_string());
        assert_eq!(leader.run_after(GRACE), 0, "the batch has grown");
        leader.approval = Some(Approval { removals: 100, ..for_three });
        leader.restart();
        assert_eq!(leader.run_after(GRACE), 4);

        leader.set(4..7, true);
        for _ in 0..2 {
            assert_eq!(
                [leader.run_after(GRACE), leader.run_after(GRACE)],
                [4, 4],
                "the approval was left lying"
            );
            leader.restart();
        }
    }
}

#[test]
fn a_removal_is_recorded_before_it_is_sent_and_counts_once_and_only_if_it_was() {
    let mut leader = Leader::new(2, WINDOW);
    leader.set(0..2, true);
    leader.now.instant += GRACE;
    assert_eq!(leader.removals.stage("0", leader.now.instant), Some(Stage::Review));
    leader.removals.review(None, leader.now);
    assert_eq!(leader.removals.stage("0", leader.now.instant), Some(Stage::Blocked));
    leader.set(0..2, false);

    leader.set(2..4, true);
    leader.review_after(GRACE);
    leader.restart();
    assert_eq!(leader.run_after(GRACE), 2);
}

#[test]
fn a_record_from_a_clock_that_is_ahead_expires_all_the_same() {
    let mut leader = Leader::new(1, WINDOW);
    leader.stored = r#"{"removed": {"1a2b3c4d": "2999-01-01T00:00:00Z"}, "later": 1}"#.into();
    leader.restart();
    assert_ne!(leader.removals.record(), &RemovalRecord::default());
    leader.run_after(WINDOW + GRACE);
    assert!(leader.removals.is_empty());
}

#[test]
fn no_window_ever_holds_more_removals_than_the_limit() {
    let mut total = 0;
    for seed in 0..50 {
        let (mut rng, mut leader) = (Rng::with_seed(seed), Leader::new(4, 12 * GRACE));
        for step in 0..300 {
            match rng.u8(..10) {
                0..3 => leader.set([step], true),
                3 => leader.set(0..step, false),
                4 => leader.restart(),
                5 => leader.review_after(rng.u32(..8) * SECOND),
                _ => _ = leader.run_after(rng.u32(..8) * SECOND),
            }
        }
        for five in leader.deleted.windows(5) {
            assert!(five[4].instant - five[0].instant >= leader.limits.window, "seed {seed}");
        }
        total += leader.deleted.len();
    }
    assert!(total > 500, "{total}");
}
