//! Tests share one hub. Each names its objects after itself, and gives its add-ons a lifecycle value of its
//! own, so that it is one shard and leaves the others alone.

use std::{collections::BTreeMap, process::Command, sync::LazyLock};

use anyhow::{Result, ensure};
use hubside_testhub::{
    Account, Crds, Hub, Kind, Proxy, Service, With, eventually, eventually_eq, ocm,
    proxy::{Call, Calls, Verb},
    rule,
};
use serde_json::{Value, json};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_addon-indexer");
pub(crate) const LIFECYCLE: &str = "addon.open-cluster-management.io/lifecycle";
pub(crate) const TIER: &str = "addon.open-cluster-management.io/tier";
pub(crate) const INSTALLATIONS: &str = "managedclusteraddons";

pub(crate) static HUB: LazyLock<Hub> = LazyLock::new(|| Hub::with_crds(&[Crds::Ocm]).unwrap());
static WRITER: LazyLock<Account> = LazyLock::new(|| HUB.account("writer", &writer_rules()).unwrap());

pub(crate) fn reader_rules() -> Vec<Value> {
    let read = ["get", "list", "watch"];
    vec![
        rule(ocm::CLUSTER.group(), &["managedclusters", "placements", "placementdecisions"], &read),
        rule(ocm::ADDON.group(), &["clustermanagementaddons", INSTALLATIONS], &read),
    ]
}

pub(crate) fn writer_rules() -> Vec<Value> {
    let writes = [
        rule(ocm::ADDON.group(), &[INSTALLATIONS], &["create", "patch", "delete"]),
        rule(ocm::ADDON.group(), &["clustermanagementaddons/finalizers"], &["update"]),
        rule("coordination.k8s.io", &["leases"], &["get", "list", "create", "update"]),
        rule(ocm::ADDON.group(), &["clustermanagementaddons"], &["patch"]),
        rule("events.k8s.io", &["events"], &["create"]),
    ];
    [reader_rules(), writes.into()].concat()
}

/// The add-on NAME, the placement `default/NAME` with one decision, and the clusters `NAME-a`, `NAME-b`, ….
/// Methods take clusters as a string of their letters.
pub(crate) struct Scene {
    pub(crate) name: &'static str,
    pub(crate) placement: String,
    pub(crate) proxy: Proxy,
}

impl Scene {
    pub(crate) fn new(name: &'static str, clusters: &str, chosen: &str) -> Result<Self> {
        let scene =
            Self { name, placement: format!("default/{name}"), proxy: Proxy::start_as(&HUB, &WRITER.token)? };
        for cluster in scene.clusters(clusters) {
            HUB.ensure_namespace(&cluster)?;
            HUB.create(&ocm::cluster(&cluster, "True"))?;
        }
        HUB.create(&ocm::placement(&scene.placement))?;
        HUB.create(&ocm::decision(&scene.placement, 1, &scene.clusters(chosen)))?;
        HUB.create(&ocm::addon(name, &[&scene.placement]).with_annotation(LIFECYCLE, name))?;
        Ok(scene)
    }

    /// A scene whose add-on a running service has installed on all its clusters.
    pub(crate) fn rolled_out(name: &'static str, clusters: &str, flags: &[&str]) -> Result<(Self, Service)> {
        let scene = Self::new(name, clusters, clusters)?;
        let service = scene.start(flags)?;
        scene.expect_on(clusters)?;
        expect_count(&service, "installed", clusters.len())?;
        scene.proxy.clear_calls();
        Ok((scene, service))
    }

    pub(crate) fn cluster(&self, letter: char) -> String {
        format!("{}-{letter}", self.name)
    }

    pub(crate) fn clusters(&self, letters: &str) -> Vec<String> {
        letters.chars().map(|letter| self.cluster(letter)).collect()
    }

    pub(crate) fn key(&self, letter: char) -> String {
        format!("{}/{}", self.cluster(letter), self.name)
    }

    /// Starts the service behind the proxy, with only the permissions that the manual lists.
    pub(crate) fn start(&self, flags: &[&str]) -> Result<Service> {
        let mut command = self.proxy.command(BINARY);
        Service::start(self.run(&mut command).args(flags))
    }

