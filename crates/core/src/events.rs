//! Records Events, without holding up the work that they tell of.

use futures::{StreamExt, stream};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use serde_json::{Value, json};
use smol_str::SmolStr;
use tokio::sync::{mpsc, watch};

use crate::{
    client::Program,
    controller::Controller,
    leader::Leadership,
    object::{Key, Kind, Object},
    write::Writer,
};

/// The action under which the [`Writer`] counts Events.
pub const ACTION: &str = "event";
const EVENT: Kind =
    Kind { group: "events.k8s.io", version: "v1", name: "Event", plural: "events", namespaced: true };
/// Events that may wait to be written. More are dropped.
const BACKLOG: usize = 20_000;
/// Events written at once. They are few, so that the work which they tell of gets the hub first.
const AT_ONCE: usize = 2;
/// After SIGTERM no work competes with the backlog, and the next leader waits for it.
const AT_ONCE_WHEN_STOPPING: usize = 32;
/// The API server refuses a longer note, or a longer name with our suffix.
const NOTE_BYTES: usize = 1024;
const NAME_BYTES: usize = 230;

/// Something that happened to an object.
#[derive(Debug)]
pub struct Event {
    r#type: &'static str,
    reason: &'static str,
    note: String,
    kind: Kind,
    key: Key,
    uid: SmolStr,
    at: Timestamp,
}

impl Event {
    /// An Event that asks for no attention. `reason` is one word, in `CamelCase`.
    pub fn normal<V>(kind: Kind, object: &Object<V>, reason: &'static str, note: impl Into<String>) -> Self {
        let (key, uid, mut note) = (object.key.clone(), object.uid.clone(), note.into());
        note.truncate(note.floor_char_boundary(NOTE_BYTES));
        Self { r#type: "Normal", reason, note, kind, key, uid, at: Timestamp::now() }
    }

    /// An Event that an operator should read.
    pub fn warning<V>(kind: Kind, object: &Object<V>, reason: &'static str, note: impl Into<String>) -> Self {
        Self { r#type: "Warning", ..Self::normal(kind, object, reason, note) }
    }

    /// Puts the Event of a cluster-scoped object in `namespace`. Only in `default` does `kubectl describe` find it.
    #[must_use]
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { key: Key::new(namespace, self.key.name), ..self }
    }

    fn namespace(&self) -> &str {
        if self.key.namespace.is_empty() { "default" } else { &self.key.namespace }
    }

    fn body(&self, program: Program) -> Value {
        let Self { kind, key, at, .. } = self;
        let stem = key.name[..key.name.floor_char_boundary(NAME_BYTES)].trim_end_matches(['.', '-']);
        json!({
            "apiVersion": EVENT.api_version(),
            "kind": EVENT.name,
            "metadata": {"name": format!("{stem}.{:x}", at.as_nanosecond())},
            "eventTime": MicroTime(*at),
            "type": self.r#type,
            "reason": self.reason,
            "action": self.reason,
            "note": self.note,
            "regarding": {
                "apiVersion": kind.api_version(), "kind": kind.name,
                "namespace": key.namespace, "name": key.name, "uid": self.uid,
            },
            "reportingController": program.field_manager(),
            "reportingInstance": program.field_manager(),
        })
    }
}

/// A shared handle through which a service records Events.
#[derive(Clone, Debug)]
pub struct Events {
    backlog: mpsc::Sender<Event>,
    unwritten: watch::Sender<usize>,
    leadership: Leadership,
}

impl Events {
    /// Starts the recorder. At SIGTERM it writes its backlog before the Lease is released.
    pub fn start(controller: &mut Controller, writer: &Writer) -> Self {
        let ((backlog, mut receiver), (unwritten, mut left)) = (mpsc::channel(BACKLOG), watch::channel(0));
        let events = Self { backlog, unwritten: unwritten.clone(), leadership: controller.leadership() };
        let (client, program, writer) = (controller.client(), controller.program(), writer.clone());
        let stopping = controller.stopping();
        controller.spawn(async move {
            let write = async |event: Event| {
                let created = client.create(EVENT, event.namespace(), &event.body(program)).await;
                if let Err(error) = writer.count(ACTION, created) {
                    tracing::warn!(object = %event.key, reason = event.reason, %error, "cannot record an Event");
                }
                unwritten.send_modify(|count| *count -= 1);
            };
            let mut waiting = stream::poll_fn(|context| receiver.poll_recv(context));
            waiting.by_ref().take_until(stopping.cancelled()).for_each_concurrent(AT_ONCE, &write).await;
            waiting.for_each_concurrent(AT_ONCE_WHEN_STOPPING, &write).await;
        });
        controller.after_work(async move { drop(left.wait_for(|count| *count == 0).await) });
        events
    }

    /// Queues `event`. A standby and a dry run record nothing.
    pub fn record(&self, event: Event) {
        if !self.leadership.may_write() {
            return;
        }
        if let Ok(slot) = self.backlog.try_reserve() {
            self.unwritten.send_modify(|count| *count += 1);
            slot.send(event);
        } else {
            tracing::warn!(object = %event.key, reason = event.reason, "dropping an Event, as too many wait");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{label, object::Exists, ocm};

    #[test]
    fn a_long_name_or_note_is_cut_to_what_the_api_server_takes() {
        let name = format!("{}-{}", "a".repeat(NAME_BYTES - 1), "b".repeat(20));
        let object = Object::<Exists>::from_value(&json!({"metadata": {"name": name}})).unwrap();
        let event = Event::warning(ocm::CLUSTER, &object, "Long", format!("a{}", "é".repeat(NOTE_BYTES)));
        let body = event.body(Program { name: "test", version: "0" });
        assert!(label::is_domain(body["metadata"]["name"].as_str().unwrap()));
        assert_eq!((event.note.len(), event.namespace()), (NOTE_BYTES - 1, "default"));
    }
}
