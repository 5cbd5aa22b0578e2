//! A copy of one kind's objects, and of what happened to them. Reading it costs the hub nothing.

use std::collections::BTreeMap;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hubside_testhub::objects::key;
use hubside_testhub::{Api, Kind};
use parking_lot::Mutex;
use serde_json::Value;

const PAUSE: Duration = Duration::from_secs(1);

/// Follows a watch until its last clone is dropped, and lists again when the watch breaks.
#[derive(Clone)]
pub struct Mirror(Arc<Mutex<Seen>>);

/// One version of an object.
#[derive(Clone)]
pub struct Change {
    /// When it was seen.
    pub at: Instant,
    /// Whether the object went.
    pub deleted: bool,
    /// The object, without `managedFields`.
    pub object: Arc<Value>,
}

#[derive(Default)]
struct Seen {
    objects: BTreeMap<String, Arc<Value>>,
    history: Vec<Change>,
}

impl Mirror {
    /// Starts empty, and fills as soon as the hub serves the kind.
    pub fn of(api: &Api, kind: Kind) -> Self {
        let mirror = Self(Arc::default());
        let (api, path, seen) = (api.clone(), kind.collection(""), Arc::downgrade(&mirror.0));
        thread::spawn(move || {
            while seen.strong_count() > 0 {
                let _ = follow(&api, &path, &seen);
                thread::sleep(PAUSE);
            }
        });
        mirror
    }

    /// The objects, in the order of their keys.
    pub fn items(&self) -> Vec<Arc<Value>> {
        self.0.lock().objects.values().cloned().collect()
    }

    /// The object `name` or `namespace/name`.
    pub fn get(&self, key: &str) -> Option<Arc<Value>> {
        self.0.lock().objects.get(key).cloned()
    }

    /// Every change that was seen, the oldest first.
    pub fn history(&self) -> Vec<Change> {
        self.0.lock().history.clone()
    }

    /// The changes that were seen after `start`.
    pub fn since(&self, start: Instant) -> Vec<Change> {
        self.0.lock().history.iter().filter(|change| change.at > start).cloned().collect()
    }
}

fn follow(api: &Api, path: &str, seen: &Weak<Mutex<Seen>>) -> Result<()> {
    let seen = || seen.upgrade().context("the mirror is gone");
    let mut list = api.request("GET", path, &Value::Null)?;
    seen()?.lock().replace(serde_json::from_value(list["items"].take())?);
    let version = list["metadata"]["resourceVersion"].as_str().context("a list has no version")?;
    let lines =
        api.http().lines(&format!("{path}?watch=true&timeoutSeconds=86400&resourceVersion={version}"))?;
    loop {
        let line = lines.recv_timeout(PAUSE);
        let seen = seen()?;
        if line != Err(RecvTimeoutError::Timeout) {
            let mut event: Value = serde_json::from_str(&line?)?;
            ensure!(event["type"] != "ERROR", "the watch has expired");
            seen.lock().record(event["object"].take(), event["type"] == "DELETED");
        }
    }
}

impl Seen {
    fn record(&mut self, mut object: Value, deleted: bool) {
        object["metadata"].as_object_mut().and_then(|metadata| metadata.remove("managedFields"));
        let object = Arc::new(object);
        if deleted {
            self.objects.remove(&key(&object));
        } else {
            self.objects.insert(key(&object), object.clone());
        }
        self.history.push(Change { at: Instant::now(), deleted, object });
    }

    /// Records how a list differs from what is known. An object that was made again has been deleted.
    fn replace(&mut self, listed: Vec<Value>) {
        let same = |one: &Value, other: &Value, field| one["metadata"][field] == other["metadata"][field];
        for known in self.objects.clone().into_values() {
            if !listed.iter().any(|object| same(object, &known, "uid")) {
                self.record(Arc::unwrap_or_clone(known), true);
            }
        }
        for object in listed {
            if !self.objects.get(&key(&object)).is_some_and(|known| same(&object, known, "resourceVersion")) {
                self.record(object, false);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_second_list_shows_what_the_broken_watch_missed() {
        let object = |name, uid, version| json!({ "metadata": { "name": name, "uid": uid, "resourceVersion": version } });
        let mut seen = Seen::default();
        seen.replace(vec![object("kept", 1, 1), object("edited", 2, 2), object("remade", 3, 3)]);
        seen.history.clear();
        seen.replace(vec![object("kept", 1, 1), object("edited", 2, 4), object("remade", 5, 5)]);
        let changes: Vec<_> =
            seen.history.iter().map(|change| (key(&change.object), change.deleted)).collect();
        assert_eq!(changes, [("remade".into(), true), ("edited".into(), false), ("remade".into(), false)]);
    }
}
