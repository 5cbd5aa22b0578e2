//! Prometheus, set up from `deploy/prometheus`, finds the services, and has all that the rules and the dashboard read.

use std::collections::BTreeSet;
use std::fs::{self, File};

use anyhow::{Context, Result, ensure};
use hubside_testhub::tools::Tool;
use hubside_testhub::{
    Http, Hub, Process, Scratch, command, eventually, eventually_eq, free_port, workspace,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::pod::Pod;
use crate::chart::{CHARTS, items, text};
use crate::program::{self, output};

/// Debian's build, which has promtool, lacks Kubernetes discovery.
const PROMETHEUS: Tool = Tool { program: "prometheus", package: "prometheus=2.34.0" };
/// Its series for a status code appears with the first such reply.
const BY_STATUS: &str = "rest_client_requests_total";

pub(super) fn check(hub: &Hub, pods: &[Pod]) -> Result<()> {
    let (promtool, folder) = (program::promtool()?, Scratch::new()?);
    for pod in pods {
        let scraped = File::open(folder.write("metrics", pod.service.metrics()?.0)?)?;
        output(command(&promtool).args(["check", "metrics"]).stdin(scraped)).context(pod.chart.name)?;
        pod.announce(hub)?;
    }
    let (_process, api) = start(hub, &folder)?;
    let mut jobs = CHARTS.map(|chart| chart.name);
    jobs.sort_unstable();
    let job = |series: &Value| text(&series["metric"]["job"]).to_owned();
    eventually_eq("Prometheus scrapes each service once", &jobs.to_vec(), || {
        let mut up: Vec<_> = query(&api, "up == 1")?.iter().map(job).collect();
        up.sort();
        Ok(up)
    })?;
    ensure!(query(&api, "up")?.len() == jobs.len(), "Prometheus has more targets than there are services");

    let rules = api.get("/api/v1/rules")?.json()?;
    let rules: Vec<_> = items(&rules["data"]["groups"]).flat_map(|group| items(&group["rules"])).collect();
    let panels = dashboard_queries(&jobs.join("|"))?;
    ensure!(!rules.is_empty() && !panels.is_empty(), "there are no rules, or no panels");
    for panel in &panels {
        eventually(&format!("there is data for {panel}"), || Ok(!query(&api, panel)?.is_empty()))?;
    }
    let expressions = rules.iter().map(|rule| text(&rule["query"])).chain(panels.iter().map(String::as_str));
    let selectors: BTreeSet<_> = expressions.flat_map(selectors).collect();
    for selector in &selectors {
        let wanted = if selector.starts_with(BY_STATUS) { BY_STATUS } else { selector };
        ensure!(!query(&api, wanted)?.is_empty(), "no service has {selector}");
    }
    for rule in &rules {
        eventually(&format!("{} is quiet", rule["name"]), || {
            Ok(query(&api, text(&rule["query"]))?.is_empty())
        })?;
    }
    println!(
        "{} rules and {} dashboard queries read {} selectors",
        rules.len(),
        panels.len(),
        selectors.len()
    );
    Ok(())
}

fn start(hub: &Hub, folder: &Scratch) -> Result<(Process, Http)> {
    let shipped = workspace::root().join("deploy/prometheus");
    let mut config: Value = serde_saphyr::from_str(&fs::read_to_string(shipped.join("scrape.yaml"))?)?;
    config["global"] = json!({ "scrape_interval": "1s" });
    config["scrape_configs"][0]["kubernetes_sd_configs"][0]["kubeconfig_file"] = json!(hub.kubeconfig());
    folder.write("prometheus.yml", config.to_string())?;
    fs::copy(shipped.join("rules.yaml"), folder.path().join("rules.yaml"))?;
    let port = free_port()?;
    let process = Process::spawn(
        command(PROMETHEUS.path()?)
            .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"])
            .arg(format!("--web.listen-address=127.0.0.1:{port}"))
            .current_dir(folder.path()),
    )?;
    let api = Http::plain(port)?;
    process.wait_until("Prometheus is ready", || Ok(api.get("/-/ready")?.status == 200))?;
    Ok((process, api))
}

fn query(api: &Http, expression: &str) -> Result<Vec<Value>> {
    let form = format!("query={}", utf8_percent_encode(expression, NON_ALPHANUMERIC));
    let reply = api.send("POST", "/api/v1/query", "application/x-www-form-urlencoded", form.as_bytes())?;
    ensure!(reply.status == 200, "{expression}: {}", reply.body);
    Ok(items(&reply.json()?["data"]["result"]).cloned().collect())
}

/// With the variables that Grafana would fill in.
fn dashboard_queries(jobs: &str) -> Result<Vec<String>> {
    let dashboard = fs::read_to_string(workspace::root().join("deploy/grafana/dashboard.json"))?;
    let namespaces = CHARTS.map(|chart| chart.namespace).join("|");
    let dashboard = dashboard.replace("$namespace", &namespaces).replace("$job", jobs);
    let dashboard: Value = serde_json::from_str(&dashboard.replace("$__rate_interval", "1m"))?;
    let targets = items(&dashboard["panels"]).flat_map(|panel| items(&panel["targets"]));
    Ok(targets.map(|target| text(&target["expr"]).to_owned()).collect())
}

/// Each `name{labels}` of an expression. Ours never name a metric without labels.
fn selectors(expression: &str) -> impl Iterator<Item = &str> {
    expression.split_inclusive('}').filter_map(|piece| {
        let before_name =
            piece[..piece.find('{')?].trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        Some(&piece[before_name.len()..])
    })
}
