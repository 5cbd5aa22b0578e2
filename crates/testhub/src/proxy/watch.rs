//! Passes a watch on, event by event, as the faults allow.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use bytes::{Bytes, BytesMut};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::faults::{Ending, Entry, Fault, State};
use super::reply::{Body, failure};

/// Lets what was sent reach the client, before an error closes the connection.
const FLUSH: Duration = Duration::from_millis(20);

type Client = mpsc::UnboundedSender<Result<Frame<Bytes>>>;

pub(super) fn relay(hub: Body, entry: Entry, state: Arc<State>) -> Body {
    let (client, mut frames) = mpsc::unbounded_channel();
    let ending = state.register_watch(Arc::clone(&entry));
    tokio::spawn(async move {
        let result = tokio::select! {
            biased;
            () = client.closed() => Ok(()),
            ending = ending => match ending {
                Ok(Ending::Expired) => send(&client, format!("{}\n", json!({ "type": "ERROR", "object": failure(410) }))),
                _ => Err(anyhow::anyhow!("dropped")),
            },
            result = pass_events(hub, &client, &entry, &state) => result,
        };
        if let Err(error) = result {
            sleep(FLUSH).await;
            let _ = client.send(Err(error));
        }
    });
    StreamBody::new(futures::stream::poll_fn(move |context| frames.poll_recv(context))).boxed()
}

fn send(client: &Client, bytes: impl Into<Bytes>) -> Result<()> {
    Ok(client.send(Ok(Frame::data(bytes.into())))?)
}

/// What has come from the hub and has not been passed on. `None` is the end of the stream.
#[derive(Default)]
struct Backlog {
    events: VecDeque<(Instant, Option<Bytes>)>,
    partial: BytesMut,
    has_ended: bool,
}

impl Backlog {
    fn receive(&mut self, frame: Option<Result<Frame<Bytes>>>) {
        let Some(Ok(Ok(data))) = frame.map(|frame| frame.map(Frame::into_data)) else {
            self.has_ended = true;
            self.events.push_back((Instant::now(), None));
            return;
        };
        self.partial.extend_from_slice(&data);
        while let Some(end) = self.partial.iter().position(|byte| *byte == b'\n') {
            self.events.push_back((Instant::now(), Some(self.partial.split_to(end + 1).freeze())));
        }
    }
}

async fn pass_events(mut hub: Body, client: &Client, entry: &Entry, state: &State) -> Result<()> {
    let mut backlog = Backlog::default();
    let mut changes = state.subscribe();
    loop {
        let next = backlog.events.front().cloned();
        let applies = |fault| match fault {
            Fault::Disconnect => true,
            Fault::Hang | Fault::Stall | Fault::Lag(_) => next.is_some(),
            Fault::CutMidEvent => matches!(next, Some((_, Some(_)))),
            Fault::Status(_)
            | Fault::Throttle(_)
            | Fault::LoseReply
            | Fault::StaleList(_)
            | Fault::Delay(_)
            | Fault::LateReply(_) => false,
        };
        let due = match (state.take_fault(entry, applies).map(|(_, fault)| fault), next) {
            (Some(Fault::Disconnect), _) => bail!("disconnected"),
            (Some(Fault::CutMidEvent), Some((_, Some(event)))) => {
                send(client, event.slice(..event.len() / 2))?;
                bail!("cut in mid-event");
            }
            (Some(Fault::Lag(lag)), Some((arrived, _))) => Some(arrived + lag),
            (None, Some((arrived, _))) => Some(arrived),
            _ => None,
        };
        if due.is_some_and(|due| due <= Instant::now()) {
            match backlog.events.pop_front() {
                Some((_, Some(event))) => send(client, event)?,
                _ => return Ok(()),
            }
            continue;
        }
        tokio::select! {
            frame = hub.frame(), if !backlog.has_ended => backlog.receive(frame),
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
            _ = changes.changed() => {}
        }
    }
}
