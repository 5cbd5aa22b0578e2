//! One add-on's removals: their grace periods, their permits and their hold.
//!
//! Unless holds are off, a removal that is due needs a permit from [`Removals::review`], and must be in the stored
//! record before it is sent. A leader that dies therefore leaves no removal uncounted.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use hubside_core::clock;
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use crate::{
    api::removal::{Cause, Hold, Reason, RemovalRecord},
    grace::Grace,
    install::{
        holds::{self, Situation, Tally},
        plan::RemovalKind,
    },
    settings::MaxRemovals,
};

/// A hold begins long before the grace period ends, so that a mistake shows at once. It waits this long, because
/// a cluster that moves between two decisions is in none for a moment.
const HOLD_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) max_removals: MaxRemovals,
    pub(crate) window: Duration,
}

pub(crate) struct Removals {
    addon: SmolStr,
    limits: Limits,
    grace: Arc<Grace>,
    /// By cluster.
    waiting: BTreeMap<SmolStr, Removal>,
    record: RemovalRecord,
    hold: Option<Hold>,
    /// The start of a hold that an earlier leader stored, which its approval names.
    inherited: Option<Timestamp>,
}

struct Removal {
    uid: SmolStr,
    kind: RemovalKind,
    /// The start of the grace period, or the time of the approval.
    since: Instant,
    permit: Permit,
    /// Whether the record has been stored since the permit was given.
    recorded: bool,
    sent: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Permit {
    None,
    Held,
    UnderLimit,
    Approved,
}

/// What one removal waits for.
#[derive(Debug, PartialEq)]
pub(crate) enum Awaits {
    Grace(Duration),
    Review,
    /// The end of a hold, or the write of the record. Either queues the removal again.
    Release,
    /// Only a confirmation that began at this time or later.
    Confirmation(Instant),
}

#[derive(Default)]
pub(crate) struct Review {
    pub(crate) change: Option<HoldChange>,
    /// The clusters that have left the hold without an approval.
    pub(crate) released: Vec<SmolStr>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum HoldChange {
    /// Or it has another cause now.
    Began(Hold),
    Approved(usize),
    Ended,
}

impl Removals {
    pub(crate) fn new(addon: &SmolStr, limits: Limits, grace: Arc<Grace>) -> Self {
        let (waiting, record) = (BTreeMap::new(), RemovalRecord::default());
        Self { addon: addon.clone(), limits, grace, waiting, record, hold: None, inherited: None }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.record.is_empty() && self.held_since().is_none()
    }

    /// Notes the uid of the cluster's installation if that is to be removed. Returns whether this is news.
    pub(crate) fn observe(
        &mut self,
        cluster: &SmolStr,
        found: Option<(&SmolStr, RemovalKind)>,
        now: Instant,
    ) -> bool {
        if self.waiting.get(cluster).map(|removal| (&removal.uid, removal.kind)) == found {
            return false;
        }
        let mut earlier = self.waiting.remove(cluster);
        if let Some(earlier) = &mut earlier {
            earlier.revoke(&mut self.record);
        }
        if let Some((uid, kind)) = found {
            let since = earlier.filter(|earlier| earlier.uid == *uid).map_or(now, |earlier| earlier.since);
            let removal =
                Removal { uid: uid.clone(), kind, since, permit: Permit::None, recorded: false, sent: false };
            self.waiting.insert(cluster.clone(), removal);
        }
        true
    }

    /// When the grace period ends, at the earliest. An approval ends it, and a cluster's deletion is final.
    pub(crate) fn due(&self, cluster: &str) -> Option<Instant> {
        let removal = self.waiting.get(cluster)?;
        if removal.skips_grace() {
            Some(removal.since)
        } else {
            self.grace.earliest_end(&self.addon, removal.since)
        }
    }

    pub(crate) fn awaits(&self, cluster: &str, now: Instant) -> Option<Awaits> {
        let removal = self.waiting.get(cluster)?;
        if removal.permit == Permit::Held {
            return Some(Awaits::Release);
        }
        let left = if removal.skips_grace() {
            Duration::ZERO
        } else {
            self.grace.left(&self.addon, removal.since, now)
        };
        let needs_permit =
            self.limits.max_removals != MaxRemovals::None && removal.kind != RemovalKind::Detach;
        Some(match removal.permit {
            _ if !left.is_zero() => Awaits::Grace(left),
            _ if removal.recorded || !needs_permit => Awaits::Confirmation(self.due(cluster)?),
            Permit::None => Awaits::Review,
            _ => Awaits::Release,
        })
    }

    /// Notes a delete that is about to be sent. It counts from now on, whatever the answer.
    pub(crate) fn sending(&mut self, cluster: &str, now: Instant) {
        let Some(removal) = self.waiting.get_mut(cluster) else { return };
        removal.sent = true;
        if let Some(at) = self.record.removed.get_mut(&removal.id()).filter(|at| **at < clock::at(now)) {
            *at = recorded(now);
        }
    }

