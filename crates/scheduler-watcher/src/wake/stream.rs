//! The events of `/v1/changes`. Publishing never waits for a reader.

use std::{sync::Arc, time::Duration};

use axum::response::sse;
use futures::{Stream, stream};
use hubside_core::intern::Pool;
use serde::Serialize;
use serde_json::json;
use tokio::sync::broadcast::{self, error::RecvError};

use crate::{api::names::Name, metrics::METRICS, wake::reasons::Reason};

pub(crate) const MAX_READERS: usize = 64;
/// A new list of the clusters publishes all its changes before any reader gets a turn.
const MAX_BACKLOG: usize = 4096;
pub(crate) const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Serialize)]
struct Event {
    cluster: Name,
    reasons: Vec<Reason>,
    /// Interned, since KubeFleet's list is long, and the same for most updates.
    placements: Arc<[Name]>,
}

pub(crate) struct Changes(broadcast::Sender<Arc<Event>>);

impl Default for Changes {
    fn default() -> Self {
        Self(broadcast::Sender::new(MAX_BACKLOG))
    }
}

impl Changes {
    pub(crate) fn readers(&self) -> usize {
        self.0.receiver_count()
    }

    pub(crate) fn publish(&self, cluster: &Name, reasons: &[Reason], placements: &[&Name]) {
        static LISTS: Pool<[Name]> = Pool::new();
        if self.readers() > 0 {
            let placements = LISTS.share(placements.iter().copied().cloned().collect::<Vec<_>>());
            let event = Event { cluster: cluster.clone(), reasons: reasons.to_vec(), placements };
            self.0.send(Arc::new(event)).ok();
        }
    }

    /// Every event from now on, unless there are too many readers. One that falls behind is told, and dropped.
    pub(crate) fn subscribe(&self) -> Option<impl Stream<Item = Result<sse::Event, axum::Error>> + use<>> {
        let receiver = (self.readers() < MAX_READERS).then(|| self.0.subscribe())?;
        Some(stream::unfold(Some(receiver), async |receiver| {
            let mut receiver = receiver?;
            match receiver.recv().await {
                Ok(event) => Some((sse::Event::default().json_data(event), Some(receiver))),
                Err(RecvError::Lagged(_)) => {
                    METRICS.lagged.inc();
                    let message = json!({"message": "this reader fell too far behind and has missed events"});
                    Some((sse::Event::default().event("lagged").json_data(message), None))
                }
                Err(RecvError::Closed) => None,
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::StreamExt;

    use super::*;

    #[tokio::test]
    async fn a_slow_reader_is_told_and_dropped_while_another_misses_nothing() {
        let changes = Changes::default();
        let (slow, mut quick) = (changes.subscribe().unwrap(), pin!(changes.subscribe().unwrap()));
        for number in 0..=MAX_BACKLOG {
            changes.publish(&format!("m{number}.").as_str().into(), &[Reason::Labels], &[]);
            assert!(format!("{:?}", quick.next().await).contains(&format!("m{number}.")));
        }
        let told: Vec<_> = slow.collect().await;
        assert!(told.len() == 1 && format!("{told:?}").contains("event: lagged"), "{told:?}");
        assert_eq!(changes.readers(), 1);
    }

    #[test]
    fn a_reader_that_leaves_makes_room() {
        let changes = Changes::default();
        let mut held: Vec<_> = std::iter::from_fn(|| changes.subscribe()).take(1000).collect();
        assert_eq!(held.len(), MAX_READERS);
        held.pop();
        assert!(changes.subscribe().is_some());
    }
}
