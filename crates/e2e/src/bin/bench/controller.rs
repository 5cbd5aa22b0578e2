//! The benchmark of a service that watches a hub.

use std::fmt::Display;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_e2e::Binaries;
use hubside_testhub::objects::key;
use hubside_testhub::proxy::{ANY, Calls, Verb};
use hubside_testhub::{Crds, Hub, Kind, Lines, Proxy, Service, within};
use serde_json::Value;

use super::Options;
use super::measure::{self, Phase, mib, report};

const CHANGES_PER_VISIT: usize = 10;
const RELIST_PATIENCE: Duration = Duration::from_mins(10);

/// A controller's fleet, and the changes to it. `Display` gives its size.
pub(super) trait Fleet: Display + Sync {
    const SERVICE: &str;
    const FLAGS: &[&str];
    const CRDS: Crds;

    /// Creates objects that need no write from the service.
    fn populate(&self, hub: &Hub) -> Result<()>;

    /// Opens the watch or the stream on which the effects of changes show.
    fn follow(&self, hub: &Hub, service: &Service) -> Result<Lines>;

    /// Makes the change of this number, waits for its effect, and gives the time between the two.
    ///
    /// It may also make a routine write of a cluster's agent, outside that time.
    fn change(&self, hub: &Hub, effects: &Lines, number: usize) -> Result<Duration>;

    /// Objects that churn creates and deletes, under a name that it never uses again.
    fn visitors(name: &str) -> Vec<Value>;

    /// Reports what only this service has.
    fn summarize(&self, _service: &Service) -> Result<()> {
        Ok(())
    }
}

pub(super) fn run<F: Fleet>(fleet: &F, binaries: &Binaries, options: &Options) -> Result<()> {
    eprintln!("Starting a hub with {fleet}");
    let hub = Hub::with_crds(&[F::CRDS])?;
    fleet.populate(&hub)?;
    let binary = binaries.path(F::SERVICE);
    let start = |mut command: Command| Service::start(command.arg("run").args(F::FLAGS).args(&options.flags));

    report(F::SERVICE, fleet);
    let began = Instant::now();
    let service = start(hub.command(&binary))?;
    report("ready after", format!("{:.2?} ({:?} of CPU)", began.elapsed(), service.cpu_time()?));
    settle(&service)?;
    let (effects, mut number) = (fleet.follow(&hub, &service)?, 0_usize);
    measure::idle_and_loaded(&service, options, "change", |phase, period| {
        measure::repeat(period, || {
            number += 1;
            if phase == Phase::Churn && number.is_multiple_of(CHANGES_PER_VISIT) {
                come_and_go(&hub, &F::visitors(&format!("visitor-{number}")))?;
            }
            fleet.change(&hub, &effects, number - 1)
        })
    })?;
    fleet.summarize(&service)?;
    service.terminate()?;

    // Only this second process goes through the proxy, which would have added to the latencies.
    let proxy = Proxy::start(&hub)?;
    relist(&proxy, &start(proxy.command(&binary))?)
}

pub(super) fn peak_heap_mib<F: Fleet>(fleet: &F, binaries: &Binaries) -> Result<f64> {
    let hub = Hub::with_crds(&[F::CRDS])?;
    fleet.populate(&hub)?;
    let service = Service::spawn(hub.command(binaries.path(F::SERVICE)).arg("run").args(F::FLAGS))?;
    measure::peak_heap_mib(&service, || {
        service.wait_until_ready()?;
        service.wait_until("it leads", || service.is_leader())?;
        let effects = fleet.follow(&hub, &service)?;
        (0..10).try_for_each(|number| fleet.change(&hub, &effects, number).map(drop))
    })
}

/// Whatever the service keeps of a deleted object then shows as growth.
fn come_and_go(hub: &Hub, objects: &[Value]) -> Result<()> {
    objects.iter().try_for_each(|object| hub.create(object).map(drop))?;
    objects.iter().try_for_each(|object| hub.delete(Kind::of(object)?, &key(object)))
}

/// Waits until a pass over the fleet no longer uses CPU.
fn settle(service: &Service) -> Result<()> {
    service.wait_until("the service has settled", || {
        let before = service.cpu_time()?;
        thread::sleep(Duration::from_millis(500));
        Ok(service.cpu_time()?.saturating_sub(before) <= Duration::from_millis(10))
    })
}

fn relist(proxy: &Proxy, service: &Service) -> Result<()> {
    settle(service)?;
    let first_list = service.peak_rss_mib()?;
    service.reset_peak_rss()?;
    proxy.clear_calls();
    let watches = proxy.expire_watches(ANY);
    within(RELIST_PATIENCE, "every kind is listed and watched again", || {
        Ok(proxy.open_watches(ANY) >= watches && !proxy.calls(&Calls::all().verb(Verb::List)).is_empty())
    })?;
    settle(service)?;
    let peak = service.peak_rss_mib()?;
    report(
        "peak during a relist",
        format!("{} ({:.2} times the first list's)", mib(peak), peak / first_list),
    );
    Ok(())
}
