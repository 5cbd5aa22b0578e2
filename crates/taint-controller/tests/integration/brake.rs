//! The brake, with the default flags, and what the commands say of it without any.

use std::time::Duration;

use anyhow::Result;
use hubside_testhub::{Service, With, eventually, eventually_eq, holds_for, ocm};
use serde_json::{Value, json};

use crate::{
    BINARY, HUB, UNAVAILABLE, UNHEALTHY, UNREACHABLE, cluster, events, expect_taints, explain::answer,
    leases::renew, report, start_protected, taints,
};

const BRIEFLY: Duration = Duration::from_secs(1);
const NO_DELAY: &str = "--taint-after=0s";

fn fleet(shard: &str, size: usize) -> Result<Vec<String>> {
    let names: Vec<_> = (0..size).map(|number| format!("{shard}-{number}")).collect();
    for name in &names {
        HUB.create(&ocm::lease(name))?;
        HUB.create(&cluster(name, "True").with_label("shard", shard))?;
    }
    Ok(names)
}

/// They fall silent together, and only then do their Leases expire.
fn cut_off(names: &[String]) -> Result<()> {
    [125, 3600].into_iter().try_for_each(|age| names.iter().try_for_each(|name| renew(&HUB, name, age)))
}

fn expect_all(names: &[String], want: &[&str]) -> Result<()> {
    names.iter().try_for_each(|name| expect_taints(&HUB, name, want))
}

fn expect_engaged(service: &Service, want: u64) -> Result<()> {
    eventually_eq("the brake is as it should be", &want, || service.count("hubside_taint_brake_engaged", &[]))
}

fn ask(line: &str) -> Result<Value> {
    let output = HUB.command(BINARY).args(line.split(' ')).arg("--output=json").output()?;
    Ok(serde_json::from_slice(&output.stdout)?)
}

#[test]
fn an_outage_in_two_steps_is_held_across_a_restart_until_it_is_released() -> Result<()> {
    let names = fleet("steps", 5)?;
    let (first, second, live) = (&names[..2], &names[2..3], &names[3..]);
    for name in live {
        HUB.patch(ocm::CLUSTER, name, &json!({"spec": {"leaseDurationSeconds": 3600}}))?;
    }
    let service = start_protected(HUB.command(BINARY), "steps", &[NO_DELAY])?;
    cut_off(first)?;
    expect_all(first, &[UNREACHABLE])?;
    cut_off(second)?;
    expect_all(second, &[UNHEALTHY])?;
    eventually_eq("the hold is an Event", &["AvailableUnknown", "TaintHeld"], || events(&second[0]))?;
    eventually("explain needs no flags", || {
        let row = &ask("explain steps-2")?[0];
        Ok(row["wanted"] == json!([])
            && row["held"] == true
            && row["holds"][0]["flag"] == "--brake-threshold")
    })?;

    // It holds only `unreachable`, and only for a cluster that was Available.
    report(&HUB, &live[0], "False")?;
    expect_taints(&HUB, &live[0], &[UNAVAILABLE])?;
    HUB.create(&ocm::CLUSTER.named("steps-new").with_label("shard", "steps"))?;
    expect_taints(&HUB, "steps-new", &[UNREACHABLE])?;

    assert!(service.terminate()?.success());
    let service = start_protected(HUB.command(BINARY), "steps", &[NO_DELAY])?;
    expect_engaged(&service, 1)?;
    holds_for(BRIEFLY, "it is still held", || Ok(taints(&HUB, &second[0])? == [UNHEALTHY]))?;
    let status = ask("status -l shard=steps")?;
    assert_eq!([&status["held"], &status["tainted"][0]], [&json!(second), &json!("steps-0")]);
    let lease = status["instances"][0]["lease"].as_str().unwrap()["default/".len()..].to_owned();
    eventually("the brake is an Event", || Ok(events(&lease)?.contains(&"BrakeEngaged".to_owned())))?;

    let release = |flag| answer(HUB.command(BINARY).args(["release-brake", "-l", "shard=steps", flag]));
    assert_eq!(release("--dry-run")?, "steps-2 released (dry run)\n");
    assert_eq!(release("--dry-run=false")?, "steps-2 released\n");
    expect_all(second, &[UNREACHABLE])?;
    eventually("its letting go is an Event", || Ok(events(&lease)?.contains(&"BrakeReleased".to_owned())))?;
    assert_eq!(service.count("hubside_taint_overrides_total", &[])?, 0);

    renew(&HUB, &second[0], 0)?;
    eventually_eq("the spent annotation is removed", &Value::Null, || {
        Ok(HUB.object(ocm::CLUSTER, &second[0])?["metadata"]["annotations"].take())
    })
}

