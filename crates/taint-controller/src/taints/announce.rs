//! Tells operators what the brake does: in the log, the metrics, Events and on our Lease.

use hubside_core::{
    events::{Event, Events},
    instance,
    leader::Leadership,
    object::{Exists, Key, Kind, Object},
};

use crate::{
    PROGRAM,
    metrics::METRICS,
    settings::{BrakeStatus, Settings},
};

pub(super) struct Announcer {
    settings: Settings,
    leadership: Leadership,
    events: Events,
    /// What the last Event said. Only the leader records them.
    told_engaged: bool,
}

impl Announcer {
    pub(super) fn new(settings: Settings, leadership: Leadership, events: Events) -> Self {
        instance::publish(&leadership, &settings);
        Self { settings, leadership, events, told_engaged: false }
    }

    pub(super) fn update(&mut self, brake: BrakeStatus) {
        let BrakeStatus { engaged, silent, counted, .. } = brake;
        match (self.settings.brake.engaged, engaged) {
            (false, true) => tracing::warn!(
                silent,
                counted,
                "the brake is engaged: no cluster that was Available is tainted unreachable"
            ),
            (true, false) => tracing::info!(
                silent,
                counted,
                "the brake lets go; silent clusters get two lease durations to return"
            ),
            _ => {}
        }
        self.settings.brake = brake;
        METRICS.brake_engaged.set(engaged.into());
        instance::publish(&self.leadership, &self.settings);

        if !self.leadership.is_leader() || std::mem::replace(&mut self.told_engaged, engaged) == engaged {
            return;
        }
        let (lease, count) = (self.lease(), format!("{silent} of {counted} clusters are silent"));
        self.events.record(if engaged {
            let note = format!(
                "{count}, so they keep their workloads and get no new ones. \
                 If they are really lost, run: taint-controller release-brake"
            );
            Event::warning(Kind::LEASE, &lease, "BrakeEngaged", note)
        } else {
            let note = format!("The brake lets go: {count}, and get two lease durations to return.");
            Event::normal(Kind::LEASE, &lease, "BrakeReleased", note)
        });
    }

    /// Without an election there is no Lease, and an Event needs only a name.
    fn lease(&self) -> Object<Exists> {
        self.leadership.lease().unwrap_or_else(|| Object {
            key: Key::new("default", PROGRAM.field_manager()),
            uid: "".into(),
            resource_version: "".into(),
            deleting: false,
            view: Ok(Exists {}),
        })
    }
}
