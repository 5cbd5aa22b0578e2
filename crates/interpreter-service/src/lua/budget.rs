//! The time and memory that one request may spend on its scripts, conversions included.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

const MEBIBYTE: usize = 1 << 20;

/// Clones share one deadline.
#[derive(Clone)]
pub(super) struct Budget {
    deadline: Arc<Mutex<Instant>>,
    pub(super) time: Duration,
    /// The limit on Lua's own heap. What is made outside Lua gets fractions of it.
    pub(super) bytes: usize,
}

impl Budget {
    pub(super) fn new(time: Duration, mebibytes: u16) -> Self {
        Self {
            deadline: Arc::new(Mutex::new(Instant::now())),
            time,
            bytes: usize::from(mebibytes) * MEBIBYTE,
        }
    }

    /// Starts the time of the next request.
    pub(super) fn restart(&self) {
        *self.deadline.lock() = Instant::now() + self.time;
    }

    pub(super) fn check_time(&self) -> mlua::Result<()> {
        if Instant::now() < *self.deadline.lock() { Ok(()) } else { Err(mlua::Error::runtime("out of time")) }
    }

    /// The limit on a table as JSON, and on a patch. Both can be far larger than the table.
    pub(super) fn json_bytes(&self) -> usize {
        (self.bytes / 2).min(32 * MEBIBYTE)
    }

    /// The limit on the paths of empty members. Many paths under one long name outgrow their object.
    pub(super) fn path_bytes(&self) -> usize {
        self.json_bytes() / 2
    }
}

/// An error's message alone, without mlua's name for its kind.
pub(super) fn describe(error: mlua::Error) -> String {
    match error {
        mlua::Error::RuntimeError(message) | mlua::Error::MemoryError(message) => message,
        other => other.to_string(),
    }
}
