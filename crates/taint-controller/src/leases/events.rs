//! Records an Event for each mark, without holding up the marks.

use futures::{StreamExt, stream};
use hubside_core::{client::Client, object::Kind, write::Writer};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use serde_json::{Value, json};
use smol_str::SmolStr;
use tokio::sync::mpsc;

use crate::{PROGRAM, api::cluster::CLUSTER};

pub(super) const ACTION: &str = "event";
const EVENT: Kind =
    Kind { group: "events.k8s.io", version: "v1", name: "Event", plural: "events", namespaced: true };
/// Events that may wait to be written. More are dropped.
const BACKLOG: usize = 20_000;

pub(crate) struct Recorder {
    client: Client,
    writer: Writer,
    backlog: mpsc::Receiver<Marked>,
}

impl Recorder {
    pub(super) fn new(client: Client, writer: Writer) -> (mpsc::Sender<Marked>, Self) {
        let (sender, backlog) = mpsc::channel(BACKLOG);
        (sender, Self { client, writer, backlog })
    }

    /// Ends once the lease workers have stopped and the backlog is written, so that SIGTERM loses no Event.
    pub(crate) async fn run(self) {
        let Self { client, writer, mut backlog } = self;
        let record = async |marked: Marked| {
            let created = client.create(EVENT, &marked.cluster, &event(&marked)).await;
            if let Err(error) = writer.count(ACTION, created) {
                tracing::warn!(cluster = %marked.cluster, %error, "cannot record an Event");
            }
        };
        stream::poll_fn(|context| backlog.poll_recv(context)).for_each_concurrent(2, record).await;
    }
}

/// A mark that has not been recorded as an Event yet.
#[derive(Debug)]
pub(super) struct Marked {
    pub(super) cluster: SmolStr,
    pub(super) uid: SmolStr,
    pub(super) why: &'static str,
    pub(super) at: Timestamp,
}

fn event(Marked { cluster, uid, why, at }: &Marked) -> Value {
    json!({
        "apiVersion": EVENT.api_version(),
        "kind": EVENT.name,
        "metadata": {"name": format!("{cluster}.{:x}", at.as_nanosecond())},
        "eventTime": MicroTime(*at),
        "type": "Warning",
        "reason": "AvailableUnknown",
        "action": "AvailableUnknown",
        "note": format!("Available is now Unknown: {why}."),
        // The API server wants this namespace to be the Event's, although a cluster has none.
        "regarding": {
            "apiVersion": CLUSTER.api_version(), "kind": CLUSTER.name, "namespace": cluster, "name": cluster, "uid": uid,
        },
        "reportingController": PROGRAM.field_manager(),
        "reportingInstance": PROGRAM.field_manager(),
    })
}
