//! `cordon`, `uncordon` and `drain`, on a hub where no service runs.

use std::{fs::File, process::Command, time::Duration};

use anyhow::Result;
use hubside_testhub::{
    Process, Proxy, With, eventually, ocm,
    proxy::{Calls, Fault},
    rule,
};
use serde_json::{Value, json};

use crate::{
    BINARY, HUB, cluster,
    explain::{answer, refusal},
    taints,
};

const CORDONED: &str = "hubside.io/cordoned";

fn run(line: &str) -> Command {
    let mut command = HUB.command(BINARY);
    command.args(line.split(' '));
    command
}

fn whole_taints(name: &str) -> Result<Value> {
    Ok(HUB.object(ocm::CLUSTER, name)?["spec"]["taints"].take())
}

#[test]
fn a_cordon_comes_and_goes_and_keeps_a_taint_that_was_added_meanwhile() -> Result<()> {
    let gpu = json!({"key": "gpu", "effect": "NoSelect", "timeAdded": "2026-01-02T03:04:05Z"});
    HUB.create(&cluster("fenced", "True"))?;
    assert_eq!(
        answer(&mut run("cordon fenced --dry-run"))?,
        "fenced cordoned with NoSelectIfNew (dry run)\n"
    );
    assert_eq!(whole_taints("fenced")?, Value::Null);

    let (proxy, writes) = (Proxy::start(&HUB)?, Calls::all().writes());
    let held = proxy.inject(writes.clone(), Fault::Delay(Duration::from_mins(1)));
    let cordon = Process::spawn(proxy.command(BINARY).args(["cordon", "fenced", "--reason=new\u{1b}disk"]))?;
    eventually("its write is on its way", || Ok(!proxy.calls(&writes).is_empty()))?;
    HUB.patch(ocm::CLUSTER, "fenced", &json!({"spec": {"taints": [gpu]}}))?;
    proxy.remove(held);
    assert!(cordon.wait_for_exit()?.success());
    let cordoned = whole_taints("fenced")?;
    assert_eq!(
        [&cordoned[0], &cordoned[1]["key"], &cordoned[1]["effect"]],
        [&gpu, &json!(CORDONED), &json!("NoSelectIfNew")]
    );

    assert_eq!(answer(&mut run("cordon -l shard=fenced"))?, "fenced already cordoned with NoSelectIfNew\n");
    let table = answer(&mut run("explain fenced"))?;
    assert!(table.contains("hubside.io/cordoned:NoSelectIfNew (new\\u{1b}disk)"), "{table}");

    assert_eq!(answer(&mut run("uncordon fenced fenced"))?, "fenced uncordoned\n");
    assert_eq!(whole_taints("fenced")?, json!([gpu]));
    assert_eq!(HUB.object(ocm::CLUSTER, "fenced")?["metadata"]["annotations"], Value::Null);
    Ok(())
}

#[test]
fn each_failure_gets_one_line_and_stops_no_other_cluster() -> Result<()> {
    for name in ["allowed", "forbidden", "vetoed"] {
        HUB.create(&cluster(name, "True"))?;
    }
    let may = |verb| rule(ocm::CLUSTER.group(), &["managedclusters"], &[verb]);
    let may_patch = may("patch").with(json!({"resourceNames": ["allowed", "vetoed"]}));
    let proxy = Proxy::start_as(&HUB, &HUB.account("operator", &[may("get"), may_patch])?.token)?;
    proxy.inject(Calls::all().writes().containing("/vetoed"), Fault::Status(400));

    let output =
        proxy.command(BINARY).args(["cordon", "no-such", "..", "forbidden", "vetoed", "allowed"]).output()?;
    let errors = String::from_utf8(output.stderr)?;
    let causes = [
        "named \"no-such\"",
        "named \"..\"",
        "forbidden: the hub answered 403",
        "vetoed: the hub answered 400",
    ];
    assert_eq!((output.status.code(), errors.lines().count()), (Some(1), causes.len()), "{errors}");
    assert!(errors.lines().zip(causes).all(|(line, cause)| line.contains(cause)), "{errors}");
    assert_eq!(taints(&HUB, "allowed")?, [CORDONED]);

    assert!(refusal(&mut run("cordon -l shard=no-such"))?.contains("no ManagedCluster matches"));
    assert_eq!(run("cordon --selector=").output()?.status.code(), Some(2));
    Ok(())
}

