//! What is measured in the same way for every service.

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use hubside_testhub::Service;

use super::Options;

const CHURN_SAMPLES: u32 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Timed,
    Churn,
}

pub(super) fn report(name: &str, value: impl Display) {
    println!("{name:<24}{value}");
}

pub(super) fn mib(value: f64) -> String {
    format!("{value:.1} MiB")
}

/// Repeats `step`, which gives its own latency, until `period` is over.
pub(super) fn repeat(period: Duration, mut step: impl FnMut() -> Result<Duration>) -> Result<Vec<Duration>> {
    let start = Instant::now();
    let mut latencies = vec![step()?];
    while start.elapsed() < period {
        latencies.push(step()?);
    }
    Ok(latencies)
}

/// Measures `service` idle, then under `load`, which runs for a period and gives each `unit`'s latency.
pub(super) fn idle_and_loaded(
    service: &Service,
    options: &Options,
    unit: &str,
    mut load: impl FnMut(Phase, Duration) -> Result<Vec<Duration>>,
) -> Result<()> {
    let before = service.cpu_time()?;
    thread::sleep(options.idle);
    let idle = service.cpu_time()?.saturating_sub(before);
    report("idle memory", mib(service.rss_mib()?));
    let share = 100.0 * idle.div_duration_f64(options.idle);
    report("idle CPU", format!("{share:.1}% of a core ({} ms in {:?})", idle.as_millis(), options.idle));

    let mut load = |phase, period| load(phase, period).inspect_err(|_| eprintln!("{}", service.log_tail()));
    let before = service.cpu_time()?;
    let mut latencies = load(Phase::Timed, options.duration)?;
    let cpu = service.cpu_time()?.saturating_sub(before);
    latencies.sort_unstable();
    let count = u32::try_from(latencies.len()).context("too many samples")?;
    let [p50, p99, max] = [50, 99, 100].map(|percent| percentile(&latencies, percent));
    report(&format!("{unit}s"), format!("{count} in {:?}", options.duration));
    report(&format!("CPU per {unit}"), format!("{:.1?} ({cpu:?} in all)", cpu / count));
    report("latency", format!("p50 {p50:.1?}, p99 {p99:.1?}, max {max:.1?}"));
    report("peak memory", mib(service.peak_rss_mib()?));

    if let Some(churn) = options.churn {
        let (period, mut count) = (churn / CHURN_SAMPLES, 0);
        for sample in 1..=CHURN_SAMPLES {
            count += load(Phase::Churn, period)?.len();
            let memory = mib(service.rss_mib()?);
            report(&format!("churn, {:?}", period * sample), format!("{memory} after {count} {unit}s"));
        }
    }
    Ok(())
}

/// Samples the heap and stacks of `service` while `work` runs, as the kernel keeps no peak of those alone.
pub(super) fn peak_heap_mib(service: &Service, work: impl FnOnce() -> Result<()> + Send) -> Result<f64> {
    thread::scope(|scope| {
        let (working, mut peak) = (scope.spawn(work), 0.0_f64);
        while !working.is_finished() {
            peak = peak.max(service.heap_mib()?);
            thread::sleep(Duration::from_millis(10));
        }
        working.join().map_err(|_| anyhow!("the work panicked"))?.map(|()| peak)
    })
}

/// By nearest rank. `sorted` is not empty.
fn percentile(sorted: &[Duration], percent: usize) -> Duration {
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_a_sample_that_so_many_do_not_exceed() {
        let samples: Vec<_> = (1..=200).map(Duration::from_secs).collect();
        assert_eq!([50, 99, 100].map(|percent| percentile(&samples, percent).as_secs()), [100, 198, 200]);
        assert_eq!(percentile(&samples[..1], 50).as_secs(), 1);
    }
}
