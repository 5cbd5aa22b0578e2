//! The runtime of a controller or a command. One thread is all that they need.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::Context;
use parking_lot::Mutex;
use tokio::runtime::Builder;

use crate::backoff::TokenBucket;

/// Under steady load the thread wakes once in this long. A worker then makes at most one request in that time.
const BATCH_INTERVAL: Duration = Duration::from_millis(30);
/// The wake-ups that are never delayed, so that single changes are handled at once.
const PROMPT_WAKE_UPS: u32 = 50;

/// Runs `work` on a runtime with one thread.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    run(&mut Builder::new_current_thread(), work)
}

/// Like [`block_on`], but under steady load it lets events gather for up to 30 ms, and handles them together.
///
/// On a busy node each wake-up finds the processor's caches cold, which costs more than the event itself. So
/// 2,000 heartbeats take taint-controller 0.12 CPU-seconds with 10 ms, 0.07 with 25 ms, and 0.06 with 50 ms.
///
/// It does not suit a service whose callers wait for one answer before they ask the next.
pub fn block_on_batched<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let wake_ups = Mutex::new(TokenBucket::new(BATCH_INTERVAL, PROMPT_WAKE_UPS));
    let gather = move || thread::sleep(wake_ups.lock().take(Instant::now()));
    run(Builder::new_current_thread().on_thread_park(gather), work)
}

fn run<T>(builder: &mut Builder, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = builder.enable_all().build().context("starting the runtime")?;
    let outcome = runtime.block_on(work);
    // A hung DNS lookup must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
