//! One add-on's removals: their grace periods, and the limit of `--max-removals` with its hold.
//!
//! Under a limit, a removal that is due needs a permit from [`Removals::review`], and must be in the stored
//! record before it is sent. A leader that dies therefore leaves no removal uncounted.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use crate::{
    api::removal::{Approval, RemovalRecord},
    grace::{Grace, Now},
};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) max_removals: Option<usize>,
    pub(crate) window: Duration,
}

impl Now {
    /// A removal's time in the record. It is a little ahead, so that the delete seldom has to correct it.
    fn recorded(self) -> Timestamp {
        Timestamp::from_second(self.time.as_second() + 2).unwrap_or(self.time)
    }
}

pub(crate) struct Removals {
    addon: SmolStr,
    limits: Limits,
    grace: Arc<Grace>,
    /// By cluster.
    waiting: BTreeMap<SmolStr, Removal>,
    record: RemovalRecord,
}

struct Removal {
    uid: SmolStr,
    /// The start of the grace period.
    since: Instant,
    permit: Permit,
    /// Whether the record has been stored since the permit was given.
    recorded: bool,
    sent: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Permit {
    None,
    UnderLimit,
    Approved,
}

/// What one removal waits for.
#[derive(Debug, PartialEq)]
pub(crate) enum Stage {
    Grace(Duration),
    Review,
    /// The end of a hold, or the write of the record. Either queues the removal again.
    Blocked,
    Ready {
        due: Instant,
    },
}

/// What a review did to the hold.
#[derive(Debug, PartialEq)]
pub(crate) enum HoldChange {
    /// With the approval that would end it.
    Began(Approval),
    Approved(Approval),
    /// The count is within the limit again, or no removal is left.
    Ended,
}

impl Removals {
    pub(crate) fn new(addon: &SmolStr, limits: Limits, grace: Arc<Grace>) -> Self {
        Self {
            addon: addon.clone(),
            limits,
            grace,
            waiting: BTreeMap::new(),
            record: RemovalRecord::default(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.record.is_empty()
    }

    /// Notes the uid of the cluster's installation if that is to be removed. Returns whether this is news.
    pub(crate) fn observe(&mut self, cluster: &SmolStr, uid: Option<&SmolStr>, now: Instant) -> bool {
        if self.waiting.get(cluster).map(|removal| &removal.uid) == uid {
            return false;
        }
        if let Some(mut ended) = self.waiting.remove(cluster) {
            ended.revoke(&mut self.record);
        }
        if let Some(uid) = uid.cloned() {
            let removal = Removal { uid, since: now, permit: Permit::None, recorded: false, sent: false };
            self.waiting.insert(cluster.clone(), removal);
        }
        true
    }

    /// When the grace period ends, at the earliest.
    pub(crate) fn due(&self, cluster: &str) -> Option<Instant> {
        self.grace.earliest_end(&self.addon, self.waiting.get(cluster)?.since)
    }

    pub(crate) fn grace_left(&self, cluster: &str, now: Instant) -> Option<Duration> {
        Some(self.grace.left(&self.addon, self.waiting.get(cluster)?.since, now))
    }

    pub(crate) fn stage(&self, cluster: &str, now: Instant) -> Option<Stage> {
        let (removal, left) = (self.waiting.get(cluster)?, self.grace_left(cluster, now)?);
        Some(if !left.is_zero() {
            Stage::Grace(left)
        } else if removal.recorded || self.limits.max_removals.is_none() {
            Stage::Ready { due: self.due(cluster)? }
        } else if removal.permit == Permit::None && self.record.held_since.is_none() {
            Stage::Review
        } else {
            Stage::Blocked
        })
    }

    /// Notes a delete that is about to be sent. It counts from now on, whatever the answer.
    pub(crate) fn sending(&mut self, cluster: &str, now: Now) {
        let Some(removal) = self.waiting.get_mut(cluster) else { return };
        removal.sent = true;
        if let Some(at) = self.record.removed.get_mut(&removal.id()).filter(|at| **at < now.time) {
            *at = now.recorded();
        }
    }

    /// Takes up what an earlier leader stored. A time from a clock that is ahead counts as now.
    pub(crate) fn restore(&mut self, stored: &RemovalRecord, now: Now) {
        self.record.merge(stored);
        for at in self.record.removed.values_mut() {
            *at = now.recorded().min(*at);
        }
    }

    /// Applies the limit: begins or ends the hold, and gives permits.
    pub(crate) fn review(&mut self, approval: Option<Approval>, now: Now) -> Option<HoldChange> {
        let max = self.limits.max_removals?;
        self.expire(now.time);
        let change = match self.hold() {
            Some(hold) if hold.removals == 0 || self.count() <= max => {
                // The cause may be only half put right, so the removals that remain get a new grace period.
                self.record.held_since = None;
                self.waiting.values_mut().for_each(|removal| removal.since = now.instant);
                self.expire(now.time);
                Some(HoldChange::Ended)
            }
            Some(hold) if approval.is_some_and(|approval| approval.covers(hold)) => {
                self.record.held_since = None;
                self.permit(Permit::Approved, now, |_| true);
                Some(HoldChange::Approved(hold))
            }
            Some(_) => None,
            None => self.permit_or_hold(max, now),
        };
        // One more than the limit is enough to know that it is exceeded.
        self.record.keep_newest(max.saturating_add(1));
        change
    }

    fn permit_or_hold(&mut self, max: usize, now: Now) -> Option<HoldChange> {
        let (grace, addon) = (Arc::clone(&self.grace), self.addon.clone());
        let is_due = |removal: &Removal| grace.left(&addon, removal.since, now.instant).is_zero();
        if !self.waiting.values().any(|removal| removal.permit == Permit::None && is_due(removal)) {
            return None;
        }
        if self.count() <= max {
            self.permit(Permit::UnderLimit, now, is_due);
            return None;
        }
        for removal in self.waiting.values_mut().filter(|removal| removal.permit == Permit::UnderLimit) {
            removal.revoke(&mut self.record);
        }
        self.record.held_since = Timestamp::from_millisecond(now.time.as_millisecond()).ok();
        self.hold().map(HoldChange::Began)
    }

    fn permit(&mut self, permit: Permit, now: Now, chosen: impl Fn(&Removal) -> bool) {
        for removal in
            self.waiting.values_mut().filter(|removal| removal.permit == Permit::None && chosen(removal))
        {
            removal.permit = permit;
            if !self.limits.window.is_zero() {
                self.record.removed.insert(removal.id(), now.recorded());
            }
        }
    }

    /// The recent removals, and those that wait. Those in their grace period count too: decisions are written
    /// one after another, and the first removal to fall due must not slip under the limit.
    fn count(&self) -> usize {
        let uncounted = |removal: &&Removal| {
            removal.permit != Permit::Approved && !self.record.removed.contains_key(&removal.id())
        };
        self.record.removed.len() + self.waiting.values().filter(uncounted).count()
    }

    /// Forgets the removals that have left the window. A hold stops the window, or time alone would end it.
    fn expire(&mut self, now: Timestamp) {
        let (end, window) = (self.record.held_since.map_or(now, |since| since.min(now)), self.limits.window);
        let permitted = self.waiting.values().filter(|removal| removal.permit != Permit::None);
        let unfinished: BTreeSet<_> = permitted.map(Removal::id).collect();
        let is_recent = |at: Timestamp| at.checked_add(window).ok().is_none_or(|expiry| expiry > end);
        self.record.removed.retain(|id, at| !window.is_zero() && (is_recent(*at) || unfinished.contains(id)));
    }

    /// How long until the last removal leaves the window, so that the record can be taken off.
    pub(crate) fn expires_in(&self, now: Timestamp) -> Option<Duration> {
        let newest = self.record.removed.values().max().filter(|_| self.record.held_since.is_none())?;
        newest.checked_add(self.limits.window).ok()?.duration_since(now).try_into().ok()
    }

    pub(crate) fn record(&self) -> &RemovalRecord {
        &self.record
    }

    /// Notes that the record of the last review is stored. Returns the clusters whose removal may now be sent.
    pub(crate) fn stored(&mut self) -> Vec<SmolStr> {
        let clusters = self.unrecorded();
        for removal in self.waiting.values_mut() {
            removal.recorded = removal.permit != Permit::None;
        }
        clusters
    }

    /// The clusters whose removal waits only for the record to be stored.
    pub(crate) fn unrecorded(&self) -> Vec<SmolStr> {
        let unrecorded =
            self.waiting.iter().filter(|(_, removal)| removal.permit != Permit::None && !removal.recorded);
        unrecorded.map(|(cluster, _)| cluster.clone()).collect()
    }

    /// The hold, if there is one, as the approval that would end it.
    pub(crate) fn hold(&self) -> Option<Approval> {
        let since = self.record.held_since?;
        Some(Approval {
            since,
            removals: self.waiting.values().filter(|removal| removal.permit == Permit::None).count(),
        })
    }

    pub(crate) fn is_held(&self, cluster: &str) -> bool {
        self.record.held_since.is_some() && self.waiting.contains_key(cluster) && !self.is_permitted(cluster)
    }

    pub(crate) fn is_permitted(&self, cluster: &str) -> bool {
        self.waiting.get(cluster).is_some_and(|removal| removal.permit != Permit::None)
    }

    pub(crate) fn clusters(&self) -> impl Iterator<Item = &SmolStr> {
        self.waiting.keys()
    }
}

impl Removal {
    /// The first 32 bits of the uid, which keeps the record small.
    fn id(&self) -> SmolStr {
        self.uid.chars().take(8).collect()
    }

    /// Takes the permit back. A removal that was never sent no longer counts.
    fn revoke(&mut self, record: &mut RemovalRecord) {
        if self.permit != Permit::None && !self.sent {
            record.removed.remove(&self.id());
        }
        (self.permit, self.recorded) = (Permit::None, false);
    }
}
