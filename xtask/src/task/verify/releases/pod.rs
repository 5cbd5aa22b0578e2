//! A kubelet's part: runs the container of an installed Deployment, with only its addresses and paths replaced.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hubside_testhub::{Hub, Kind, Scratch, Service, With, command, eventually, free_port};
use serde_json::{Value, json};

use super::Cluster;
use crate::cargo::Binaries;
use crate::chart::{Chart, items, objects, only, text};
use crate::program::output;

pub(super) const SECRET: Kind = Kind::new("v1", "Secret");
const POD: Kind = Kind::new("v1", "Pod");

pub(super) struct Pod {
    pub(super) service: Service,
    pub(super) chart: Chart,
    /// What the release installed.
    pub(super) objects: Vec<Value>,
    /// The Deployment's pod, with the ports in use here.
    template: Value,
    release: String,
    root: Scratch,
}

impl Pod {
    /// Starts the pod of an installed release, and waits until both of its probes pass.
    pub(super) fn start(cluster: &Cluster, chart: Chart, release: &str) -> Result<Self> {
        Self::start_from(cluster, chart, release, &cluster.binaries)
    }

    /// [`Self::start`], with other executables than today's.
    pub(super) fn start_from(
        cluster: &Cluster,
        chart: Chart,
        release: &str,
        binaries: &Binaries,
    ) -> Result<Self> {
        let objects = objects(&output(cluster.helm(chart)?.args(["get", "manifest", release]))?)?;
        let (mut template, root) =
            (only(&objects, "Deployment")?["spec"]["template"].clone(), Scratch::new()?);
        mount_volumes(cluster, chart, &template["spec"], &root)?;
        move_to_loopback(&mut template["spec"]["containers"][0])?;

        let container = &template["spec"]["containers"][0];
        let args: Vec<_> = items(&container["args"]).map(text).collect();
        let mut command = command_in(cluster, binaries, chart, &template["spec"], &root, &args)?;
        let service = Service::spawn_on(&mut command, port(container, "http")?)?;
        for probe in ["livenessProbe", "readinessProbe"] {
            let request = &container[probe]["httpGet"];
            ensure!(port(container, text(&request["port"]))? == service.port(), "{probe} asks another port");
            service.wait_until(probe, || Ok(service.http().get(text(&request["path"]))?.status == 200))?;
        }
        Ok(Self { service, chart, objects, template, release: release.to_owned(), root })
    }

    /// The port here to which the Service `name` leads.
    pub(super) fn behind_service(&self, name: &str, service_port: u16) -> Result<u16> {
        let is_it = |object: &&Value| object["kind"] == "Service" && object["metadata"]["name"] == name;
        let spec = &self.objects.iter().find(is_it).with_context(|| format!("no Service {name}"))?["spec"];
        let labels = &self.template["metadata"]["labels"];
        ensure!(labels.clone().with(spec["selector"].clone()) == *labels, "{name} selects other pods");
        let found = items(&spec["ports"]).find(|found| found["port"] == service_port);
        let target = &found.with_context(|| format!("{name} has no port {service_port}"))?["targetPort"];
        port(&self.template["spec"]["containers"][0], text(target))
    }

    /// Runs the `kubectl exec` that the release's notes give, and returns what it prints.
    pub(super) fn follow_notes(&self, cluster: &Cluster) -> Result<String> {
        let notes = output(cluster.helm(self.chart)?.args(["get", "notes", &self.release]))?;
        let name = text(&only(&self.objects, "Deployment")?["metadata"]["name"]);
        let start =
            format!("kubectl -n {} exec deployment/{name} -- /{} ", self.chart.namespace, self.chart.name);
        let line = notes.lines().find_map(|line| line.trim().strip_prefix(&start));
        let words = line.with_context(|| format!("no `{start}` in {notes}"))?.split(' ');
        let args: Vec<_> =
            words.take_while(|word| *word != ">").map(|word| word.trim_matches('\'')).collect();
        output(&mut command_in(
            cluster,
            &cluster.binaries,
            self.chart,
            &self.template["spec"],
            &self.root,
            &args,
        )?)
    }

    /// Shows the pod to the API server as running, where discovery finds it.
    pub(super) fn announce(&self, hub: &Hub) -> Result<()> {
        let status = json!({ "status": { "phase": "Running", "podIP": "127.0.0.1" } });
        let pod = POD
            .named(&format!("{}/{}", self.chart.namespace, self.release))
            .with(self.template.clone())
            .with(status);
        hub.create(&pod).map(drop)
    }

