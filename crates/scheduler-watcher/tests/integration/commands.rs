//! `check` and `explain` on files.

use anyhow::Result;
use hubside_testhub::{
    Scratch, With,
    kubefleet::{binding, heartbeat, member_cluster, pick_all, pick_all_where, pick_fixed, placement},
    objects::condition,
};
use serde_json::{Value, json};

use crate::support::{CPU, complaint, on_files, settled, stdout, with_cpu, with_property};

fn explain(placement: Value, clusters: &[Value], flags: &str) -> Result<String> {
    let files = [("placement", &[placement][..]), ("clusters", clusters)];
    stdout(&mut on_files(&Scratch::new()?, &files, &format!("explain --clusters clusters placement{flags}"))?)
}

fn check(old: Value, new: Value, placements: &[Value], flags: &str) -> Result<String> {
    let files = [("old", &[old][..]), ("new", &[new]), ("placements", placements)];
    stdout(&mut on_files(&Scratch::new()?, &files, &format!("check --placements placements old new{flags}"))?)
}

#[test]
fn explain_names_the_wanted_and_the_actual_value() -> Result<()> {
    let term = json!({
        "labelSelector": {"matchLabels": {"env": "prod"}},
        "propertySelector": {"matchExpressions": [{"name": CPU, "operator": "Ge", "values": ["2"]}]},
    });
    let policy = pick_all_where(&term).with(json!({"tolerations": [{"key": "gpu", "value": "t4"}]}));
    let prod = |name| member_cluster(name).with_label("env", "prod");
    let mut silent = heartbeat(0);
    silent["agentStatus"][0]["lastReceivedHeartbeat"] = "2020-01-01T00:00:00Z".into();
    let collecting = json!({"conditions": [condition("NamespaceCollectionSucceeded", "True")]});
    let clusters = [
        prod("bound"),
        prod("free"),
        member_cluster("relabelled").with_label("env", "dev\n\u{1b}[31m"),
        with_cpu("busy", "1500m").with_label("env", "prod"),
        with_cpu("garbled", "3K").with_label("env", "prod"),
        with_cpu("huge", "1e999999999").with_label("env", "prod"),
        prod("tainted")
            .with(json!({"spec": {"taints": [{"key": "gpu", "value": "a100", "effect": "NoSchedule"}]}})),
        prod("silent").with(json!({"status": silent})),
        member_cluster("unlabelled").with(json!({"status": collecting})),
        prod("unreadable").with(json!({"spec": {"taints": 7}})),
    ];
    let placement = settled("shop/web", &policy, &["bound", "relabelled"]);
    insta::assert_snapshot!(explain(placement, &clusters, " --now 2020-01-01T00:05:00.5Z")?);
    Ok(())
}