    /// Takes up what an earlier leader stored. A time from a clock that is ahead counts as now.
    pub(crate) fn restore(&mut self, stored: &RemovalRecord, held_since: Option<Timestamp>, now: Instant) {
        // These permits were given without knowing of its removals.
        let uninformed = self
            .waiting
            .values_mut()
            .filter(|removal| removal.permit == Permit::UnderLimit && !removal.recorded);
        uninformed.for_each(|removal| removal.revoke(&mut self.record));
        self.record.merge(stored);
        for at in self.record.removed.values_mut() {
            *at = recorded(now).min(*at);
        }
        self.inherited = held_since.or(self.inherited).or(stored.held_since);
    }

    /// Takes up a record from an installation. Its hold lasts until it is approved or shrinks.
    pub(crate) fn migrate(&mut self, stored: &RemovalRecord, now: Instant) {
        self.restore(stored, None, now);
        if stored.held_since.is_some() {
            let counted: BTreeSet<_> = self.counted().chain(self.record.removed.keys().cloned()).collect();
            self.record.limit = counted.len().checked_sub(1);
        }
    }

    /// Begins, changes or ends the hold, and gives permits.
    pub(crate) fn review(&mut self, situation: &Situation, now: Instant) -> Review {
        self.expire(clock::at(now));
        let (since, before) = (self.held_since(), self.hold.take());
        self.inherited = None;
        let causes = self.causes(situation, since.is_some(), now);
        let is_over_limit = causes.iter().any(|cause| cause.reason == Reason::OverLimit);
        let started = Timestamp::from_millisecond(clock::at(now).as_millisecond()).unwrap_or_default();
        self.record.held_since = is_over_limit.then(|| self.record.held_since.unwrap_or(started));
        self.record.limit = self.record.limit.filter(|_| is_over_limit);
        let holds_all = causes.iter().any(|cause| cause.reason.holds_all());
        let released = self.set_held(holds_all, !causes.is_empty(), now);

        let count = self.waiting.values().filter(|removal| removal.permit == Permit::Held).count();
        let hold = (count > 0)
            .then(|| Hold::new(since.unwrap_or(started), count, situation.lifecycle.clone(), causes));
        let change = match hold {
            Some(hold) if situation.approval.is_some_and(|approval| approval.covers(hold.approval)) => {
                self.approve(holds_all, now);
                Some(HoldChange::Approved(count))
            }
            Some(hold) => {
                let is_news = before.is_none_or(|before| !before.reasons().eq(hold.reasons()));
                Some(HoldChange::Began(self.hold.insert(hold).clone())).filter(|_| is_news)
            }
            None => since.map(|_| HoldChange::Ended),
        };
        self.permit_due(now);
        Review { change, released }
    }

    fn causes(&self, situation: &Situation, is_holding: bool, now: Instant) -> Vec<Cause> {
        let unpermitted = |removal: &&Removal| removal.is_open() && removal.permit != Permit::UnderLimit;
        let first = self.waiting.values().filter(unpermitted).map(|removal| removal.since).min();
        let Some(first) = first.filter(|first| is_holding || *first + self.hold_after() <= now) else {
            return Vec::new();
        };

        // Those in their grace period count too: decisions are written one after another, and the first removal to
        // fall due must not slip under the limit. Those that will have left the window by then do not.
        let waiting: BTreeSet<_> = self.counted().collect();
        let due = self.grace.earliest_end(&self.addon, first).map_or(Timestamp::MAX, clock::at);
        let gone = || self.record.removed.iter().filter(|(id, _)| !waiting.contains(*id));
        let recent =
            gone().filter(|(_, at)| self.record.held_since.is_some() || self.is_recent(**at, due)).count();
        // A share is of the fleet before the recent removals, or each would lower the limit for the next.
        let Some(limit) = self.limits.max_removals.of(situation.installations + gone().count()) else {
            return Vec::new();
        };
        let limit = limit.min(self.record.limit.unwrap_or(limit));
        let mut causes =
            situation.causes(&Tally { waiting: waiting.len(), recent, limit, window: self.limits.window });

        let guarded = self.waiting.iter().filter_map(|(cluster, removal)| match removal.kind {
            RemovalKind::Guarded(guard) if removal.is_open() => Some((cluster, guard)),
            _ => None,
        });
        causes.extend(holds::causes_of(&guarded.collect::<Vec<_>>()));
        causes
    }

    /// The waiting removals that count against the limit.
    fn counted(&self) -> impl Iterator<Item = SmolStr> {
        let plain =
            self.waiting.values().filter(|removal| removal.is_open() && removal.kind == RemovalKind::Plain);
        plain.map(Removal::id)
    }

    /// Returns the clusters that are no longer held.
    fn set_held(&mut self, plain: bool, guarded: bool, now: Instant) -> Vec<SmolStr> {
        let mut released = Vec::new();
        for (cluster, removal) in self.waiting.iter_mut().filter(|(_, removal)| removal.is_open()) {
            if if removal.kind == RemovalKind::Plain { plain } else { guarded } {
                removal.revoke(&mut self.record);
                removal.permit = Permit::Held;
            } else if removal.permit == Permit::Held {
                // The cause may be only half put right, so the removals that remain get a new grace period.
                (removal.permit, removal.since) = (Permit::None, now);
                released.push(cluster.clone());
            }
        }
        released
    }

