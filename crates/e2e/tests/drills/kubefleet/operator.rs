//! What an operator does with scheduler-watcher. On a stock hub, each step does nothing.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hubside_e2e::Binaries;
use hubside_e2e::chart::{WATCHER, items, text};
use hubside_e2e::drill::{Hub, Outcome, time_until, wait};
use hubside_e2e::node::Release;
use hubside_e2e::program::output;
use hubside_testhub::{Kind, With};
use serde_json::{Value, json};

use crate::LIMIT;
use crate::agent::ACCOUNT;
use crate::hub::KubeFleet;

/// `stuck` takes five minutes for "long", which a drill does not wait.
const STUCK: &str = "scheduler-watcher stuck --after=10s --output=json";

impl KubeFleet {
    fn release(&self) -> Result<Option<Release<'_>>> {
        self.side.is_ours().then(|| self.node().release(WATCHER)).transpose()
    }

    pub(crate) fn install(&self) -> Result<()> {
        self.release()?.map_or(Ok(()), |release| release.upgrade(&[]))
    }

    /// Deletes our leader's pod, and waits for the next leader.
    pub(crate) fn restart_leader(&self) -> Result<()> {
        let Some(release) = self.release()? else { return Ok(()) };
        let leader = release.leader()?;
        self.delete(Kind::new("v1", "Pod"), &format!("{}/{leader}", release.namespace))?;
        wait("another pod leads", || Ok(release.leader()? != leader))
    }

    /// Replaces the hub agent with the bridged one, and connects it as the service's page says.
    pub(crate) fn bridge(&self) -> Result<()> {
        let Some(release) = self.release()? else { return Ok(()) };
        let binding =
            Kind::new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding").named("hub-agent-hubside");
        self.create(&binding.with(json!({
            "roleRef": { "kind": "ClusterRole", "name": "scheduler-watcher-consumer" },
            "subjects": [{ "kind": "ServiceAccount", "namespace": "fleet-system", "name": "hub-agent-sa" }],
        })))?;
        let node = self.node();
        let environment = [
            "HUBSIDE_URL=https://scheduler-watcher.fleet-hubside.svc:8443".to_owned(),
            format!(
                "HUBSIDE_TOKEN_FILE={}",
                node.write("token", self.token(ACCOUNT, &["hubside"])?)?.display()
            ),
            format!("HUBSIDE_CA_FILE={}", node.write("ca.crt", release.authority()?)?.display()),
        ];
        self.agent.run(node, &self.agent.bridged, &environment)?;
        wait("the bridge is in use", || {
            Ok(self.agent.logs().contains("taking wake-ups from scheduler-watcher"))
        })
    }

    /// Runs a line in an administrator's shell, and answers a question with yes.
    pub(crate) fn shell(&self, line: &str) -> Result<String> {
        let program = self.node().share(Binaries::under_test().path(WATCHER.name))?;
        let folder = program.parent().context("the program has no folder")?;
        let script = format!("PATH={}:$PATH; echo y | {{ {line}\n}}", folder.display());
        output(self.node().command("sh")?.args(["-c", &script]))
    }

    /// The rows that one of our commands prints as JSON.
    pub(crate) fn rows(&self, line: &str) -> Result<Vec<Value>> {
        let printed = self.shell(line)?;
        serde_json::from_str(&printed).with_context(|| format!("`{line}` printed {printed}"))
    }

    /// Expects `explain` to name `step` for a cluster, and to give `words` as the reason. A step may be `A or B`.
    pub(crate) fn explains(
        &self,
        outcome: &mut Outcome,
        placement: &str,
        cluster: &str,
        step: &str,
        words: &str,
    ) {
        if self.side.is_ours() {
            let mut said = String::new();
            let found = time_until(LIMIT, || {
                let rows = self.rows(&format!("scheduler-watcher explain {placement} --output=json"))?;
                let row = rows.into_iter().find(|row| row["cluster"] == cluster).unwrap_or_default();
                let next = row["step"].as_str().unwrap_or("none");
                said = [next, text(&row["reason"]), text(&row["message"])].join("; ");
                Ok(step.split(" or ").any(|step| step == next) && said.contains(words))
            });
            outcome.note(format!("explain: {}", said.trim_end_matches("; ")));
            outcome.expect(found.is_some(), &format!("explain names the step {step}, and says \"{words}\""));
        }
    }

    /// Expects `stuck` to list a placement for `cause`, which may be `A or B`, and gives the command that it prints.
    pub(crate) fn finds(&self, outcome: &mut Outcome, placement: &str, cause: &str) -> Option<String> {
        if !self.side.is_ours() {
            return None;
        }
        let mut row = Value::Null;
        let found = time_until(LIMIT, || {
            row = self.rows(STUCK)?.into_iter().find(|row| row["placement"] == placement).unwrap_or_default();
            Ok(cause.split(" or ").any(|cause| row["cause"] == cause))
        });
        let also = items(&row["also"]).map(|other| text(&other["cause"]));
        outcome.note(format!(
            "stuck: {}",
            [text(&row["cause"])].into_iter().chain(also).collect::<Vec<_>>().join(", ")
        ));
        outcome.expect(found.is_some(), &format!("stuck names the cause {cause}"));
        row["command"].as_str().map(str::to_owned)
    }

    /// [`Self::finds`], and then runs the command. Gives the time at which that began.
    pub(crate) fn frees(&self, outcome: &mut Outcome, placement: &str, cause: &str) -> Instant {
        let command = self.finds(outcome, placement, cause).context("stuck prints none");
        let start = Instant::now();
        if let Err(error) = command.and_then(|command| self.shell(&command)) {
            outcome.expect(false, &format!("a command that succeeds: {error:#}"));
        }
        start
    }

    pub(crate) fn service_logs(&self) -> String {
        self.release().ok().flatten().map(|release| release.logs()).unwrap_or_default()
    }
}

/// How long after `start` the fleet had recovered, if it did.
pub(crate) fn time_since(start: Instant, has_recovered: impl Fn() -> bool) -> Option<Duration> {
    time_until(LIMIT, || Ok(has_recovered())).map(|_| start.elapsed())
}
