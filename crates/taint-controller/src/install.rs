//! Our own side of the take-over, in which an admission policy stands the stock controllers down.
//!
//! [`take_over`] says whether that policy is in force, [`readiness`] lets it open when we do not work, and
//! [`clean_up`] leaves nothing behind that the stock controller cannot undo.

pub(crate) mod clean_up;
pub(crate) mod readiness;
pub(crate) mod take_over;