    /// Approved removals do not count against later ones. Nor do those before them, if all were held.
    fn approve(&mut self, were_all_held: bool, now: Instant) {
        for removal in self.waiting.values_mut().filter(|removal| removal.permit == Permit::Held) {
            (removal.permit, removal.since) = (Permit::Approved, now);
        }
        if were_all_held {
            self.record = RemovalRecord::default();
        }
    }

    fn permit_due(&mut self, now: Instant) {
        if self.limits.max_removals == MaxRemovals::None {
            self.record = RemovalRecord::default();
            return;
        }
        for removal in self.waiting.values_mut() {
            let is_free = removal.kind == RemovalKind::Plain && removal.permit == Permit::None;
            if is_free && self.grace.left(&self.addon, removal.since, now).is_zero() {
                removal.permit = Permit::UnderLimit;
                self.record.removed.insert(removal.id(), recorded(now));
            }
        }
    }

    /// Forgets the removals that have left the window. A hold over the limit stops it, or time alone would end that.
    fn expire(&mut self, now: Timestamp) {
        let end = self.record.held_since.map_or(now, |since| since.min(now));
        let permitted = self.waiting.values().filter(|removal| removal.permit == Permit::UnderLimit);
        let unfinished: BTreeSet<_> = permitted.map(Removal::id).collect();
        let mut removed = std::mem::take(&mut self.record.removed);
        removed.retain(|id, at| self.is_recent(*at, end) || unfinished.contains(id));
        self.record.removed = removed;
    }

    fn is_recent(&self, at: Timestamp, now: Timestamp) -> bool {
        at.checked_add(self.limits.window).ok().is_none_or(|expiry| expiry > now)
    }

    fn hold_after(&self) -> Duration {
        HOLD_AFTER.min(self.grace.period)
    }

    /// How long until a hold may begin, or the last removal leaves the window so that the record can be taken off.
    pub(crate) fn next_review(&self, now: Instant) -> Option<Duration> {
        let unreviewed = self.waiting.values().filter(|removal| removal.permit == Permit::None);
        let hold =
            unreviewed.filter_map(|removal| (removal.since + self.hold_after()).checked_duration_since(now));
        let newest = self.record.removed.values().max().filter(|_| self.record.held_since.is_none());
        let expiry = newest.and_then(|at| {
            at.checked_add(self.limits.window).ok()?.duration_since(clock::at(now)).try_into().ok()
        });
        hold.chain(expiry).min()
    }

    pub(crate) fn record(&self) -> &RemovalRecord {
        &self.record
    }

    /// Notes that the record of the last review is stored. Returns the clusters whose removal may now be sent.
    pub(crate) fn stored(&mut self) -> Vec<SmolStr> {
        let clusters = self.unrecorded();
        for removal in self.waiting.values_mut() {
            removal.recorded = removal.is_permitted();
        }
        clusters
    }

    /// The clusters whose removal waits only for the record to be stored.
    pub(crate) fn unrecorded(&self) -> Vec<SmolStr> {
        let unrecorded =
            self.waiting.iter().filter(|(_, removal)| removal.is_permitted() && !removal.recorded);
        unrecorded.map(|(cluster, _)| cluster.clone()).collect()
    }

    /// As of the last review.
    pub(crate) fn hold(&self) -> Option<&Hold> {
        self.hold.as_ref()
    }

    fn held_since(&self) -> Option<Timestamp> {
        self.hold.as_ref().map(|hold| hold.since).or(self.inherited)
    }

    pub(crate) fn is_held(&self, cluster: &str) -> bool {
        self.waiting.get(cluster).is_some_and(|removal| removal.permit == Permit::Held)
    }
}

/// A removal's time in the record. It is a little ahead, so that the delete seldom has to correct it.
fn recorded(now: Instant) -> Timestamp {
    Timestamp::from_second(clock::at(now).as_second() + 2).unwrap_or_default()
}

impl Removal {
    /// The first 32 bits of the uid, which keeps the record small.
    fn id(&self) -> SmolStr {
        self.uid.chars().take(8).collect()
    }

    /// Whether a hold could still keep it.
    fn is_open(&self) -> bool {
        !self.skips_grace()
    }

    fn skips_grace(&self) -> bool {
        self.permit == Permit::Approved || self.kind == RemovalKind::Detach
    }

    fn is_permitted(&self) -> bool {
        matches!(self.permit, Permit::UnderLimit | Permit::Approved)
    }

    /// Takes the permit back. A removal that was never sent no longer counts.
    fn revoke(&mut self, record: &mut RemovalRecord) {
        if self.permit == Permit::UnderLimit && !self.sent {
            record.removed.remove(&self.id());
        }
        (self.permit, self.recorded) = (Permit::None, false);
    }
}
