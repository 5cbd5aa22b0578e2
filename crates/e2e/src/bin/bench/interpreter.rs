//! interpreter-service's benchmark.

use std::num::NonZeroUsize;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use hubside_e2e::Binaries;
use hubside_e2e::webhook::{self, Webhook, request};
use hubside_testhub::{Kind, With};
use serde_json::{Value, json};

use super::Options;
use super::measure::{self, report};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Pad each object to about this size
    #[arg(long, value_name = "KIB", default_value = "2")]
    object_kib: usize,
    /// Member clusters in each status aggregation
    #[arg(long, default_value = "10")]
    members: usize,
    /// Callers at a time
    #[arg(long, default_value = "4")]
    connections: NonZeroUsize,
    /// Ask about the example custom kind, which Lua answers, instead of built-in kinds
    #[arg(long)]
    lua: bool,
}

pub(super) fn run(args: &Args, binaries: &Binaries, options: &Options) -> Result<()> {
    let requests = args.requests()?;
    let webhook = Webhook::start(binaries, &options.flags)?;
    let Args { object_kib, members, connections, lua } = args;
    let source = if *lua { "Lua" } else { "native" };
    let work = format!("{source}, {object_kib} KiB objects, {members} members, {connections} callers");
    report("interpreter-service", work);
    requests.iter().try_for_each(|request| webhook.ask(request).map(drop))?;

    measure::idle_and_loaded(&webhook.service, options, "request", |_, period| {
        thread::scope(|scope| {
            let spawn = |_| scope.spawn(|| call(&webhook, &requests, period));
            let mut latencies = Vec::new();
            for caller in (0..connections.get()).map(spawn).collect::<Vec<_>>() {
                latencies.extend(caller.join().map_err(|_| anyhow!("a caller panicked"))??);
            }
            Ok(latencies)
        })
    })
}

pub(super) fn peak_heap_mib(args: &Args, binaries: &Binaries) -> Result<f64> {
    let (requests, webhook) = (args.requests()?, Webhook::start(binaries, &[])?);
    measure::peak_heap_mib(&webhook.service, || {
        requests.iter().cycle().take(100).try_for_each(|request| webhook.send(request).map(drop))
    })
}

fn call(webhook: &Webhook, requests: &[String], period: Duration) -> Result<Vec<Duration>> {
    measure::repeat(period, || {
        let start = Instant::now();
        let reply = webhook.send(&requests[fastrand::usize(..requests.len())])?;
        // Parsing each reply would cost the caller more than the request cost the service.
        ensure!(reply.contains(r#""successful":true"#), "the webhook failed: {reply:.400}");
        Ok(start.elapsed())
    })
}

impl Args {
    fn requests(&self) -> Result<Vec<String>> {
        let (desired, observed) = if self.lua { webhook::worker_pool_pair()? } else { deployment_pair() };
        let mut retained = vec![(desired.clone(), observed.clone())];
        if !self.lua {
            retained.extend([webhook::service_pair(), webhook::pod_pair()]);
        }
        let status = &observed["status"];
        let member = |n| json!({ "clusterName": format!("member-{n}"), "applied": true, "status": status });
        let members = json!({ "aggregatedStatus": (0..self.members).map(member).collect::<Vec<_>>() });

        let (desired, observed) = (self.padded(&desired), self.padded(&observed));
        let on_workload = [
            request("InterpretReplica", &desired, json!({})),
            request("ReviseReplica", &desired, json!({ "replicas": 2 })),
            request("InterpretDependency", &desired, json!({})),
            request("AggregateStatus", &desired, members),
            request("InterpretStatus", &observed, json!({})),
            request("InterpretHealth", &observed, json!({})),
        ];
        let retain = |(desired, observed): &(Value, Value)| {
            request("Retain", &self.padded(desired), json!({ "observedObject": self.padded(observed) }))
        };
        on_workload.into_iter().chain(retained.iter().map(retain)).collect()
    }

    /// Pads with many small members, which cost a parser more than one long string would.
    fn padded(&self, object: &Value) -> Value {
        const ANNOTATION_BYTES: usize = 64;
        let missing = (self.object_kib * 1024).saturating_sub(object.to_string().len());
        let annotation = |n| (format!("example.com/note-{n:07}"), "x".repeat(ANNOTATION_BYTES - 30));
        let annotations: Value = (0..missing / ANNOTATION_BYTES).map(annotation).collect();
        object.clone().with(json!({ "metadata": { "annotations": annotations } }))
    }
}

fn deployment_pair() -> (Value, Value) {
    let (pod, _) = webhook::pod_pair();
    let desired = Kind::new("apps/v1", "Deployment").named("shop/web").with(json!({
        "metadata": { "generation": 1, "annotations": { "resourcetemplate.karmada.io/generation": "1" } },
        "spec": { "replicas": 5, "template": { "spec": pod["spec"] } },
    }));
    let status = json!({
        "observedGeneration": 1,
        "replicas": 3,
        "updatedReplicas": 3,
        "readyReplicas": 3,
        "availableReplicas": 3,
    });
    (desired.clone(), desired.with(json!({ "spec": { "replicas": 3 }, "status": status })))
}