    pub(super) fn wait_to_lead(&self) -> Result<()> {
        eventually("it wins its Lease", || self.service.is_leader()).with_context(|| self.service.log_tail())
    }

    /// Checks that the hub refused it nothing, and stops it.
    pub(super) fn stop(&self) -> Result<()> {
        let forbidden = self.service.metrics()?.sum("rest_client_requests_total", &[("code", "403")]);
        ensure!(forbidden.is_none(), "{} met a 403\n{}", self.release, self.service.log_tail());
        ensure!(self.service.terminate()?.success(), "{}", self.service.log_tail());
        Ok(())
    }

    /// Stops it, and uninstalls its release.
    pub(super) fn finish(self, cluster: &Cluster) -> Result<()> {
        self.stop()?;
        output(cluster.helm(self.chart)?.args(["uninstall", &self.release])).map(drop)
    }
}

fn port(container: &Value, name: &str) -> Result<u16> {
    let found = items(&container["ports"]).find(|port| port["name"] == name);
    Ok(found
        .and_then(|port| port["containerPort"].as_u64())
        .with_context(|| format!("no port {name}"))?
        .try_into()?)
}

/// Gives each port of the container a free one, also in the argument that listens on it.
fn move_to_loopback(container: &mut Value) -> Result<()> {
    for index in 0..items(&container["ports"]).count() {
        let free = free_port()?;
        let declared = std::mem::replace(&mut container["ports"][index]["containerPort"], free.into());
        let mut args = container["args"].as_array_mut().into_iter().flatten();
        let end = format!("=:{declared}");
        let arg = args
            .find(|arg| text(arg).ends_with(&end))
            .with_context(|| format!("nothing listens on {declared}"))?;
        *arg = text(arg).replace(&end, &format!("=127.0.0.1:{free}")).into();
    }
    Ok(())
}

fn mount_volumes(cluster: &Cluster, chart: Chart, spec: &Value, root: &Scratch) -> Result<()> {
    for mount in items(&spec["containers"][0]["volumeMounts"]) {
        let volume = items(&spec["volumes"]).find(|volume| volume["name"] == mount["name"]);
        let volume = volume.with_context(|| format!("no volume for {mount}"))?;
        let (kind, name) = match volume.get("secret") {
            Some(secret) => (SECRET, &secret["secretName"]),
            None => (Kind::new("v1", "ConfigMap"), &volume["configMap"]["name"]),
        };
        let source = cluster.hub.object(kind, &format!("{}/{}", chart.namespace, text(name)))?;
        let folder = root.path().join(text(&mount["mountPath"]).trim_start_matches('/'));
        fs::create_dir_all(&folder)?;
        for (file, data) in source["data"].as_object().into_iter().flatten() {
            let bytes = if kind == SECRET { BASE64_STANDARD.decode(text(data))? } else { text(data).into() };
            fs::write(folder.join(file), bytes)?;
        }
    }
    Ok(())
}

/// The binary with the container's environment, its mounts, and the token of its service account.
fn command_in(
    cluster: &Cluster,
    binaries: &Binaries,
    chart: Chart,
    spec: &Value,
    root: &Scratch,
    args: &[&str],
) -> Result<Command> {
    let container = &spec["containers"][0];
    let mount_paths: Vec<_> =
        items(&container["volumeMounts"]).map(|mount| text(&mount["mountPath"])).collect();
    let moved = |arg: &&str| {
        let under_root =
            |arg: String, path: &&str| arg.replace(path, &format!("{}{path}", root.path().display()));
        mount_paths.iter().fold((*arg).to_owned(), under_root)
    };
    let mut command = command(binaries.path(chart.name));
    let variables: Vec<_> = items(&container["env"])
        .map(|variable| {
            let is_namespace = variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.namespace";
            (text(&variable["name"]), if is_namespace { chart.namespace } else { text(&variable["value"]) })
        })
        .collect();
    let expanded = |arg| {
        variables.iter().fold(arg, |arg: String, (name, value)| arg.replace(&format!("$({name})"), value))
    };
    command.args(args.iter().map(moved).map(expanded)).envs(variables.iter().copied());
    if spec["automountServiceAccountToken"] == true {
        let token =
            cluster.hub.token(&format!("{}/{}", chart.namespace, text(&spec["serviceAccountName"])), &[])?;
        command.env("KUBECONFIG", cluster.hub.kubeconfig_for(&token)?);
    }
    Ok(command)
}
