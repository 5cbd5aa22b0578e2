//! Warns, with an Event, of an add-on for which nobody does the work.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use hubside_core::{
    client::{Client, Error},
    events::{Event, Events},
    instance,
    source::Source,
};
use smol_str::SmolStr;

use crate::{PROGRAM, index::caches::Caches, settings::Settings};

const SCAN_EVERY: Duration = Duration::from_secs(1);
/// An instance may be starting along with its add-ons.
const UNCLAIMED_AFTER: Duration = Duration::from_secs(10);
const ASK_AGAIN_AFTER: Duration = Duration::from_mins(1);
/// The hub drops an Event after an hour.
const REPEAT_AFTER: Duration = Duration::from_mins(30);

pub(crate) async fn run(caches: Arc<Caches>, client: Client, events: Events) {
    // By the add-on's uid and lifecycle.
    let mut due: BTreeMap<(SmolStr, Option<SmolStr>), Instant> = BTreeMap::new();
    loop {
        let (now, earlier, mut running) = (Instant::now(), std::mem::take(&mut due), None);
        let addons: Vec<_> =
            caches.addons.read().objects().filter(|addon| !addon.deleting).cloned().collect();
        for addon in addons {
            let Ok(view) = &addon.view else { continue };
            let is_foreign =
                !(caches.settings.manages(view) || view.is_stock_managed() || view.is_self_managed());
            let lost_configs = caches.settings.warning(view);
            if !is_foreign && lost_configs.is_none() {
                continue;
            }
            let key = (addon.uid.clone(), view.lifecycle.clone());
            let first = if is_foreign { now + UNCLAIMED_AFTER } else { now };
            let at = *earlier.get(&key).unwrap_or(&first);
            let due = due.entry(key).or_insert(at);
            if *due > now {
                continue;
            }
            let (reason, note) = if let Some(warning) = lost_configs {
                ("ConfigsNotRolledOut", warning.to_owned())
            } else {
                if running.is_none() {
                    running = Some(running_lifecycles(&client).await);
                }
                let lifecycle = view.lifecycle.clone().unwrap_or_default();
                if running.iter().flatten().all(|running| running.contains(&lifecycle)) {
                    *due = now + ASK_AGAIN_AFTER;
                    continue;
                }
                ("LifecycleUnclaimed", unclaimed(&lifecycle, &caches.settings))
            };
            tracing::warn!(addon = %addon.key, "{note}");
            events.record(Event::warning(caches.addons.kind(), &addon, reason, note));
            *due = now + REPEAT_AFTER;
        }
        tokio::time::sleep(SCAN_EVERY).await;
    }
}

fn unclaimed(lifecycle: &str, ours: &Settings) -> String {
    format!(
        "OCM's add-on manager skips the lifecycle {lifecycle:?}, and no running addon-indexer is known to have it, \
         so nobody installs the add-on. This instance has {:?}",
        ours.lifecycle
    )
}

/// `None` if the hub does not answer. An instance that may not read Leases knows only of itself.
async fn running_lifecycles(client: &Client) -> Option<BTreeSet<SmolStr>> {
    match instance::find::<Settings>(&Source::Hub(client.clone()), PROGRAM).await {
        Ok(found) => {
            let running = found.into_iter().filter(|instance| instance.leader.is_some());
            Some(running.map(|instance| instance.settings.lifecycle).collect())
        }
        Err(error) => {
            matches!(error.downcast_ref(), Some(Error::Refused { code: 403, .. })).then(BTreeSet::new)
        }
    }
}
