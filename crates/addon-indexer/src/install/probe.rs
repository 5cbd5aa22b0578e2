//! Notices an outage of the hub while removals are in their grace period. The period gives the placement
//! controller time to write its next decision, which it cannot do while the hub is away.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use hubside_core::{
    client::Client,
    leader::Leadership,
    object::{Exists, Key},
};

use crate::{
    api,
    install::{installer::Installer, removals::Interruption},
};

/// An answer that takes longer counts as an interruption.
pub(super) const SLOW: Duration = Duration::from_secs(2);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(200);
const LONGEST_INTERVAL: Duration = Duration::from_secs(10);

/// Reads one cluster five times in a grace period, for as long as a removal waits that is not held.
pub(super) async fn run(installer: Arc<Installer>, client: Client, leadership: Leadership) {
    let interval = (installer.limits.grace / 5).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
    let interrupt = |cause, at| installer.with(|_, pending| pending.interrupt(cause, at));
    loop {
        tokio::time::sleep(interval).await;
        // A hub that serves reads may refuse writes. The election's are the only ones made all the time.
        if let Some(failed) = leadership.last_failed_write() {
            interrupt(Interruption::Outage, failed.into_std());
        }
        let waiting = installer.with(|_, pending| {
            pending
                .all_removals()
                .find_map(|removals| removals.clusters().find(|cluster| !removals.is_held(cluster)))
                .cloned()
        });
        let Some(cluster) = waiting else { continue };
        let started = Instant::now();
        match client.get_as::<Exists>(api::CLUSTER, &Key::named(cluster)).await {
            Err(_) => interrupt(Interruption::Outage, Instant::now()),
            Ok(_) if started.elapsed() > SLOW => interrupt(Interruption::SlowAnswer, Instant::now()),
            Ok(_) => {}
        }
    }
}
