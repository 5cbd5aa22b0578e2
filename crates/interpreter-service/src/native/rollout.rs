//! The counts that the hub shows for a workload, such that a waiter ends there when it would in every member.
//!
//! Waiters compare the counts with the hub's `spec.replicas`. Sums suit them when the members' shares add up
//! to that, and nothing hides in the sum. Otherwise the hub shows the member that is furthest behind.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
}

/// How far waiters get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Waiting,
    /// `kubectl rollout status` ends.
    RolledOut,
    /// So do Helm and Flux, which also wait for surplus pods to go.
    Settled,
}

/// A workload's state, on the hub or in one member.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub(super) desired: i64,
    pub(super) replicas: i64,
    pub(super) updated: i64,
    pub(super) ready: i64,
    pub(super) available: i64,
    /// A `StatefulSet`'s pods at its current revision.
    pub(super) current: i64,
    pub(super) unavailable: i64,
    pub(super) partition: Option<i64>,
    pub(super) has_two_revisions: bool,
}

impl Counts {
    fn progress(&self, kind: Kind) -> Progress {
        let Self { desired, replicas, updated, ready, available, current, .. } = *self;
        let (is_rolled_out, is_settled) = match (kind, self.partition) {
            (Kind::Deployment, _) => (updated >= desired.max(replicas) && available >= updated, true),
            (Kind::ReplicaSet, _) => (available >= desired, updated >= desired),
            (Kind::DaemonSet, _) => (updated.min(available) >= desired, true),
            (Kind::StatefulSet, Some(partition)) => {
                (ready >= desired && updated >= desired - partition, true)
            }
            (Kind::StatefulSet, None) => (ready >= desired && !self.has_two_revisions, current >= desired),
        };
        match (is_rolled_out, is_settled && replicas == desired && ready >= desired) {
            (false, _) => Progress::Waiting,
            (true, false) => Progress::RolledOut,
            (true, true) => Progress::Settled,
        }
    }

    /// This member's counts, as far from the hub's spec as they are from its own.
    fn measured_against(&self, hub: &Self) -> Self {
        let shift = |count: i64| (count + hub.desired - self.desired).max(0);
        let held_back = self.partition.unwrap_or(0) - hub.partition.unwrap_or(0);
        let replicas = shift(self.replicas);
        Self {
            replicas,
            updated: shift(self.updated + held_back).min(replicas),
            ready: shift(self.ready),
            available: shift(self.available),
            current: shift(self.current),
            unavailable: self.unavailable,
            ..*hub
        }
    }
}

/// What one member reported.
pub(super) struct Report {
    /// `None` if it has reported nothing, or refused the last update.
    pub(super) counts: Option<Counts>,
    /// Whether it has observed the template's latest generation.
    pub(super) is_current: bool,
}

/// The sums, or else the counts of the member that is furthest behind.
pub(super) fn representative(kind: Kind, sums: Counts, members: &[Report]) -> Counts {
    let reported = || members.iter().filter_map(|member| member.counts.as_ref());
    let lag = |counts: &&Counts| {
        (counts.progress(kind), counts.available - counts.desired, counts.updated - counts.desired)
    };
    let Some(last) = reported().min_by_key(lag).filter(|_| sums.desired > 0) else { return sums };
    let shares: i64 = reported().map(|counts| counts.desired).sum();
    // Shares that fall short may be replicas that Karmada could not place, so then the hub waits.
    if shares > sums.desired || (shares == sums.desired && sums.progress(kind) != last.progress(kind)) {
        last.measured_against(&sums)
    } else {
        sums
    }
}

/// Whether a waiter would end on `shown`, although it would not in some member.
pub(super) fn is_premature(kind: Kind, shown: &Counts, members: &[Report]) -> bool {
    let is_waiting = |member: &Report| {
        !member.is_current || member.counts.is_none_or(|counts| counts.progress(kind) == Progress::Waiting)
    };
    // A DaemonSet that is not placed yet wants no pods, and so looks finished.
    let is_unplaced = kind == Kind::DaemonSet && members.is_empty();
    shown.progress(kind) != Progress::Waiting && (is_unplaced || members.iter().any(is_waiting))
}
