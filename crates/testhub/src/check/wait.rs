//! Polling, for things that happen in other processes.

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

/// Generous, because only a failing test waits this long.
const PATIENCE: Duration = Duration::from_mins(1);
const INTERVAL: Duration = Duration::from_millis(50);

/// What a poll may return: `true` or `Some` ends the wait.
pub trait Outcome {
    /// What the wait then returns.
    type Value;
    /// `None` while the wait goes on.
    fn reached(self) -> Option<Self::Value>;
}

impl Outcome for bool {
    type Value = ();
    fn reached(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn reached(self) -> Self {
        self
    }
}

/// Polls for up to a minute. An error means "not yet", and the last one is reported.
pub fn eventually<O: Outcome>(what: &str, poll: impl FnMut() -> Result<O>) -> Result<O::Value> {
    within(PATIENCE, what, poll)
}

/// [`eventually`], for a value. A failure shows the last one seen.
pub fn eventually_eq<T, W>(what: &str, wanted: &W, mut poll: impl FnMut() -> Result<T>) -> Result<()>
where
    T: PartialEq<W> + Debug,
    W: Debug + ?Sized,
{
    eventually(what, || {
        let found = poll()?;
        ensure!(found == *wanted, "wanted {wanted:?}, found {found:?}");
        Ok(true)
    })
}

/// [`eventually`], with a deadline of the caller's.
pub fn within<O: Outcome>(
    limit: Duration,
    what: &str,
    mut poll: impl FnMut() -> Result<O>,
) -> Result<O::Value> {
    let deadline = Instant::now() + limit;
    loop {
        let cause = match poll().map(Outcome::reached) {
            Ok(Some(value)) => return Ok(value),
            Ok(None) => anyhow!("it never held"),
            Err(error) => error,
        };
        if Instant::now() > deadline {
            return Err(cause.context(format!("waited {limit:?} until {what}")));
        }
        sleep(INTERVAL);
    }
}

/// Fails as soon as `poll` gives `false` or an error, or else returns after `period`.
pub fn holds_for(period: Duration, what: &str, mut poll: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    loop {
        let held = poll().with_context(|| format!("checking that {what}"))?;
        ensure!(held, "after {:.1?} it no longer held that {what}", start.elapsed());
        if start.elapsed() >= period {
            return Ok(());
        }
        sleep(INTERVAL);
    }
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[test]
    fn a_wait_outlasts_errors_and_reports_the_last() {
        let mut polls = [Err(anyhow!("not up")), Ok(None), Ok(Some(7))].into_iter();
        assert_eq!(eventually("it is there", || polls.next().unwrap()).unwrap(), 7);

        let error = within::<bool>(Duration::ZERO, "it is up", || bail!("refused")).unwrap_err();
        assert_eq!(format!("{error:#}"), "waited 0ns until it is up: refused");
    }

    #[test]
    fn one_lapse_fails_a_hold() {
        let mut polls = [true, false].into_iter();
        assert!(holds_for(PATIENCE, "it stays", || Ok(polls.next().unwrap())).is_err());
        assert!(holds_for(INTERVAL, "it stays", || Ok(true)).is_ok());
    }
}