#[test]
fn explain_says_what_is_wrong_with_a_selector() -> Result<()> {
    let labels = |expression| pick_all_where(&json!({"labelSelector": {"matchExpressions": [expression]}}));
    let cases = [
        (labels(json!({"key": "env", "operator": "NotIn"})), "NotIn needs values for label env"),
        (labels(json!({"key": "a b", "operator": "Exists"})), r#""a b" is not a valid label key"#),
        (with_property(CPU, "In", "1"), r#"the operator "In" is not Gt"#),
        (with_property(CPU, "Ge", "many"), r#"in the selector, "many" is not a quantity"#),
        (with_property("resources.kubernetes-fleet.io/total-ephemeral-storage", "Ge", "1"), "no hyphen"),
        (pick_fixed(&["west"]), "not in clusterNames"),
    ];
    for (policy, want) in cases {
        let rows: Value = serde_json::from_str(&explain(
            placement("web", &policy),
            &[member_cluster("east")],
            " -o json",
        )?)?;
        assert!(rows[0]["fits"] == false && rows[0]["reason"].as_str().unwrap().contains(want), "{rows}");
    }
    Ok(())
}

#[test]
fn check_says_by_which_clause_each_placement_is_woken() -> Result<()> {
    let placements = [
        settled("web", &pick_all(&[("env", "prod")]), &[]),
        settled("shop/db", &pick_all(&[("disk", "ssd")]), &[]),
        settled("pinned", &pick_fixed(&["east"]), &["east"]),
        placement("fresh", &pick_all(&[("env", "dev")])),
    ];
    let (old, new) = (member_cluster("east"), member_cluster("east").with_label("env", "prod"));
    let answers =
        ["", " --wake upstream", " -o json"].map(|flags| check(old.clone(), new.clone(), &placements, flags));
    let quiet = check(old.clone(), old, &placements, "");
    insta::assert_snapshot!(answers.into_iter().chain([quiet]).collect::<Result<Vec<_>>>()?.join("\n"));
    Ok(())
}

#[test]
fn a_quantity_past_our_limit_wakes_those_that_read_it_and_no_others() -> Result<()> {
    let placements = [
        settled("reads", &with_property(CPU, "Ge", "8"), &["east"]),
        settled("other", &with_property("kubernetes-fleet.io/node-count", "Ge", "1"), &["east"]),
    ];
    let answer = check(with_cpu("east", "4"), with_cpu("east", "1e999999999"), &placements, " -o json")?;
    assert_eq!(serde_json::from_str::<Value>(&answer)?["clauses"], json!({"reads": ["unreadable"]}));
    Ok(())
}

#[test]
fn a_file_that_is_not_what_was_meant_is_named() -> Result<()> {
    let files = [
        ("east", &[member_cluster("east")][..]),
        ("west", &[member_cluster("west")]),
        ("both", &[member_cluster("east"), member_cluster("west")]),
        ("web", &[placement("web", &pick_all(&[]))]),
        ("typo", &[placement("web", &json!({"placementType": "PickOne"}))]),
    ];
    let cases = [
        ("check --placements web east west", r#"OLD is "east" and NEW is "west""#),
        ("check --placements web both east", "both must hold one MemberCluster, and has 2"),
        ("check --placements web - -", "only one file can be -"),
        ("check --placements east east east", "east has no ClusterResourcePlacement or ResourcePlacement"),
        ("explain --clusters web web", "web has no MemberCluster"),
        ("explain --clusters east typo", r#"typo: cannot read web: placementType "PickOne" is not"#),
        ("explain --clusters east --now yesterday web", "invalid value 'yesterday' for '--now"),
        ("check --placements web east west --removed", "give either NEW or --removed"),
        ("stuck --placements web", "stuck needs the clusters"),
        (
            "explain --clusters east --bindings east web",
            "east has no ClusterResourceBinding or ResourceBinding",
        ),
        ("tail --server 127.0.0.1:1", "expected a URL such as"),
    ];
    for (args, want) in cases {
        let said = complaint(&mut on_files(&Scratch::new()?, &files, args)?)?;
        assert!(said.contains(want), "{args}: {said}");
    }
    Ok(())
}

#[test]
fn an_empty_file_and_a_misspelt_cluster_name_get_a_warning() -> Result<()> {
    let folder = Scratch::new()?;
    folder.write("empty", "")?;
    let files = [("web", &[placement("web", &pick_fixed(&["esat"]))][..])];
    let output = on_files(&folder, &files, "explain --clusters empty web")?.output()?;
    let warnings =
        "warning: empty holds no objects\nwarning: clusterNames has esat, and there is no such cluster\n";
    assert_eq!((output.status.success(), &*String::from_utf8(output.stderr)?), (true, warnings));
    Ok(())
}

#[test]
fn a_cluster_saved_as_v1_skips_the_namespace_filter_with_a_warning() -> Result<()> {
    let collecting = json!({"status": {"conditions": [condition("NamespaceCollectionSucceeded", "True")]}});
    let beta = member_cluster("east").with(collecting);
    let v1 = beta.clone().with(json!({"apiVersion": "cluster.kubernetes-fleet.io/v1"}));
    let files = [
        ("old", &[beta.clone().with(json!({"status": {"namespaces": {"shop": ""}}}))][..]),
        ("v1", &[v1.with_label("env", "prod")]),
        ("beta", &[beta.with_label("env", "prod")]),
        ("web", &[settled("shop/web", &pick_all(&[("env", "prod")]), &[])]),
    ];
    let cases = [
        ("check --placements web old v1", "east (labels) wakes 1 of 1", true),
        ("explain --clusters v1 web", "east      yes", true),
        ("explain --clusters beta web", "namespace shop is not on the cluster", false),
    ];
    let folder = Scratch::new()?;
    for (args, want, warns) in cases {
        let output = on_files(&folder, &files, args)?.output()?;
        let (printed, said) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
        assert!(printed.contains(want), "{args}: {printed}{said}");
        assert_eq!(
            said.contains("memberclusters.v1beta1.cluster.kubernetes-fleet.io"),
            warns,
            "{args}: {said}"
        );
    }
    Ok(())
}

#[test]
fn one_flag_reads_every_kind_from_files() -> Result<()> {
    let dump =
        [member_cluster("east"), settled("shop/web", &pick_all(&[]), &["east"]), binding("shop/web", "gone")];
    let files = [("dump", &dump[..]), ("more", &[member_cluster("west")])];
    let cases = [
        ("explain shop/web -f dump -f more", "the status lists it, but it has no live binding"),
        ("stuck -f dump -f more", "a cycle would bind east, west; a cycle would unbind gone"),
        ("check more --removed -f dump", "wakes 1 of 1"),
    ];
    for (args, want) in cases {
        let printed = stdout(&mut on_files(&Scratch::new()?, &files, args)?)?;
        assert!(printed.contains(want), "{args}: {printed}");
    }
    Ok(())
}
