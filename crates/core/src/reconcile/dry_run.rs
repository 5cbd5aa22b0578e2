//! `--dry-run`: says each write once, and counts the objects that still need one.

use std::{collections::HashMap, sync::LazyLock};

use parking_lot::Mutex;
use prometheus::IntGauge;

use crate::{metrics, object::Key};

static DIFFERING: LazyLock<IntGauge> = LazyLock::new(|| {
    metrics::gauge("hubside_dry_run_differing_objects", "Objects that a dry run would write; else 0.")
});

/// The writes that a dry run has held back: for each object, the reason by action.
#[derive(Debug)]
pub struct DryRun(Mutex<HashMap<Key, HashMap<&'static str, String>>>);

impl DryRun {
    /// `Some` if `enabled`. The gauge exists either way.
    pub fn when(enabled: bool) -> Option<Self> {
        DIFFERING.set(0);
        enabled.then(|| Self(Mutex::default()))
    }

    /// Records that we would `action` the object. It is logged unless it was before, for the same `reason`.
    pub fn differs(&self, object: &Key, action: &'static str, reason: &str) {
        let mut held = self.0.lock();
        if held.entry(object.clone()).or_default().insert(action, reason.to_owned()).as_deref()
            != Some(reason)
        {
            tracing::info!(%object, action, reason, "dry run: would write");
        }
        metrics::set_count(&DIFFERING, held.len());
    }

    /// Records that the object needs none of `actions`, or is gone.
    pub fn agrees(&self, object: &Key, actions: &[&str]) {
        let mut held = self.0.lock();
        let Some(writes) = held.get_mut(object) else { return };
        writes.retain(|action, _| !actions.contains(action));
        if writes.is_empty() {
            held.remove(object);
        }
        metrics::set_count(&DIFFERING, held.len());
    }
}
