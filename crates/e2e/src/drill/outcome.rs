//! What one run of a drill cost, and whether ours passes.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

/// Counts, by what they count.
pub(super) type Counts = BTreeMap<String, usize>;

/// What a story records. A count is compared with the other side's of the same name.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub(super) lost: Counts,
    pub(super) falsely_reported: Counts,
    pub(super) recovery: Option<Recovery>,
    pub(super) notes: Vec<String>,
    /// Why the story did not reach its end.
    pub(super) error: Option<String>,
    #[serde(skip)]
    unmet: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Recovery {
    Seconds(u64),
    Never,
}

impl Outcome {
    /// Records how many of `what` were lost, also if none was.
    pub fn lost(&mut self, count: usize, what: &str) {
        self.lost.insert(what.to_owned(), count);
    }

    /// Records how many of `what` the hub showed to be other than they were.
    pub fn falsely_reported(&mut self, count: usize, what: &str) {
        self.falsely_reported.insert(what.to_owned(), count);
    }

    /// Records how long recovery took. `None` says that it did not come.
    pub fn recovered(&mut self, after: Option<Duration>) {
        self.recovery = Some(after.map_or(Recovery::Never, |after| Recovery::Seconds(after.as_secs())));
    }

    /// Records anything else that a reader of the JSON should know.
    pub fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    /// Checks a promise. It binds only our side, and the story goes on either way.
    pub fn expect(&mut self, is_kept: bool, promise: &str) {
        if !is_kept {
            self.unmet.push(promise.to_owned());
        }
    }

    /// Promises that nothing recorded so far was lost or falsely reported, and that any recovery came.
    pub fn expect_no_harm(&mut self) {
        let harm = self.lost.iter().chain(&self.falsely_reported).filter(|(_, count)| **count > 0);
        self.unmet.extend(harm.map(|(what, _)| format!("no {what}")));
        self.expect(self.recovery != Some(Recovery::Never), "a recovery");
    }

    /// Why this outcome of ours fails. Recovery may take longer than on stock, as some guards are delays.
    pub(super) fn failures(&self, stock: &Self) -> Vec<String> {
        let mut failures: Vec<_> = self.unmet.iter().map(|promise| format!("expected: {promise}")).collect();
        failures.extend(self.error.iter().map(|error| format!("did not end with Hubside: {error}")));
        if let Some(error) = &stock.error {
            failures.push(format!("did not end on stock: {error}"));
            return failures;
        }
        for (ours, theirs) in [(&self.lost, &stock.lost), (&self.falsely_reported, &stock.falsely_reported)] {
            let worse = ours.iter().filter(|(what, count)| *count > theirs.get(*what).unwrap_or(&0));
            failures.extend(worse.map(|(what, _)| format!("worse than stock: {what}")));
        }
        if self.recovery == Some(Recovery::Never) && stock.recovery != Some(Recovery::Never) {
            failures.push("worse than stock: no recovery".to_owned());
        }
        failures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ours_fails_for_a_broken_promise_an_unfinished_story_or_more_harm_than_stock() {
        type Story = fn(&mut Outcome);
        let cases: [(Story, Story, &[&str]); 8] = [
            (|ours| ours.lost(1, "pods"), |stock| stock.lost(1, "pods"), &[]),
            (|ours| ours.lost(2, "pods"), |stock| stock.lost(1, "pods"), &["worse than stock: pods"]),
            (
                |ours| ours.falsely_reported(1, "pods"),
                |stock| stock.lost(9, "pods"),
                &["worse than stock: pods"],
            ),
            (|ours| ours.recovered(Some(Duration::MAX)), |stock| stock.recovered(Some(Duration::ZERO)), &[]),
            (|ours| ours.recovered(None), |_| (), &["worse than stock: no recovery"]),
            (|ours| ours.expect(false, "a halt"), |stock| stock.expect(false, "more"), &["expected: a halt"]),
            (|_| (), |stock| stock.error = Some("no hub".into()), &["did not end on stock: no hub"]),
            (
                |ours| {
                    ours.lost(1, "pods");
                    ours.expect_no_harm();
                },
                |stock| stock.lost(5, "pods"),
                &["expected: no pods"],
            ),
        ];
        for (number, (our_story, stock_story, wanted)) in cases.into_iter().enumerate() {
            let (mut ours, mut stock) = (Outcome::default(), Outcome::default());
            our_story(&mut ours);
            stock_story(&mut stock);
            assert_eq!(ours.failures(&stock), wanted, "case {number}");
        }
    }
}
