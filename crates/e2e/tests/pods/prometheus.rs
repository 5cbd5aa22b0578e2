//! Prometheus, set up from `deploy/prometheus`, finds the services, and has all that the rules and the dashboard read.

use std::collections::BTreeSet;
use std::fs::{self, File};

use anyhow::{Context, Result, ensure};
use hubside_e2e::Node;
use hubside_e2e::chart::{CHARTS, items, text};
use hubside_e2e::program::{self, output};
use hubside_testhub::tools::Tool;
use hubside_testhub::{Http, Process, command, eventually, eventually_eq, objects::key, workspace};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::hub::POD;

/// Debian's build, which has promtool, lacks Kubernetes discovery.
const PROMETHEUS: Tool = Tool { program: "prometheus", package: "prometheus=2.34.0" };
/// The series of these appear only with what they count.
const ON_DEMAND: [&str; 3] = ["rest_client_requests_total", "hubside_interpreter_requests_total", "ALERTS"];

pub(crate) fn reads_all_that_is_shipped(node: &Node) -> Result<()> {
    let promtool = program::promtool()?;
    for pod in node.list_where(POD, "labelSelector=hubside/job")? {
        let scraped = node.http().get(&POD.path(&format!("{}:8080/proxy/metrics", key(&pod))))?.body;
        let scraped = File::open(node.write("metrics", scraped)?)?;
        output(command(&promtool).args(["check", "metrics"]).stdin(scraped)).context(key(&pod))?;
    }
    let (_process, api) = start(node)?;
    let mut jobs = CHARTS.map(|chart| chart.name).repeat(2);
    jobs.sort_unstable();
    let job = |series: &Value| text(&series["metric"]["job"]).to_owned();
    eventually_eq("Prometheus scrapes each pod once", &jobs, || {
        let mut up: Vec<_> = query(&api, "up == 1")?.iter().map(job).collect();
        up.sort();
        Ok(up)
    })?;
    ensure!(query(&api, "up")?.len() == jobs.len(), "Prometheus has more targets than there are pods");

    let rules = api.get("/api/v1/rules")?.json()?;
    let rules: Vec<_> = items(&rules["data"]["groups"]).flat_map(|group| items(&group["rules"])).collect();
    let (summary, panels) = (dashboard_queries("stat")?, dashboard_queries("timeseries")?);
    ensure!(
        !rules.is_empty() && !summary.is_empty() && !panels.is_empty(),
        "there are no rules, or no panels"
    );
    for panel in &panels {
        // A busy panel hides the series that are zero.
        let all = panel.trim_end_matches(" > 0");
        eventually(&format!("there is data for {panel}"), || Ok(!query(&api, all)?.is_empty()))?;
    }
    for figure in &summary {
        eventually(&format!("{figure} says that all is well"), || {
            Ok(query(&api, &format!("({figure}) == 0"))?.len() == 1)
        })?;
    }
    eventually_eq("each pod's CPU shows", &jobs.len(), || {
        Ok(query(&api, "process_cpu_seconds_total > 0")?.len())
    })?;
    let expressions = rules
        .iter()
        .map(|rule| text(&rule["query"]))
        .chain(summary.iter().chain(&panels).map(String::as_str));
    let selectors: BTreeSet<_> = expressions.flat_map(selectors).collect();
    for selector in &selectors {
        let is_on_demand = ON_DEMAND.iter().any(|name| selector.starts_with(name));
        ensure!(is_on_demand || !query(&api, selector)?.is_empty(), "no service has {selector}");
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

fn start(node: &Node) -> Result<(Process, Http)> {
    let shipped = node.share(workspace::root().join("deploy/prometheus"))?;
    let mut config: Value = serde_saphyr::from_str(&fs::read_to_string(shipped.join("scrape.yaml"))?)?;
    config["global"] = json!({ "scrape_interval": "2s" });
    config["rule_files"] = json!([shipped.join("rules.yaml")]);
    config["scrape_configs"][0]["kubernetes_sd_configs"][0]["kubeconfig_file"] =
        json!(node.folder().join("etc/kubeconfig"));
    let process = Process::spawn(
        node.command(PROMETHEUS.pinned_path()?)?
            .args([
                "--web.listen-address=127.0.0.1:9090",
                "--storage.tsdb.path=/tmp/prometheus",
                "--config.file",
            ])
            .arg(node.write("prometheus.yml", config.to_string())?),
    )?;
    let api = Http::plain(node.forward("127.0.0.1:9090")?)?;
    process.wait_until("Prometheus is ready", || Ok(api.get("/-/ready")?.status == 200))?;
    Ok((process, api))
}

fn query(api: &Http, expression: &str) -> Result<Vec<Value>> {
    let form = format!("query={}", utf8_percent_encode(expression, NON_ALPHANUMERIC));
    let reply = api.send("POST", "/api/v1/query", "application/x-www-form-urlencoded", form.as_bytes())?;
    ensure!(reply.status == 200, "{expression}: {}", reply.body);
    Ok(items(&reply.json()?["data"]["result"]).cloned().collect())
}

/// Those of one type of panel, with the variables that Grafana would fill in.
fn dashboard_queries(panel_type: &str) -> Result<Vec<String>> {
    let dashboard = fs::read_to_string(workspace::root().join("deploy/grafana/dashboard.json"))?;
    let namespaces = CHARTS.map(|chart| chart.namespace).join("|");
    let dashboard = dashboard
        .replace("$namespace", &namespaces)
        .replace("$job", &CHARTS.map(|chart| chart.name).join("|"));
    let dashboard: Value = serde_json::from_str(&dashboard.replace("$__rate_interval", "1m"))?;
    let targets = items(&dashboard["panels"])
        .filter(|panel| panel["type"] == panel_type)
        .flat_map(|panel| items(&panel["targets"]));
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