    /// Holds and rollouts are off, unless a later flag switches them on.
    pub(crate) fn run<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.args(["run", "--leader-elect=false", "--removal-grace=200ms", "--lifecycle", self.name]);
        // A test hub that is starved of CPU must not cost the Lease. Every leader here releases it when it goes.
        command.args(["--leader-elect-lease-duration=5m", "--leader-elect-renew-deadline=4m"]);
        command.args(["--max-removals=none", "--rollout=false"])
    }

    pub(crate) fn choose(&self, letters: &str) -> Result<()> {
        self.set_decision(&ocm::decision_status(&self.clusters(letters)))
    }

    pub(crate) fn set_decision(&self, status: &Value) -> Result<()> {
        HUB.patch_status(ocm::DECISION, &ocm::decision_key(&self.placement, 1), status).map(drop)
    }

    pub(crate) fn list_placements(&self, placements: &[&str]) -> Result<()> {
        HUB.patch(ocm::ADDON, self.name, &json!({ "spec": ocm::addon("", placements)["spec"] })).map(drop)
    }

    pub(crate) fn metadata(&self, letter: char) -> Result<Value> {
        Ok(HUB.object(ocm::INSTALLATION, &self.key(letter))?["metadata"].take())
    }

    /// The add-on's.
    pub(crate) fn annotations(&self) -> Result<Value> {
        Ok(HUB.object(ocm::ADDON, self.name)?["metadata"]["annotations"].take())
    }

    /// Waits until the add-on's annotation shows this hold, and returns it.
    pub(crate) fn expect_hold(&self, removals: usize, reasons: &[&str]) -> Result<Value> {
        let mut hold = Value::Null;
        eventually_eq("the hold is on the add-on", &json!([removals, reasons]), || {
            hold = serde_json::from_str(self.annotations()?["hubside.io/hold"].as_str().unwrap_or("null"))?;
            let reasons: Vec<_> =
                hold["causes"].as_array().into_iter().flatten().map(|cause| &cause["reason"]).collect();
            Ok(json!([hold["removals"], reasons]))
        })?;
        Ok(hold)
    }

    pub(crate) fn expect_event(&self, reason: &str, text: &str) -> Result<()> {
        let about = format!("fieldSelector=involvedObject.name={},reason={reason}", self.name);
        eventually(&format!("the add-on has an Event {reason} that says {text}"), || {
            let events = HUB.list_where(Kind::new("v1", "Event"), &about)?;
            Ok(events
                .iter()
                .any(|event| event["message"].as_str().is_some_and(|message| message.contains(text))))
        })
    }

    pub(crate) fn installed(&self) -> Result<String> {
        let found =
            HUB.list_where(ocm::INSTALLATION, &format!("fieldSelector=metadata.name={}", self.name))?;
        Ok(found
            .iter()
            .filter_map(|object| object["metadata"]["namespace"].as_str()?.chars().last())
            .collect())
    }

    pub(crate) fn expect_on(&self, letters: &str) -> Result<()> {
        eventually_eq("the add-on is on just these clusters", &letters, || self.installed())
    }

    pub(crate) fn writes(&self) -> Vec<Call> {
        self.proxy.calls(&Calls::to(INSTALLATIONS).writes())
    }

    /// Each write so far, as `Verb letter`, with how often it was made.
    pub(crate) fn write_counts(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        for call in self.writes() {
            let letter = call.uri.split('/').nth(5).and_then(|cluster| cluster.chars().last()).unwrap();
            *counts.entry(format!("{:?} {letter}", call.verb)).or_default() += 1;
        }
        counts
    }

    /// The first page of each list of the installations in all namespaces.
    pub(crate) fn whole_lists(&self) -> Vec<Call> {
        let mut lists = self.proxy.calls(&Calls::to(INSTALLATIONS).verb(Verb::List));
        lists.retain(|list| !list.uri.contains("continue=") && !list.uri.contains("/namespaces/"));
        lists
    }

    pub(crate) fn deletes(&self) -> usize {
        self.proxy.calls(&Calls::to(INSTALLATIONS).verb(Verb::Delete)).len()
    }

    pub(crate) fn assert_writes(&self, want: &[&str]) {
        assert_eq!(self.write_counts(), want.iter().map(|write| ((*write).to_owned(), 1)).collect());
    }
}

pub(crate) fn expect_count(service: &Service, state: &str, count: usize) -> Result<()> {
    let read = || service.count("hubside_addon_installations", &[("state", state)]);
    eventually_eq(&format!("so many installations are {state}"), &(count as u64), read)
}

/// Waits until two more confirmations have ended with `result`.
pub(crate) fn expect_unconfirmed(service: &Service, result: &str) -> Result<()> {
    let read = || service.count("hubside_addon_confirmations_total", &[("result", result)]);
    let before = read()?;
    eventually("two more confirmations have failed", || Ok(read()? >= before + 2))
}

pub(crate) fn get(service: &Service, path: &str) -> Result<Value> {
    let reply = service.http().get(path)?;
    ensure!(reply.status == 200, "{path} gave {}: {}", reply.status, reply.body);
    reply.json()
}

/// What a command that must succeed prints.
pub(crate) fn stdout(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// The one line of a command that must fail.
pub(crate) fn refusal(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let message = String::from_utf8(output.stderr)?;
    ensure!(!output.status.success() && output.stdout.is_empty(), "{command:?} did not fail");
    ensure!(message.lines().count() == 1, "{command:?} said more than one line: {message}");
    Ok(message.trim_end().to_owned())
}
