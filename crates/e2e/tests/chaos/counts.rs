//! How often each fault occurred, and how much there was to check.

use std::collections::BTreeMap;
use std::fmt;

use parking_lot::Mutex;

use super::faults::Fault;

#[derive(Default)]
pub(super) struct Counts {
    faults: Mutex<BTreeMap<Fault, usize>>,
    checked: Mutex<BTreeMap<&'static str, usize>>,
}

impl Counts {
    pub(super) fn occurred(&self, fault: Fault) {
        *self.faults.lock().entry(fault).or_default() += 1;
    }

    pub(super) fn checked(&self, what: &'static str, count: usize) {
        *self.checked.lock().entry(what).or_default() += count;
    }

    pub(super) fn of(&self, fault: Fault) -> usize {
        self.faults.lock().get(&fault).copied().unwrap_or_default()
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.faults
            .lock()
            .iter()
            .try_for_each(|(fault, count)| writeln!(formatter, "{count:>8}  {fault:?} occurred"))?;
        self.checked
            .lock()
            .iter()
            .try_for_each(|(what, count)| writeln!(formatter, "{count:>8}  {what} checked"))
    }
}
