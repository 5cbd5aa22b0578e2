//! The placements that are due, and who holds them. Time is an argument, so nothing here waits.

mod causes;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    mem,
    time::{Duration, Instant},
};

use hubside_core::backoff::{TokenBucket, doubling};

pub(crate) use self::causes::{Cause, Causes, MinRevision, Trigger};
use crate::api::names::Name;

const FIRST_BACKOFF: Duration = Duration::from_millis(5);
const MAX_BACKOFF: Duration = Duration::from_secs(1000);

/// A placement gets a new id with each change of its state. The id of a claimed one is the claim's.
pub(crate) type EntryId = u64;

#[derive(Default)]
pub(crate) struct ClaimQueue {
    entries: HashMap<Name, Entry>,
    /// Ids rise, so the first placement has waited longest.
    waiting: BTreeMap<EntryId, Name>,
    /// The placements that are claimed or backing off.
    timed: HashMap<EntryId, Name>,
    /// When each claim and backoff ends.
    timers: BTreeSet<(Instant, EntryId)>,
    claimed: usize,
    /// The placements that are held in place of waiting, whether or not they are due.
    holds: HashSet<Name>,
    last_id: EntryId,
    retries: RetryBucket,
}

/// All retries share a bucket of 100 that refills at 10 a second, as KubeFleet's do.
struct RetryBucket(TokenBucket);

impl Default for RetryBucket {
    fn default() -> Self {
        // A wake-up cuts a backoff short, so without a cap the debt could grow for ever.
        Self(TokenBucket::new(Duration::from_millis(100), 100).with_max_debt(MAX_BACKOFF))
    }
}

pub(crate) struct Entry {
    pub(crate) state: Standing,
    pub(crate) since: Instant,
    /// When the claim or the backoff ends.
    pub(crate) until: Option<Instant>,
    pub(crate) failures: u32,
    /// Why the placement is due, or was when it was claimed.
    pub(crate) causes: Causes,
    pub(crate) id: EntryId,
    while_claimed: WhileClaimed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Waiting,
    Claimed,
    BackingOff,
    /// Due, but not to be handed out yet.
    Held,
}

/// What happened to a placement while it was claimed.
#[derive(Default)]
enum WhileClaimed {
    #[default]
    Nothing,
    Woken(Box<Causes>),
    Deleted,
}

pub(crate) struct Claim {
    pub(crate) id: EntryId,
    pub(crate) placement: Name,
    pub(crate) attempt: u32,
    pub(crate) causes: Causes,
}

/// The claim has expired or was answered before.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Gone;

impl ClaimQueue {
    /// Makes the placement due: now, which cuts a backoff short, or when its claim ends.
    pub(crate) fn wake(&mut self, placement: &Name, cause: &Cause, now: Instant) {
        let Some(entry) = self.entries.get_mut(placement) else {
            return self.insert(placement.clone(), cause.into(), 0, Standing::Waiting, None, now);
        };
        match (entry.state, &mut entry.while_claimed) {
            (Standing::Claimed, WhileClaimed::Woken(causes)) => causes.add(cause),
            (Standing::Claimed, while_claimed) => {
                *while_claimed = WhileClaimed::Woken(Box::new(cause.into()));
            }
            (Standing::Waiting | Standing::Held, _) => entry.causes.add(cause),
            (Standing::BackingOff, _) => {
                entry.causes.add(cause);
                self.requeue(placement, now);
            }
        }
    }

    /// While a placement is held, it is not handed out, whatever makes it due. A live claim on it stays.
    pub(crate) fn set_held(&mut self, placement: &Name, held: bool, now: Instant) {
        let changed = if held { self.holds.insert(placement.clone()) } else { self.holds.remove(placement) };
        if changed && self.entries.get(placement).is_some_and(|entry| entry.until.is_none()) {
            self.requeue(placement, now);
        }
    }

    /// Hands a held placement out once.
    pub(crate) fn let_through(&mut self, placement: &Name, now: Instant) {
        if self.holds.contains(placement) {
            self.set_held(placement, false, now);
            self.holds.insert(placement.clone());
        }
    }

    /// Forgets a placement that no longer exists. A claim on it stays, as its name may come back.
    pub(crate) fn remove(&mut self, placement: &Name) {
        self.holds.remove(placement);
        match self.entries.get_mut(placement) {
            Some(entry) if entry.state == Standing::Claimed => entry.while_claimed = WhileClaimed::Deleted,
            _ => drop(self.take(placement)),
        }
    }

    /// Ends the claims and backoffs whose time is up, and returns the placements whose claims expired.
    pub(crate) fn advance(&mut self, now: Instant) -> Vec<Name> {
        let mut expired = Vec::new();
        while let Some(&(at, id)) = self.timers.first().filter(|(at, _)| *at <= now) {
            self.timers.pop_first();
            let Some(placement) = self.timed.get(&id).cloned() else { continue };
            if let Some(entry) = self.entries.get_mut(&placement).filter(|one| one.state == Standing::Claimed)
            {
                entry.failures = entry.failures.saturating_add(1);
                expired.push(placement.clone());
            }
            self.requeue(&placement, at);
        }
        expired
    }

