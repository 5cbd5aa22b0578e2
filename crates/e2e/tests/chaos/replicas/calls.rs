//! How each process must have behaved, checked on its proxy's record of calls.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hubside_testhub::Signal;
use hubside_testhub::proxy::{Call, Calls, Fault};
use serde_json::Value;

use super::{Pair, Replica};
use crate::controllers::LEASE_DURATION;
use crate::counts::Counts;
use crate::model::text;

/// A backoff from 5 ms makes eight tries in a second, and changes to the object add some.
const MOST_FAILURES_IN_A_SECOND: usize = 30;
/// taint-controller writes it beside its election's Lease, to see whether the hub accepts writes.
const PROBE_LEASE: &str = "hubside-taint-probe";

pub(crate) fn check(pair: &Pair, counts: &Counts) -> Result<()> {
    let mut lease_writes = Vec::new();
    for replica in pair.all() {
        let calls = replica.proxy.calls(&Calls::all());
        check_exit(&replica)
            .and_then(|()| check_writes(&replica, &calls))
            .and_then(|()| check_retries(&calls))
            .with_context(|| format!("{} ({})", pair.controller.name, replica.service.id()))?;
        counts.checked("processes", 1);
        counts.checked("calls to the hub", calls.len());
        let writes = calls.into_iter().filter(|call| call.is_write() && is_election(call));
        lease_writes.extend(writes.map(|call| (replica.service.id(), call)));
    }
    lease_writes.sort_by_key(|(_, call)| call.at);
    check_terms(&lease_writes, counts).context(pair.controller.name)
}

fn is_election(call: &Call) -> bool {
    let is_probe = call.uri.contains(PROBE_LEASE) || call.body.contains(PROBE_LEASE);
    call.resource == "leases" && call.uri.contains("/namespaces/default/") && !is_probe
}

/// Whether it is meant to change the fleet. taint-controller probes the hub by writing a Lease.
pub(crate) fn is_fleet_write(call: &Call) -> bool {
    call.is_write() && call.resource != "leases"
}

fn body(call: &Call) -> Value {
    serde_json::from_str(&call.body).unwrap_or_default()
}

fn succeeded(call: &Call) -> bool {
    matches!(call.status, Some(200 | 201))
}

/// Of all faults, only the loss of its Lease may end a process.
fn check_exit(replica: &Replica) -> Result<()> {
    let (status, log) = (replica.service.exit_status(), replica.service.log());
    ensure!(!log.contains("panicked"), "it panicked");
    let Some(status) = status.filter(|status| status.signal() != Some(Signal::KILL.as_raw())) else {
        return Ok(());
    };
    let lost_lease = log.contains("could not renew the Lease") || log.contains("took the Lease");
    ensure!(status.code() == Some(lost_lease.into()), "it ended with {status}");
    Ok(())
}

fn check_writes(replica: &Replica, calls: &[Call]) -> Result<()> {
    let mut has_won = false;
    for call in calls.iter().filter(|call| call.is_write()) {
        if is_election(call) {
            has_won |= succeeded(call);
            continue;
        }
        ensure!(has_won, "it wrote to {} before it had won the Lease", call.uri);
        // A write that was on its way at the pause cannot be helped. One on a later revision was decided
        // after it.
        let revision: u64 = text(&body(call)["metadata"]["resourceVersion"]).parse().unwrap_or_default();
        ensure!(
            revision <= replica.paused_at.load(Ordering::Relaxed),
            "it wrote to {} after it was paused past its lease",
            call.uri
        );
    }
    Ok(())
}

fn check_retries(calls: &[Call]) -> Result<()> {
    let mut earlier: HashMap<_, Vec<&Call>> = HashMap::new();
    for call in calls {
        let name = text(&body(call)["metadata"]["name"]).to_owned();
        let same = earlier.entry((call.verb, call.uri.as_str(), name)).or_default();
        // Reads are shared among workers, and the election cuts a wait short at its deadline.
        if let Some(last) = same.last().filter(|_| is_fleet_write(call))
            && let Some(Fault::Throttle(seconds)) = last.fault
        {
            let waited = call.at - last.at;
            ensure!(
                waited >= Duration::from_secs(seconds.into()),
                "it repeated a write to {} after {waited:.0?}, despite Retry-After: {seconds}",
                call.uri
            );
        }
        same.push(call);
        let recent = same.iter().rev().take_while(|other| call.at - other.at < Duration::from_secs(1));
        ensure!(
            recent.filter(|other| !succeeded(other)).count() <= MOST_FAILURES_IN_A_SECOND,
            "it does not back off: {:?} {} failed more than {MOST_FAILURES_IN_A_SECOND} times in a second",
            call.verb,
            call.uri
        );
    }
    Ok(())
}

/// `lease_writes` are in order of arrival, each with its process.
fn check_terms(lease_writes: &[(u32, Call)], counts: &Counts) -> Result<()> {
    let mut term: Option<(u32, Instant)> = None;
    for (process, call) in lease_writes {
        // A release may have been applied even if its reply says nothing.
        if body(call)["spec"]["holderIdentity"] == "" {
            term = term.filter(|(holder, _)| holder != process);
        } else if succeeded(call) {
            if let Some((holder, renewed)) = term.filter(|(holder, _)| holder != process) {
                counts.checked("takeovers of an expired Lease", 1);
                let age = call.at - renewed;
                ensure!(
                    age >= LEASE_DURATION,
                    "{process} took the Lease {age:.1?} after {holder} renewed it"
                );
            }
            term = Some((*process, call.at));
        }
    }
    Ok(())
}
