//! No request fails while pods are replaced, and a rollout that cannot end leaves the old pods at work.

use std::time::Duration;

use anyhow::{Result, ensure};
use hubside_e2e::chart::{ADDON, INTERPRETER};
use hubside_e2e::program::output;
use hubside_testhub::holds_for;
use serde_json::Value;

use crate::caller::Caller;
use crate::hub::{self, DEPLOYMENT, ready_pods, wait};

#[test]
fn no_query_fails_in_a_rolling_upgrade() -> Result<()> {
    let node = hub::shared()?;
    let release = hub::install_as(&node, "queries", ADDON, &["--set=replicaCount=2,lifecycle=queries"])?;
    let caller = Caller::start(&node, &release, Some("reader"))?;
    let load = caller.load(&release)?;
    for round in 0..2 {
        release.upgrade(&[&format!("--set-string=podAnnotations.round={round}")])?;
    }
    load.none_failed()?;
    release.uninstall()
}

#[test]
fn no_webhook_call_fails_in_an_upgrade_a_stalled_one_or_a_rollback() -> Result<()> {
    let node = hub::shared()?;
    let release = hub::install_as(&node, "calls", INTERPRETER, &[])?;
    let caller = Caller::start(&node, &release, None)?;
    let load = caller.load(&release)?;
    release.upgrade(&["--set=log.level=debug"])?;

    let at_work = ready_pods(&release)?;
    let names = |pods: &[Value]| pods.iter().map(|pod| hub::name(pod).to_owned()).collect::<Vec<_>>();
    for (mistake, sign) in
        [("image.tag=absent", "ImagePull"), ("extraArgs={--no-such-flag}", "--no-such-flag")]
    {
        output(release.helm("upgrade")?.arg(&release.folder).args(["--reuse-values", "--set", mistake]))?;
        wait(&format!("a new pod shows {sign}"), || {
            Ok(release
                .pods()?
                .iter()
                .any(|pod| pod["status"]["containerStatuses"].to_string().contains(sign)))
        })?;
        release.rollback()?;
        ensure!(names(&ready_pods(&release)?) == names(&at_work), "{mistake} cost an old pod");
    }
    load.none_failed()?;
    release.uninstall()
}

#[test]
fn switching_the_autoscaler_on_keeps_the_replicas() -> Result<()> {
    let node = hub::shared()?;
    let release = hub::install_as(&node, "autoscaled", INTERPRETER, &[])?;
    let replicas =
        || Ok::<_, anyhow::Error>(node.object(DEPLOYMENT, &release.key(""))?["spec"]["replicas"].take());
    let before = hub::containers(&release)?;
    for _again in 0..2 {
        release.upgrade(&["--set=autoscaling.enabled=true"])?;
        ensure!(hub::containers(&release)? == before, "a pod was lost");
    }

    // The autoscaler now owns the count, and neither an upgrade nor a rollback takes it back.
    release.upgrade(&["--set=autoscaling.minReplicas=3"])?;
    wait("the autoscaler has acted", || Ok(replicas()? == 3))?;
    release.upgrade(&[])?;
    release.upgrade(&[])?;
    release.rollback()?;
    holds_for(Duration::from_secs(1), "there are three replicas", || Ok(replicas()? == 3))?;
    release.uninstall()
}
