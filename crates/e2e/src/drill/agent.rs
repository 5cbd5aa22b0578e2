//! The loop of a simulated agent or controller.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;

/// Repeats a step on a thread of its own, until it is dropped.
pub struct Agent(Option<(Sender<()>, JoinHandle<()>)>);

impl Agent {
    /// Pauses for `period` after each step. Like a real agent, it outlasts errors: drills cause them.
    pub fn every(period: Duration, mut step: impl FnMut() -> Result<()> + Send + 'static) -> Self {
        let (running, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            loop {
                let _ = step();
                if stopped.recv_timeout(period) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        });
        Self(Some((running, thread)))
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.0.take() {
            drop(running);
            let _ = thread.join();
        }
    }
}
