//! The command line of an upstream's drills, and the running of both sides.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, panic, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use hubside_testhub::{interrupt, workspace};
use parking_lot::Mutex;
use serde_json::Value;

use super::report::{Report, Row};
use super::{Drill, Hub, Outcome, Plan, Side, Upstream};
use crate::Node;
use crate::chart::text;
use crate::program::output;

/// Runs drills on a stock hub, and on one with Hubside.
#[derive(Parser)]
struct Args {
    /// The folder with the upstreams' programs and manifests
    #[arg(long, value_name = "DIR")]
    upstream: PathBuf,
    /// The folder for the JSON and the logs [default: target/drills]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Run only the drills whose names start so
    names: Vec<String>,
}

/// What the hubs of one run share.
struct Run<'a> {
    upstream: Upstream,
    output: &'a Path,
    versions: Mutex<BTreeMap<String, String>>,
    /// Hubs start two at a time, since a start is what needs the most CPU.
    starting: [Mutex<()>; 2],
}

/// The whole program. All plans run at once, each on two hubs of its own.
pub fn main<H: Hub>(plans: &[Plan<H>]) -> ExitCode {
    match run(&Args::parse(), plans) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run<H: Hub>(args: &Args, plans: &[Plan<H>]) -> Result<()> {
    let known: Vec<_> = plans.iter().copied().flatten().copied().flatten().map(|drill| drill.name).collect();
    for name in &args.names {
        let exists = known.iter().any(|known| known.starts_with(name));
        ensure!(exists, "no drill is called {name}. There are: {}", known.join(", "));
    }
    let upstream = Upstream::open(&args.upstream.join(H::NAME), H::FILES)?;
    let output = args.output.clone().unwrap_or_else(|| workspace::target().join("drills"));
    fs::create_dir_all(&output).with_context(|| format!("cannot create {}", output.display()))?;
    interrupt::clean_up_first()?;

    let versions = Mutex::new([(H::NAME.to_owned(), upstream.version.clone())].into());
    let run = Run { upstream, output: &output, versions, starting: Default::default() };
    let rows = at_once(plans, |plan| run.plan(plan, &args.names));
    let report = Report { versions: run.versions.into_inner(), drills: rows.into_iter().flatten().collect() };
    println!("\n{report}");
    let json = output.join(format!("{}.json", H::NAME));
    fs::write(&json, format!("{:#}\n", serde_json::to_value(&report)?))?;
    eprintln!("wrote {}", json.display());
    let failed = report.drills.iter().filter(|row| !row.failures.is_empty()).count();
    ensure!(failed == 0, "{failed} of {} drills failed; their logs are beside the JSON", report.drills.len());
    Ok(())
}

impl Run<'_> {
    fn plan<H: Hub>(&self, plan: Plan<H>, names: &[String]) -> Vec<Row> {
        let is_picked =
            |drill: &&Drill<H>| names.is_empty() || names.iter().any(|name| drill.name.starts_with(name));
        let phases: Vec<Vec<_>> = plan.iter().map(|phase| phase.iter().filter(is_picked).collect()).collect();
        let drills = phases.concat();
        if drills.is_empty() {
            return Vec::new();
        }
        let mut sides = at_once(&[Side::Stock, Side::Hubside], |&side| {
            let hub = self.start::<H>(side);
            phases
                .iter()
                .flat_map(|phase| at_once(phase, |drill| self.tell(drill, side, &hub)))
                .collect::<Vec<_>>()
        });
        let outcomes = sides.remove(0).into_iter().zip(sides.remove(0));
        let row = |(drill, (stock, hubside)): (&&Drill<H>, (Outcome, Outcome))| Row {
            name: drill.name,
            incident: drill.incident,
            failures: hubside.failures(&stock),
            stock,
            hubside,
        };
        drills.iter().zip(outcomes).map(row).collect()
    }

    fn start<H: Hub>(&self, side: Side) -> Result<H> {
        let _turn = self.starting[usize::from(side.is_ours())].lock();
        let hub = H::start(&self.upstream, side).context("cannot start the hub")?;
        let versions = versions(hub.node())?;
        self.versions.lock().extend(versions);
        Ok(hub)
    }

    fn tell<H: Hub>(&self, drill: &Drill<H>, side: Side, hub: &Result<H>) -> Outcome {
        let title = format!("{}.{side:?}", drill.name).to_lowercase();
        let mut outcome = Outcome::default();
        match hub {
            Ok(hub) => {
                eprintln!("{title} begins");
                outcome.error = (drill.story)(hub, &mut outcome).err().map(|error| format!("{error:#}"));
                let log = self.output.join(format!("{title}.log"));
                if let Err(error) = fs::write(&log, hub.logs()) {
                    eprintln!("cannot write {}: {error}", log.display());
                }
            }
            Err(error) => outcome.error = Some(format!("{error:#}")),
        }
        eprintln!("{title} ends: {}", serde_json::to_string(&outcome).unwrap_or_default());
        outcome
    }
}

/// Those of Kubernetes, of etcd and of the charts that are installed.
fn versions(node: &Node) -> Result<Vec<(String, String)>> {
    let kubernetes = node.request("GET", "/version", &Value::Null)?;
    let etcd = output(node.command("etcd")?.arg("--version"))?;
    let etcd =
        etcd.lines().find_map(|line| line.strip_prefix("etcd Version: ")).context("etcd has no version")?;
    let releases: Vec<Value> =
        serde_json::from_str(&node.helm(&["list", "--all-namespaces", "--output=json"])?)?;
    let charts = releases.iter().filter_map(|release| text(&release["chart"]).rsplit_once('-'));
    let versions =
        [("Kubernetes", text(&kubernetes["gitVersion"])), ("etcd", etcd)].into_iter().chain(charts);
    Ok(versions.map(|(name, version)| (name.to_owned(), version.to_owned())).collect())
}

/// `work` on each item, each on a thread of its own.
fn at_once<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| work(item))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
            .collect()
    })
}
