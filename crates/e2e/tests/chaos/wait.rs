//! Waits that allow for a starved machine, and tasks in the background.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use hubside_testhub::Outcome;

/// The bound for whatever has no tighter one.
pub(super) const BOUND: Duration = Duration::from_mins(1);
const POLL_EVERY: Duration = Duration::from_millis(250);
/// Time beyond this in one poll is the machine's, and is not held against the services.
const MOST_FOR_ONE_POLL: Duration = Duration::from_millis(500);

/// The pause between two runs, and what to run.
pub(super) type Task<'a> = (Duration, Box<dyn FnMut() + Send + 'a>);

/// Polls until `bound` is used up, on a clock that slows down when the polls do. An error means "not yet".
pub(super) fn within_bound<O: Outcome>(
    bound: Duration,
    what: &str,
    mut poll: impl FnMut() -> Result<O>,
) -> Result<O::Value> {
    let mut used = Duration::ZERO;
    loop {
        let start = Instant::now();
        let cause = match poll().map(Outcome::reached) {
            Ok(Some(value)) => return Ok(value),
            Ok(None) => anyhow!("it never held"),
            Err(error) => error,
        };
        if used >= bound {
            return Err(cause.context(format!("it took more than {bound:?} until {what}")));
        }
        sleep(POLL_EVERY);
        used += start.elapsed().min(MOST_FOR_ONE_POLL);
    }
}

/// Runs `work`, and meanwhile each task over and over.
pub(super) fn with_background<T>(tasks: Vec<Task>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_done = &AtomicBool::new(false);
    thread::scope(|scope| {
        for (pause, mut task) in tasks {
            scope.spawn(move || {
                while !is_done.load(Ordering::Relaxed) {
                    task();
                    sleep(pause);
                }
            });
        }
        let _stop = StopOnDrop(is_done);
        work()
    })
}

pub(super) fn joined<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_poll_does_not_use_up_the_bound_but_many_polls_do() {
        let mut polls = 0;
        let outcome = within_bound(2 * MOST_FOR_ONE_POLL, "it is done", || {
            polls += 1;
            if polls == 1 {
                sleep(3 * MOST_FOR_ONE_POLL);
            }
            Ok(false)
        });
        assert!(outcome.is_err());
        assert!((3..=4).contains(&polls), "{polls}");
    }
}
