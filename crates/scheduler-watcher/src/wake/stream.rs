//! Fans events out to the readers of `/v1/changes`, without ever waiting for one.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
    time::Duration,
};

use axum::body::Bytes;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::{sync::Notify, time::timeout};

pub(crate) const MAX_READERS: usize = 64;
/// The limit of one reader's backlog. Readers share the bytes of an event, so it also bounds their sum.
const MAX_BACKLOG_BYTES: usize = 4 << 20;
pub(crate) const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);

const KEEP_ALIVE: Bytes = Bytes::from_static(b": keep-alive\n\n");
const LAGGED: Bytes = Bytes::from_static(
    b"event: lagged\ndata: {\"message\":\"this reader fell too far behind and has missed events\"}\n\n",
);

#[derive(Default)]
pub(crate) struct Readers(Mutex<Vec<Weak<Reader>>>);

#[derive(Default)]
pub(crate) struct Reader {
    backlog: Mutex<Backlog>,
    filled: Notify,
}

#[derive(Default)]
struct Backlog {
    events: VecDeque<Bytes>,
    bytes: usize,
    closed: bool,
}

impl Readers {
    /// A reader of every event from now on, unless there are too many.
    pub(crate) fn subscribe(&self) -> Option<Arc<Reader>> {
        let mut readers = self.0.lock();
        readers.retain(|reader| reader.strong_count() > 0);
        let reader = (readers.len() < MAX_READERS).then(Arc::default)?;
        readers.push(Arc::downgrade(&reader));
        Some(reader)
    }

    pub(crate) fn count(&self) -> usize {
        self.0.lock().iter().filter(|reader| reader.strong_count() > 0).count()
    }

    /// Returns how many readers were dropped for falling behind.
    pub(crate) fn publish(&self, event: &impl Serialize) -> u64 {
        let mut readers = self.0.lock();
        if readers.is_empty() {
            return 0;
        }
        let Ok(json) = serde_json::to_vec(event) else { return 0 };
        let event = Bytes::from([b"data: ", &*json, b"\n\n"].concat());
        let mut lagged = 0;
        readers.retain(|reader| {
            let kept = reader.upgrade().map(|reader| reader.offer(&event));
            lagged += u64::from(kept == Some(false));
            kept == Some(true)
        });
        lagged
    }
}

impl Reader {
    /// The next bytes to send, or `None` at the end.
    pub(crate) async fn next(&self) -> Option<Bytes> {
        loop {
            {
                let mut backlog = self.backlog.lock();
                if let Some(event) = backlog.events.pop_front() {
                    backlog.bytes -= event.len();
                    return Some(event);
                } else if backlog.closed {
                    return None;
                }
            }
            if timeout(KEEP_ALIVE_INTERVAL, self.filled.notified()).await.is_err() {
                return Some(KEEP_ALIVE);
            }
        }
    }

    /// Returns whether the reader is keeping up.
    fn offer(&self, event: &Bytes) -> bool {
        let mut backlog = self.backlog.lock();
        if backlog.bytes < MAX_BACKLOG_BYTES {
            backlog.bytes += event.len();
            backlog.events.push_back(event.clone());
        } else {
            *backlog = Backlog { events: [LAGGED].into(), bytes: LAGGED.len(), closed: true };
        }
        self.filled.notify_one();
        !backlog.closed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_slow_reader_is_told_and_dropped_while_another_misses_nothing() {
        let readers = Readers::default();
        let (slow, quick) = (readers.subscribe().unwrap(), readers.subscribe().unwrap());
        let (padding, mut lagged) = ("x".repeat(100_000), 0);
        for number in 0..50 {
            lagged += readers.publish(&(number, &padding));
            assert!(quick.next().await.unwrap().starts_with(format!("data: [{number},").as_bytes()));
        }
        assert_eq!((lagged, readers.count()), (1, 1));
        assert_eq!((slow.next().await, slow.next().await), (Some(LAGGED), None));
        assert_eq!(quick.next().await, Some(KEEP_ALIVE));
    }

    #[tokio::test]
    async fn a_newline_cannot_forge_an_event() {
        let readers = Readers::default();
        let reader = readers.subscribe().unwrap();
        readers.publish(&"a\n\ndata: b\x1b");
        assert_eq!(reader.next().await.unwrap(), "data: \"a\\n\\ndata: b\\u001b\"\n\n");
    }

    #[test]
    fn a_reader_that_leaves_makes_room() {
        let readers = Readers::default();
        let mut held: Vec<_> = std::iter::from_fn(|| readers.subscribe()).take(1000).collect();
        assert_eq!(held.len(), MAX_READERS);
        held.pop();
        assert!(readers.subscribe().is_some());
    }
}
