//! The policy opens only when no replica is ready. So a replica must not stay ready while nobody does the work.

use std::time::Duration;

use hubside_core::{
    client::Error,
    controller::Controller,
    object::{Exists, Key},
    ocm::CLUSTER,
};
use tokio::time::{Instant, sleep};

const PERIOD: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_mins(1);

/// Turns unready once the hub has answered for a minute in which nobody led, or our role was gone.
pub(crate) fn start(controller: &mut Controller) {
    let (client, leadership) = (controller.unthrottled_client(), controller.leadership());
    let (readiness, stopping) = (controller.admin().readiness().clone(), controller.stopping());
    controller.spawn(async move {
        readiness.ready().await;
        let requirement = readiness.require("a leader that can work");
        requirement.set(true);
        let (mut excused, mut version) = (Instant::now(), None);
        loop {
            sleep(PERIOD).await;
            let before =
                std::mem::replace(&mut version, leadership.lease().map(|lease| lease.resource_version));
            let is_led = leadership.is_leader() || (version != before && leadership.holder().is_some());
            match client.get_as::<Exists>(CLUSTER, &Key::named("hubside-probe")).await {
                Err(Error::Refused { code: 401 | 403, .. }) => {}
                Ok(_) if !is_led => {}
                // An outage of the hub is not ours.
                _ => excused = Instant::now(),
            }
            let works = excused.elapsed() < PATIENCE;
            requirement.set(works);
            // Its renewals would keep the policy closed.
            if !works && leadership.is_leader() {
                tracing::error!("stopping, as the hub has not let us read clusters for a minute");
                return stopping.cancel();
            }
        }
    });
}