    /// Hands out the placement that has waited longest.
    pub(crate) fn claim(&mut self, ttl: Duration, now: Instant) -> Option<Claim> {
        let placement = self.waiting.first_key_value()?.1.clone();
        let Entry { causes, failures, .. } = self.take(&placement)?;
        self.insert(placement.clone(), causes.clone(), failures, Standing::Claimed, Some(now + ttl), now);
        Some(Claim { id: self.last_id, placement, attempt: failures.saturating_add(1), causes })
    }

    /// Ends a claim and forgets the placement's failures.
    pub(crate) fn done(&mut self, id: EntryId, again: Option<&Cause>, now: Instant) -> Result<(), Gone> {
        let placement = self.claimed_placement(id, now)?;
        match self.take(&placement).ok_or(Gone)?.while_claimed {
            WhileClaimed::Deleted => return Ok(()),
            WhileClaimed::Woken(causes) => {
                self.insert(placement.clone(), *causes, 0, Standing::Waiting, None, now);
            }
            WhileClaimed::Nothing => {}
        }
        if let Some(cause) = again {
            self.wake(&placement, cause, now);
        }
        Ok(())
    }

    /// Ends a claim as failed. A placement that was woken meanwhile does not back off.
    pub(crate) fn retry(&mut self, id: EntryId, now: Instant) -> Result<(), Gone> {
        let placement = self.claimed_placement(id, now)?;
        let entry = self.entries.get_mut(&placement).ok_or(Gone)?;
        let backoff = doubling(FIRST_BACKOFF, entry.failures, MAX_BACKOFF);
        entry.failures = entry.failures.saturating_add(1);
        if !matches!(entry.while_claimed, WhileClaimed::Nothing) {
            self.requeue(&placement, now);
            return Ok(());
        }
        let Entry { causes, failures, .. } = self.take(&placement).ok_or(Gone)?;
        let until = now + backoff.max(self.retries.0.take(now));
        self.insert(placement, causes, failures, Standing::BackingOff, Some(until), now);
        Ok(())
    }

    /// Makes a claim last for `ttl` from now.
    pub(crate) fn extend(&mut self, id: EntryId, ttl: Duration, now: Instant) -> Result<(), Gone> {
        let placement = self.claimed_placement(id, now)?;
        let until = self.entries.get_mut(&placement).and_then(|entry| entry.until.as_mut()).ok_or(Gone)?;
        self.timers.remove(&(mem::replace(until, now + ttl), id));
        self.timers.insert((now + ttl, id));
        Ok(())
    }

    /// When [`Self::advance`] next has something to do.
    pub(crate) fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// How many placements are in one state.
    pub(crate) fn depth(&self, state: Standing) -> usize {
        match state {
            Standing::Waiting => self.waiting.len(),
            Standing::Claimed => self.claimed,
            Standing::BackingOff => self.timed.len() - self.claimed,
            Standing::Held => self.entries.len() - self.waiting.len() - self.timed.len(),
        }
    }

    /// Since when the first placement in line has waited.
    pub(crate) fn waiting_since(&self) -> Option<Instant> {
        Some(self.entries.get(self.waiting.first_key_value()?.1)?.since)
    }

    /// Every placement on the queue, in no order. Of those in one state, the oldest has the lowest id.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&Name, &Entry)> {
        self.entries.iter()
    }

    /// The placement of a claim that is still live.
    fn claimed_placement(&self, id: EntryId, now: Instant) -> Result<Name, Gone> {
        let placement = self.timed.get(&id).ok_or(Gone)?;
        let live = |entry: &Entry| entry.state == Standing::Claimed && entry.until > Some(now);
        self.entries.get(placement).is_some_and(live).then(|| placement.clone()).ok_or(Gone)
    }

    /// Sends unfinished work to the back of the queue, with all its causes.
    fn requeue(&mut self, placement: &Name, now: Instant) {
        let Some(Entry { mut causes, failures, while_claimed, .. }) = self.take(placement) else { return };
        match while_claimed {
            WhileClaimed::Deleted => return,
            WhileClaimed::Woken(later) => causes.merge(&later),
            WhileClaimed::Nothing => {}
        }
        self.insert(placement.clone(), causes, failures, Standing::Waiting, None, now);
    }

    fn take(&mut self, placement: &Name) -> Option<Entry> {
        let entry = self.entries.remove(placement)?;
        self.claimed -= usize::from(entry.state == Standing::Claimed);
        if let Some(until) = entry.until {
            self.timers.remove(&(until, entry.id));
            self.timed.remove(&entry.id);
        } else {
            self.waiting.remove(&entry.id);
        }
        Some(entry)
    }

    fn insert(
        &mut self,
        placement: Name,
        causes: Causes,
        failures: u32,
        state: Standing,
        until: Option<Instant>,
        since: Instant,
    ) {
        let state = if state == Standing::Waiting && self.holds.contains(&placement) {
            Standing::Held
        } else {
            state
        };
        self.claimed += usize::from(state == Standing::Claimed);
        self.last_id += 1;
        let id = self.last_id;
        if let Some(until) = until {
            self.timers.insert((until, id));
            self.timed.insert(id, placement.clone());
        } else if state == Standing::Waiting {
            self.waiting.insert(id, placement.clone());
        }
        let while_claimed = WhileClaimed::Nothing;
        self.entries.insert(placement, Entry { state, since, until, failures, causes, id, while_claimed });
    }
}

#[cfg(test)]
mod tests;
