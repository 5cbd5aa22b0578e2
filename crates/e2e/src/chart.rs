//! The four Helm charts.

pub mod values;

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use hubside_testhub::tools::HELM;
use hubside_testhub::{Kind, With, command, workspace};
use serde_json::Value;

use crate::program::output;

const NAMESPACE: &str = "hubside";

/// A service, by the name of its crate, binary and chart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Chart {
    /// Such as `taint-controller`.
    pub name: &'static str,
    /// The namespace that the manual and `deploy/` use.
    pub namespace: &'static str,
    /// The files of `charts/library/values` that its values end with.
    pub shared_values: &'static [&'static str],
    /// What the names of its own metrics start with.
    pub metric_prefix: &'static str,
}

/// taint-controller.
pub const TAINT: Chart = Chart {
    name: "taint-controller",
    namespace: NAMESPACE,
    shared_values: &["dry-run", "controller", "common"],
    metric_prefix: "hubside_taint",
};
/// addon-indexer.
pub const ADDON: Chart = Chart {
    name: "addon-indexer",
    namespace: NAMESPACE,
    shared_values: &["dry-run", "api", "serving", "controller", "common"],
    metric_prefix: "hubside_addon",
};
/// scheduler-watcher.
pub const WATCHER: Chart = Chart {
    name: "scheduler-watcher",
    // KubeFleet denies pods outside `fleet-*` and `kube-*`.
    namespace: "fleet-hubside",
    shared_values: &["api", "serving", "controller", "common"],
    metric_prefix: "hubside_watcher",
};
/// interpreter-service.
pub const INTERPRETER: Chart = Chart {
    name: "interpreter-service",
    namespace: NAMESPACE,
    shared_values: &["serving", "common"],
    metric_prefix: "hubside_interpreter",
};
/// All four.
pub const CHARTS: [Chart; 4] = [TAINT, ADDON, WATCHER, INTERPRETER];

impl Chart {
    /// Its folder in `charts/`, or in the folder that `TEST_CHARTS` names.
    pub fn folder(self) -> PathBuf {
        workspace::root().join(env::var_os("TEST_CHARTS").unwrap_or_else(|| "charts".into())).join(self.name)
    }

    /// The tag of its image.
    pub fn app_version(self) -> Result<String> {
        let chart: Value = serde_saphyr::from_str(&fs::read_to_string(self.folder().join("Chart.yaml"))?)?;
        Ok(chart["appVersion"].as_str().context("Chart.yaml has no appVersion")?.to_owned())
    }

    /// Its `ci/*-values.yaml`, and the values that the manual recommends.
    pub fn samples(self) -> Result<Vec<PathBuf>> {
        let files = fs::read_dir(self.folder().join("ci"))?.map(|file| Ok(file?.path()));
        let mut files = files.collect::<Result<Vec<_>>>()?;
        files.sort();
        files.push(self.folder().join("values-recommended.yaml"));
        Ok(files)
    }

    /// Its namespace, in which only restricted pods may run.
    pub fn restricted_namespace(self) -> Value {
        Kind::NAMESPACE
            .named(self.namespace)
            .with_label("pod-security.kubernetes.io/enforce", "restricted")
            .with_label("pod-security.kubernetes.io/warn", "restricted")
    }

    /// `helm template`, for a release named like the chart.
    pub fn template(self) -> Result<Command> {
        let mut helm = command(HELM.path()?);
        helm.args(["template", "--namespace", self.namespace, self.name]).arg(self.folder());
        Ok(helm)
    }

    /// The rule groups of its `PrometheusRule`.
    pub fn alerts(self) -> Result<Vec<Value>> {
        let rendered = objects(&output(self.template()?.arg("--set=prometheusRule.enabled=true"))?)?;
        Ok(items(&only(&rendered, "PrometheusRule")?["spec"]["groups"]).cloned().collect())
    }
}

/// The documents of a manifest.
pub fn objects(manifest: &str) -> Result<Vec<Value>> {
    Ok(serde_saphyr::from_multiple(manifest)?)
}

/// The one object of a kind.
pub fn only<'a>(objects: &'a [Value], kind: &str) -> Result<&'a Value> {
    objects.iter().find(|object| object["kind"] == kind).with_context(|| format!("the chart has no {kind}"))
}

/// The items of a list, which may be absent.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A string, which may be absent.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
