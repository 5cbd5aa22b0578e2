//! What a cycle would do, on files: a PickN's choice, a change to a cluster, and stuck placements.

use anyhow::Result;
use hubside_testhub::{
    Scratch, With,
    kubefleet::{binding, member_cluster, pick_all, pick_fixed, pick_n, placement, policy_snapshot},
    objects::seconds_ago,
};
use serde_json::{Value, json};

use crate::support::{CPU, on_files, settled, stdout, with_cpu, with_property};

/// Runs a command on the files `placements`, `clusters` and `bindings`, and on `old` and `new`.
fn run(
    args: &str,
    placements: &[Value],
    clusters: &[Value],
    bindings: &[Value],
    change: &[Value],
) -> Result<String> {
    let mut files = vec![("placements", placements), ("clusters", clusters), ("bindings", bindings)];
    files.extend(["old", "new"].into_iter().zip(change.chunks(1)));
    stdout(&mut on_files(
        &Scratch::new()?,
        &files,
        &format!("{args} --clusters clusters --bindings bindings"),
    )?)
}

fn prod(name: &str, zone: &str, cpu: &str) -> Value {
    with_cpu(name, cpu).with_label("env", "prod").with_label("zone", zone)
}

/// Picks `count` production clusters, and prefers those with the most free CPU.
fn roomiest(count: u32) -> Value {
    let term =
        json!({"weight": 100, "preference": {"propertySorter": {"name": CPU, "sortOrder": "Descending"}}});
    pick_n(count, &[("env", "prod")]).with(
        json!({"affinity": {"clusterAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}}),
    )
}

fn leaving(cluster: Value) -> Value {
    cluster.with(json!({"metadata": {"deletionTimestamp": seconds_ago(1)}}))
}

#[test]
fn explain_ranks_the_clusters_of_a_pick_n_and_says_why_each_lost() -> Result<()> {
    let mut clusters = vec![
        prod("a1", "a", "10"),
        prod("a2", "a", "8"),
        prod("b1", "b", "5"),
        prod("b2", "b", "5"),
        prod("b3", "b", "2"),
        prod("dev", "b", "0").with_label("env", "dev"),
    ];
    let spread = roomiest(2).with(json!({"topologySpreadConstraints": [{"topologyKey": "zone"}]}));
    let scores = json!({"clusterScore": {"affinityScore": 7, "priorityScore": 0}});
    let bound = [binding("web", "b1").with(json!({"spec": {"clusterDecision": scores}}))];
    let obsolete = [binding("web", "b1"), binding("web", "b3"), policy_snapshot("web", 1)];
    let cases: [(&str, Value, &[Value]); 5] = [
        ("from nothing, with spread", placement("web", &spread), &[]),
        ("fulfilled", settled("web", &roomiest(1), &["b1"]), &bound),
        ("the status is wrong", settled("web", &roomiest(2), &["b1", "b3"]), &bound),
        ("a new policy", placement("web", &roomiest(3)), &obsolete),
        ("scaled down", placement("web", &roomiest(0)), &bound),
    ];
    let mut printed = Vec::new();
    for (name, placement, bindings) in cases {
        printed.push(format!(
            "# {name}\n{}",
            run("explain placements", &[placement], &clusters, bindings, &[])?
        ));
    }
    clusters[1] = prod("a2", "a", "3K");
    let web = [placement("web", &roomiest(1))];
    printed.push(format!(
        "# a property that cannot be read\n{}",
        run("explain placements", &web, &clusters, &[], &[])?
    ));
    printed.push(run("explain placements -o json", &web, &clusters[..1], &[], &[])?);
    insta::assert_snapshot!(printed.join("\n"));
    Ok(())
}

#[test]
fn check_says_which_clusters_each_placement_gains_or_loses() -> Result<()> {
    let clusters = [prod("east", "a", "10"), prod("west", "a", "8"), prod("north", "b", "2")];
    let placements = [
        settled("all", &pick_all(&[("env", "prod")]), &["east", "west", "north"]),
        settled("shop/one", &roomiest(1), &["east"]),
        settled("gpu", &pick_all(&[("gpu", "yes")]), &[]),
        settled("elsewhere", &pick_fixed(&["west"]), &["west"]),
        placement("fresh", &roomiest(1)),
    ];
    let bindings =
        [("all", "east"), ("all", "west"), ("all", "north"), ("shop/one", "east"), ("elsewhere", "west")]
            .map(|(placement, cluster)| binding(placement, cluster));
    let east = || clusters[0].clone();
    let taint = json!({"spec": {"taints": [{"key": "drain", "value": "now", "effect": "NoSchedule"}]}});
    let moved =
        json!([["all", [], ["east"]], ["fresh", ["west"], ["east"]], ["shop/one", ["west"], ["east"]]]);
    let cases = [
        ("new", east().with_label("gpu", "yes"), json!([["gpu", ["east"], []]])),
        // A taint unbinds nothing, so only the placement that has yet to pick is moved.
        (
            "new",
            east().with(taint),
            json!([["all", [], []], ["fresh", ["west"], ["east"]], ["shop/one", [], []]]),
        ),
        ("new --leaving start", leaving(east()), moved.clone()),
        ("new", leaving(east()), json!([["fresh", ["west"], ["east"]]])),
        ("--removed", east(), moved),
    ];
    for (args, new, want) in cases {
        let args = format!("check -o json --placements placements old {args}");
        let report: Value =
            serde_json::from_str(&run(&args, &placements, &clusters, &bindings, &[east(), new])?)?;
        let rows = report["changes"].as_array().unwrap().iter();
        let got: Value = rows.map(|row| json!([row["placement"], row["gains"], row["loses"]])).collect();
        assert_eq!(got, want, "{args}: {report}");
    }
    Ok(())
}

#[test]
fn stuck_lists_what_a_cycle_would_change_and_nothing_that_is_under_way() -> Result<()> {
    let cost = |value| json!({"status": {"properties": {"cost": {"value": value}}}});
    let clusters = [
        prod("east", "a", "10").with(cost("1")),
        member_cluster("odd").with(cost("n/a")),
        leaving(member_cluster("leaving")),
        member_cluster("ill").with(json!({"status": {"agentStatus": null}})),
    ];
    let (all, cheap) = (pick_all(&[("env", "prod")]), with_property("cost", "Le", "2"));
    let placements = [
        settled("lost-binding", &all, &["east"]),
        settled("shop/unscheduled", &all, &["east"]),
        settled("lost-cluster", &roomiest(1), &["gone"]),
        settled("still-on-a-gone-cluster", &all, &["east", "gone"]),
        settled("stale-status", &all, &[]),
        settled("blocked", &cheap, &[]),
        settled("pinned-to-an-ill-cluster", &pick_fixed(&["ill"]), &[]),
        // None of these is stuck.
        settled("fine", &all, &["east"]),
        settled("short", &roomiest(5), &["east"]),
        settled("on-a-leaving-cluster", &all, &["east", "leaving"]),
        placement("new", &all),
        leaving(settled("being-deleted", &all, &["east"])),
        settled("unreadable", &json!({"tolerations": 7}), &[]),
    ];
    let on_east = ["still-on-a-gone-cluster", "stale-status", "fine", "short", "on-a-leaving-cluster"];
    let mut bindings = on_east.map(|placement| binding(placement, "east")).to_vec();
    bindings.extend([
        binding("shop/unscheduled", "east").with(json!({"spec": {"state": "Unscheduled"}})),
        leaving(binding("lost-binding", "east")),
        binding("other/lost-binding", "east"),
        binding("still-on-a-gone-cluster", "gone"),
        binding("on-a-leaving-cluster", "leaving"),
        binding("pinned-to-an-ill-cluster", "ill"),
    ]);
    let stuck = |flags: &str, placements| {
        run(&format!("stuck --placements placements{flags}"), placements, &clusters, &bindings, &[])
    };
    let printed =
        [stuck("", &placements)?, stuck(" -o json", &placements[..1])?, stuck("", &placements[7..])?];
    insta::assert_snapshot!(printed.join("\n"));
    Ok(())
}
