//! The faults in force, the open watches and the record of calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

use super::call::{Call, Calls};

/// What goes wrong with a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The connection closes before the hub sees the call. Open watches break too.
    Disconnect,
    /// The call is held, and reaches the hub when the fault ends. Open watches go silent too.
    Hang,
    /// The hub never sees the call, and the answer is this status, such as 500, 403 or 410.
    Status(u16),
    /// The answer is 429, with a `Retry-After` of so many seconds.
    Throttle(u32),
    /// The hub carries the call out, and the connection closes before the answer.
    LoseReply,
    /// The call reaches the hub this much late, or when the fault ends. Watches are spared.
    Delay(Duration),
    /// The hub carries the call out at once, and its answer comes this much late. Watches are spared.
    LateReply(Duration),
    /// A list that accepts a cached answer gets that of this revision, as from an API server that lags.
    StaleList(u64),
    /// A watch opens as usual, but its events are held until the fault ends.
    Stall,
    /// A watch's events arrive this much late.
    Lag(Duration),
    /// A watch breaks halfway through its next event.
    CutMidEvent,
}

impl Fault {
    pub(super) fn request_delay(self) -> Option<Duration> {
        if let Self::Delay(delay) = self { Some(delay) } else { None }
    }

    pub(super) fn reply_delay(self) -> Option<Duration> {
        if let Self::LateReply(delay) = self { Some(delay) } else { None }
    }
}

/// Names an injected fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FaultId(u64);

/// How an open watch is ended.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    Dropped,
    Expired,
}

/// A call's entry in the record, which fills in as the call goes on.
pub(super) type Entry = Arc<Mutex<Call>>;

#[derive(Default)]
pub(super) struct State {
    faults: Mutex<Vec<(FaultId, Calls, Fault)>>,
    last_id: AtomicU64,
    changes: watch::Sender<()>,
    watches: Mutex<Vec<(Entry, oneshot::Sender<Ending>)>>,
    record: Mutex<Vec<Entry>>,
}

impl State {
    pub(super) fn add(&self, calls: Calls, fault: Fault) -> FaultId {
        let id = FaultId(self.last_id.fetch_add(1, Ordering::Relaxed));
        self.faults.lock().push((id, calls, fault));
        self.changes.send_replace(());
        id
    }

    /// Removes one fault, or all.
    pub(super) fn remove(&self, only: Option<FaultId>) {
        self.faults.lock().retain(|(id, ..)| only.is_some_and(|only| only != *id));
        self.changes.send_replace(());
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// The oldest fault that matches the call and `applies` at this stage of it. It is used once.
    pub(super) fn take_fault(
        &self,
        entry: &Entry,
        applies: impl Fn(Fault) -> bool,
    ) -> Option<(FaultId, Fault)> {
        let mut faults = self.faults.lock();
        let mut call = entry.lock();
        let mut live = faults.iter_mut().filter(|(_, calls, _)| calls.remaining > 0);
        let (id, calls, fault) = live.find(|(_, calls, fault)| applies(*fault) && calls.include(&call))?;
        calls.remaining -= 1;
        calls.were_hit = true;
        call.fault = Some(*fault);
        Some((*id, *fault))
    }

    pub(super) fn has_hit(&self) -> bool {
        self.faults.lock().iter().any(|(_, calls, _)| calls.were_hit)
    }

    pub(super) async fn until_removed(&self, fault: FaultId) {
        let is_gone = |(): &()| self.faults.lock().iter().all(|(id, ..)| *id != fault);
        let _ = self.subscribe().wait_for(is_gone).await;
    }

    /// Waits for the delay that `pick` finds in a matching fault, or until that fault ends.
    pub(super) async fn delay(&self, entry: &Entry, pick: fn(Fault) -> Option<Duration>) {
        if let Some((id, fault)) = self.take_fault(entry, |fault| pick(fault).is_some()) {
            let _ = tokio::time::timeout(pick(fault).unwrap_or_default(), self.until_removed(id)).await;
        }
    }

    pub(super) fn register_watch(&self, entry: Entry) -> oneshot::Receiver<Ending> {
        let (sender, receiver) = oneshot::channel();
        let mut watches = self.watches.lock();
        watches.retain(|(_, sender)| !sender.is_closed());
        watches.push((entry, sender));
        receiver
    }

    pub(super) fn open_watches(&self, resource: &str) -> usize {
        let calls = Calls::to(resource);
        let watches = self.watches.lock();
        watches.iter().filter(|(entry, sender)| !sender.is_closed() && calls.include(&entry.lock())).count()
    }

    pub(super) fn end_watches(&self, resource: &str, ending: Ending) -> usize {
        let calls = Calls::to(resource);
        let mut watches = self.watches.lock();
        let matching = watches.extract_if(.., |(entry, _)| calls.include(&entry.lock()));
        matching.filter_map(|(_, sender)| sender.send(ending).ok()).count()
    }

    pub(super) fn record(&self, call: Call) -> Entry {
        let entry = Arc::new(Mutex::new(call));
        self.record.lock().push(Arc::clone(&entry));
        entry
    }

    pub(super) fn calls(&self, matching: &Calls) -> Vec<Call> {
        let record = self.record.lock();
        record
            .iter()
            .map(|entry| entry.lock())
            .filter(|call| matching.include(call))
            .map(|c| c.clone())
            .collect()
    }

    pub(super) fn clear_calls(&self) {
        self.record.lock().clear();
    }
}
