//! Waits for a change on scheduler-watcher's stream, or on a watch.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hubside_testhub::{Lines, Service};
use serde::Deserialize;

const PATIENCE: Duration = Duration::from_mins(1);

/// An event of `/v1/changes`.
#[derive(Debug, Deserialize)]
pub struct Change {
    cluster: String,
    /// What changed.
    pub reasons: Vec<String>,
    /// The placements that were woken.
    pub placements: Vec<String>,
}

/// Opens the stream.
pub fn follow(watcher: &Service) -> Result<Lines> {
    watcher.http().lines("/v1/changes")
}

/// Skips the events of other clusters.
pub fn next_for(stream: &Lines, cluster: &str) -> Result<Change> {
    next_matching(stream, &format!("an event for {cluster}"), |line| {
        let change = line.strip_prefix("data:").map(serde_json::from_str::<Change>).transpose()?;
        Ok(change.filter(|change| change.cluster == cluster))
    })
}

/// Reads a stream or a watch until `pick` takes a line.
pub fn next_matching<T>(
    lines: &Lines,
    what: &str,
    mut pick: impl FnMut(&str) -> Result<Option<T>>,
) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let line = lines.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        if let Some(picked) = pick(&line.with_context(|| format!("waiting for {what}"))?)? {
            return Ok(picked);
        }
    }
}