#[test]
fn two_of_two_are_held_and_a_hold_that_nobody_keeps_up_is_reported_and_cleared() -> Result<()> {
    let names = fleet("pair", 2)?;
    let by_label = json!({"labelSelector": {"matchLabels": {"feature.open-cluster-management.io/addon-mesh": "available"}}});
    HUB.create(
        &ocm::placement("pair/mesh")
            .with(json!({"spec": {"predicates": [{"requiredClusterSelector": by_label}]}})),
    )?;
    let service = start_protected(HUB.command(BINARY), "pair", &[NO_DELAY])?;
    cut_off(&names)?;
    expect_all(&names, &[UNHEALTHY])?;

    // One agent returns. The brake lets go, and the other gets two durations.
    renew(&HUB, &names[0], 0)?;
    report(&HUB, &names[0], "True")?;
    expect_taints(&HUB, &names[0], &[])?;
    expect_engaged(&service, 0)?;
    holds_for(BRIEFLY, "the other is held", || Ok(taints(&HUB, &names[1])? == [UNHEALTHY]))?;

    assert!(service.terminate()?.success());
    let output = HUB.command(BINARY).args(["status", "-l", "shard=pair"]).output()?;
    let text = String::from_utf8(output.stdout)?;
    assert_eq!(output.status.code(), Some(1));
    for part in ["NOT in force", "is left on pair-1", "does not cover pair/mesh"] {
        assert!(text.contains(part), "{text}");
    }
    assert_eq!(answer(HUB.command(BINARY).args(["clear-holds", "-l", "shard=pair"]))?, "pair-1 cleared\n");
    expect_all(&names, &[])
}

#[test]
fn clusters_that_are_shut_out_neither_count_nor_are_held() -> Result<()> {
    let names = fleet("shut", 4)?;
    let service = start_protected(HUB.command(BINARY), "shut", &[NO_DELAY])?;
    for name in &names[1..] {
        HUB.patch(ocm::CLUSTER, name, &json!({"spec": {"hubAcceptsClient": false}}))?;
    }
    cut_off(&names[1..])?;
    expect_all(&names[1..], &[UNREACHABLE])?;
    expect_engaged(&service, 0)
}

#[test]
fn by_default_a_new_cluster_is_freed_at_once_and_one_that_fails_is_held() -> Result<()> {
    let _service = start_protected(HUB.command(BINARY), "fresh", &["--untaint-after=1h"])?;
    HUB.create(&ocm::CLUSTER.named("fresh").with_label("shard", "fresh"))?;
    expect_taints(&HUB, "fresh", &[UNREACHABLE])?;
    for (available, want) in [("True", &[][..]), ("False", &[UNHEALTHY]), ("True", &[])] {
        report(&HUB, "fresh", available)?;
        expect_taints(&HUB, "fresh", want)?;
    }
    let settings = &ask("status -l shard=fresh")?["instances"][0];
    let shown = ["monitorLeases", "brakeThreshold", "taintAfter", "untaintAfter", "keepTaints"]
        .map(|name| &settings[name]);
    assert_eq!(json!(shown), json!([true, "55%", "30s", "3600s", true]));
    Ok(())
}