#[test]
fn a_drain_shows_its_effects_asks_and_waits_for_the_placements_that_do_not_tolerate_it() -> Result<()> {
    HUB.create(&cluster("leaving", "True"))?;
    let tolerant = json!({"spec": {"tolerations": [{"key": CORDONED}]}});
    HUB.create(&ocm::placement("drain/monitoring").with(tolerant))?;
    HUB.create(&ocm::placement("drain/web"))?;
    for placement in ["drain/monitoring", "drain/web"] {
        HUB.create(&ocm::decision(placement, 1, &["leaving", "other"]))?;
    }
    for (addon, placements) in [("logs", &["drain/web"][..]), ("probes", &["drain/web", "drain/monitoring"])]
    {
        HUB.create(&ocm::addon(addon, placements))?;
        HUB.create(&ocm::installation("leaving", addon))?;
    }
    HUB.create(
        &ocm::addon("mesh", &["drain/web"])
            .with_annotation("addon.open-cluster-management.io/lifecycle", "hubside"),
    )?;
    HUB.create(&ocm::installation("leaving", "mesh"))?;
    HUB.create(&ocm::addon("not-installed", &["drain/web"]))?;
    let answering = |text: &str, line: &str| -> Result<Command> {
        let mut command = run(line);
        command.stdin(File::open(HUB.scratch().write("answer", text)?)?);
        Ok(command)
    };

    insta::assert_snapshot!(answer(&mut run("drain leaving --dry-run"))?, @r"
    CLUSTER   OBJECT                       EFFECT
    leaving   placement drain/monitoring   tolerates the taint
    leaving   placement drain/web          drops the cluster
    leaving   add-on logs                  is removed by the stock manager, with its own settings
    leaving   add-on mesh                  stays: addon-indexer keeps it
    leaving   add-on probes                stays: a placement tolerates the taint
    leaving cordoned with NoSelect (dry run)
    ");
    for text in ["", "no\n"] {
        assert!(refusal(&mut answering(text, "drain leaving")?)?.contains("nothing was drained"));
    }
    assert_eq!(whole_taints("leaving")?, Value::Null);

    answer(&mut run("cordon leaving"))?;
    let error = refusal(&mut answering("Y\r\n", "drain leaving --timeout=1s")?)?;
    assert!(error.contains("leaving still waits for drain/web after 1s"), "{error}");
    assert_eq!(answer(&mut run("cordon leaving"))?, "leaving already cordoned with NoSelect\n");
    assert_eq!(taints(&HUB, "leaving")?, [CORDONED]);

    let drain = Process::spawn(&mut run("drain leaving --yes --timeout=0"))?;
    drain.wait_for_log("leaving waits for drain/web")?;
    HUB.patch_status(ocm::DECISION, &ocm::decision_key("drain/web", 1), &ocm::decision_status(&["other"]))?;
    assert!(drain.wait_for_exit()?.success());
    assert!(drain.log().ends_with("leaving drained; the taint is tolerated by drain/monitoring\n"));
    Ok(())
}

/// A drain of `name` behind a proxy, once it waits for a placement that keeps the cluster.
fn waiting_drain(name: &str) -> Result<(Process, Proxy)> {
    let placement = format!("{name}/web");
    HUB.create(&cluster(name, "True"))?;
    HUB.create(&ocm::placement(&placement))?;
    HUB.create(&ocm::decision(&placement, 1, &[name]))?;
    let proxy = Proxy::start(&HUB)?;
    let drain = Process::spawn(proxy.command(BINARY).args(["drain", name, "--yes", "--timeout=0"]))?;
    drain.wait_for_log("waits for")?;
    Ok((drain, proxy))
}

#[test]
fn a_drain_does_not_take_a_404_for_an_empty_list() -> Result<()> {
    let (drain, proxy) = waiting_drain("proxied")?;
    proxy.inject(Calls::all(), Fault::Status(404));
    eventually("it warns or ends", || Ok(drain.log().contains("warning:") || drain.exit_status().is_some()))?;
    assert!(drain.exit_status().is_none() && !drain.log().contains("drained"), "{}", drain.log());

    proxy.heal();
    HUB.delete(ocm::DECISION, &ocm::decision_key("proxied/web", 1))?;
    assert!(drain.wait_for_exit()?.success());
    Ok(())
}

#[test]
fn a_drain_ends_when_its_cluster_is_uncordoned() -> Result<()> {
    let (drain, _proxy) = waiting_drain("recalled")?;
    answer(&mut run("uncordon recalled"))?;
    assert_eq!(drain.wait_for_exit()?.code(), Some(1));
    assert!(drain.log().contains("recalled is not drained: it was uncordoned"), "{}", drain.log());
    Ok(())
}

#[test]
fn a_write_that_is_throttled_is_made_again() -> Result<()> {
    HUB.create(&cluster("throttled", "True"))?;
    let proxy = Proxy::start(&HUB)?;
    proxy.inject(Calls::all().writes().times(2), Fault::Throttle(1));
    answer(proxy.command(BINARY).args(["cordon", "throttled"]))?;
    assert_eq!(taints(&HUB, "throttled")?, [CORDONED]);
    Ok(())
}
