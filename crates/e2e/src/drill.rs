//! The kit that all drills share. The drills are in `tests/drills/`, a program for each upstream.
//!
//! A drill is the story of one incident. It runs twice: on a stock hub, and on one with our charts at their
//! default values. Each run records an [`Outcome`], and ours must keep its promises and be no worse.

mod agent;
mod mirror;
mod outcome;
mod report;
mod run;
mod upstream;

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

pub use self::agent::Agent;
pub use self::mirror::{Change, Mirror};
pub use self::outcome::Outcome;
pub use self::run::main;
pub use self::upstream::Upstream;
use crate::Node;

/// Generous, because only a broken drill waits this long.
pub const PATIENCE: Duration = Duration::from_mins(5);

/// Which of a drill's two runs this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The upstream alone.
    Stock,
    /// The upstream with our charts.
    Hubside,
}

impl Side {
    /// Whether our charts are installed.
    pub fn is_ours(self) -> bool {
        self == Self::Hubside
    }
}

/// An upstream's hub on a node of its own, with its simulated agents.
pub trait Hub: Sized + Sync {
    /// Its folder among the upstreams, and the start of its drills' names.
    const NAME: &str;
    /// The files and folders that it needs there, besides `VERSION`.
    const FILES: &[&str];

    /// Starts the upstream's programs and, on our side, installs the charts.
    fn start(upstream: &Upstream, side: Side) -> Result<Self>;

    /// The node that it runs on.
    fn node(&self) -> &Node;

    /// What its programs and our pods have logged. It is saved after each drill.
    fn logs(&self) -> String;
}

/// One incident.
pub struct Drill<H> {
    /// Such as `ocm-cut-off`. The command line picks drills by the start of this.
    pub name: &'static str,
    /// What happens, in a line.
    pub incident: &'static str,
    /// Brings the incident about on either side. An error means that the drill did not reach its end.
    pub story: fn(&H, &mut Outcome) -> Result<()>,
}

/// The drills that share a hub, in phases. Those of one phase run at once, so none may disturb another.
pub type Plan<'a, H> = &'a [&'a [Drill<H>]];

/// How long it took until `poll` gave `true`, or `None` if that did not happen within `limit`.
pub fn time_until(limit: Duration, poll: impl FnMut() -> Result<bool>) -> Option<Duration> {
    poll_each_second(limit, poll).ok()
}

/// Waits for a step that the story cannot go on without.
pub fn wait(what: &str, poll: impl FnMut() -> Result<bool>) -> Result<()> {
    poll_each_second(PATIENCE, poll).map(drop).with_context(|| format!("waited {PATIENCE:?} until {what}"))
}

/// An error means "not yet", and the last one is reported.
fn poll_each_second(limit: Duration, mut poll: impl FnMut() -> Result<bool>) -> Result<Duration> {
    let start = Instant::now();
    loop {
        let cause = match poll() {
            Ok(true) => return Ok(start.elapsed()),
            Ok(false) => anyhow!("it never held"),
            Err(error) => error,
        };
        if start.elapsed() > limit {
            return Err(cause);
        }
        sleep(Duration::from_secs(1));
    }
}
