//! Whether the hub has gone back in time, as after a restore of etcd, and which caches have listed since.
//!
//! The API server accepts a watch from a revision that it has not reached, and skips every event up to it. So a
//! cache would keep a future that never happened.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use parking_lot::Mutex;
use tokio::sync::watch;

/// Counts the times that the hub's revision went back.
#[derive(Debug, Default)]
pub(crate) struct History {
    restores: watch::Sender<u64>,
    /// For each cache, the count at the start of its last whole list.
    listed_after: Mutex<Vec<Arc<AtomicU64>>>,
}

impl History {
    /// Makes every cache list again. Compare revisions of one kind only, as kinds may live in different etcds.
    pub(crate) fn went_back(&self, from: u64, to: u64) {
        tracing::warn!(
            from,
            to,
            "the hub's revision went back, as after a restore; listing everything again"
        );
        self.restores.send_modify(|count| *count += 1);
    }

    /// Whether no cache holds objects from before a restore.
    pub(crate) fn is_known(&self) -> bool {
        let restores = *self.restores.borrow();
        self.listed_after.lock().iter().all(|count| count.load(Ordering::Relaxed) == restores)
    }

    pub(crate) fn reader(&self) -> Reader {
        let listed_after = Arc::new(AtomicU64::new(*self.restores.borrow()));
        self.listed_after.lock().push(Arc::clone(&listed_after));
        Reader { restores: self.restores.subscribe(), listing_after: 0, listed_after }
    }
}

/// One cache's place in the [`History`].
pub(crate) struct Reader {
    restores: watch::Receiver<u64>,
    listing_after: u64,
    listed_after: Arc<AtomicU64>,
}

impl Reader {
    /// Says whether there was a restore since the last whole list.
    pub(crate) fn begin_list(&mut self) -> bool {
        self.listing_after = *self.restores.borrow_and_update();
        self.listing_after != self.listed_after.load(Ordering::Relaxed)
    }

    pub(crate) fn end_list(&self) {
        self.listed_after.store(self.listing_after, Ordering::Relaxed);
    }

    /// Ends at a restore that came after [`Self::begin_list`].
    pub(crate) async fn restored(&mut self) {
        self.restores.changed().await.ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_restore_only_a_list_that_began_later_counts_and_every_cache_needs_one() {
        let history = History::default();
        let (mut first, mut second) = (history.reader(), history.reader());
        assert!(!first.begin_list() && history.is_known());
        history.went_back(9, 5);
        first.end_list();
        assert!(second.begin_list());
        second.end_list();
        assert!(!history.is_known());
        assert!(first.begin_list());
        first.end_list();
        assert!(history.is_known());
    }
}
