//! A folder that is read again while serving. After a broken edit the last good set keeps serving.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    sync::Arc,
    thread,
    time::Duration,
};

use anyhow::Result;
use hubside_core::{manifest::File, metrics};
use parking_lot::{Mutex, RwLock};

use super::{Customizations, read};
use crate::{api::pair::Pair, metrics::METRICS};

/// How long a changed folder must stay as it is. A file may be half written, or a volume half swapped.
const SETTLE: Duration = Duration::from_millis(100);
const MAX_SETTLE_ATTEMPTS: usize = 10;

pub(crate) struct Folder {
    path: Option<PathBuf>,
    current: RwLock<Arc<Customizations>>,
    /// The folder's last good set, and the pairs whose scripts stay in `current` even if that lacks them.
    loaded: Mutex<(Arc<Customizations>, BTreeSet<Pair>)>,
    /// A hash of what the folder last held, good or broken, so that each edit is compiled and reported once.
    digest: Mutex<u64>,
}

impl Folder {
    /// Fails if the folder is broken: there is no good set to fall back on.
    pub(crate) fn open(path: Option<PathBuf>) -> Result<Self> {
        let files = read(path.as_deref());
        let folder = Self {
            path,
            current: RwLock::default(),
            loaded: Mutex::default(),
            digest: Mutex::new(digest(&files)),
        };
        folder.serve(Customizations::from_files(&files?)?);
        Ok(folder)
    }

    pub(crate) fn current(&self) -> Arc<Customizations> {
        self.current.read().clone()
    }

    pub(crate) fn loaded(&self) -> Arc<Customizations> {
        Arc::clone(&self.loaded.lock().0)
    }

    pub(crate) fn keep(&self, pairs: &BTreeSet<Pair>) {
        let mut loaded = self.loaded.lock();
        if loaded.1 != *pairs {
            loaded.1.clone_from(pairs);
            self.publish(&loaded.0, pairs);
        }
    }

    fn publish(&self, set: &Customizations, kept: &BTreeSet<Pair>) {
        let next = set.with_kept(&self.current(), kept);
        *self.current.write() = Arc::new(next);
    }

    /// Blocks. Calls that have begun finish with the scripts that they began with.
    pub(crate) fn reread(&self) {
        let mut last = self.digest.lock();
        let mut before = *last;
        for _ in 0..MAX_SETTLE_ATTEMPTS {
            let files = read(self.path.as_deref());
            let now = digest(&files);
            if now == *last {
                return;
            }
            if now == before {
                *last = now;
                return self.reload(files);
            }
            before = now;
            thread::sleep(SETTLE);
        }
    }

    fn reload(&self, files: Result<Vec<File>>) {
        match files.and_then(|files| Customizations::from_files(&files)) {
            Ok(set) => {
                self.serve(set);
                METRICS.reloads.inc();
            }
            Err(error) => {
                let error = format!("{error:#}");
                tracing::error!(error, "cannot reload the customizations, serving the last good set");
                METRICS.customizations_stale.set(1);
                METRICS.reload_errors.inc();
            }
        }
    }

    fn serve(&self, set: Customizations) {
        for warning in &set.warnings {
            tracing::warn!(warning, "part of the customizations is not used");
        }
        let (customizations, pairs) = (set.count, set.pairs().count());
        let mut loaded = self.loaded.lock();
        self.publish(&set, &loaded.1);
        loaded.0 = Arc::new(set);
        tracing::info!(customizations, pairs, "loaded the customizations");
        metrics::set_count(&METRICS.customizations, customizations);
        METRICS.customizations_stale.set(0);
    }
}

fn digest(files: &Result<Vec<File>>) -> u64 {
    let mut hasher = DefaultHasher::new();
    files.as_ref().map_err(|error| format!("{error:#}")).hash(&mut hasher);
    hasher.finish()
}
