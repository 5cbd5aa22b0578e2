//! The `handover` command.

use anyhow::Result;
use hubside_testhub::{Proxy, Scratch, With, command, ocm, proxy::Calls, workspace};
use serde_json::{Value, json};

use crate::scene::{BINARY, HUB, LIFECYCLE, Scene, TIER, reader_rules, refusal, stdout};

const GROUP: &str = "addon.open-cluster-management.io";

/// The add-on `mesh`, in order on the cluster `east`, with `changes` laid over the objects of their kind and name.
fn fleet(changes: &[Value]) -> Vec<Value> {
    let owner = json!({
        "apiVersion": format!("{GROUP}/v1alpha1"), "kind": ocm::ADDON.name, "name": "mesh", "uid": "1",
        "controller": true, "blockOwnerDeletion": true,
    });
    let mut objects = vec![
        ocm::addon("mesh", &["default/all"]).with(json!({ "metadata": { "uid": "1" } })),
        ocm::placement("default/all"),
        ocm::decision("default/all", 1, &["east"]),
        ocm::cluster("east", "True"),
        ocm::installation("east", "mesh").with(json!({ "metadata": { "ownerReferences": [owner] } })),
    ];
    for change in changes {
        let is_same = |object: &&mut Value| {
            object["kind"] == change["kind"] && object["metadata"]["name"] == change["metadata"]["name"]
        };
        match objects.iter_mut().find(is_same) {
            Some(object) => *object = object.take().with(change.clone()),
            None => objects.push(change.clone()),
        }
    }
    objects
}

/// The report on [`fleet`], which must agree with the exit status.
fn check(arguments: &str, changes: &[Value]) -> Result<Value> {
    let scratch = Scratch::new()?;
    let file = scratch.write("hub.json", json!({ "kind": "List", "items": fleet(changes) }).to_string())?;
    let output = command(BINARY)
        .args(["handover", "-ojson", "-f"])
        .arg(file)
        .args(arguments.split_whitespace())
        .output()?;
    let report: Value = serde_json::from_slice(&output.stdout)?;
    assert_eq!(output.status.code(), Some(i32::from(report["safe"] != true)), "{report}");
    Ok(report)
}

/// There must be exactly one loss, which says `want`, or none if that is empty.
fn assert_loss(report: &Value, want: &str) {
    let losses: Vec<_> =
        report["losses"].as_array().unwrap().iter().map(|loss| loss["reason"].as_str().unwrap()).collect();
    let as_wanted =
        if want.is_empty() { losses.is_empty() } else { matches!(losses[..], [loss] if loss.contains(want)) };
    assert!(as_wanted && report["safe"] == want.is_empty(), "wanted {want:?}: {report}");
}

fn mesh() -> Value {
    ocm::ADDON.named("mesh")
}

fn installation(rest: Value) -> Value {
    ocm::installation("east", "mesh").with(rest)
}

fn with_config(group: &str, resource: &str) -> Value {
    mesh().with(json!({ "spec": { "supportedConfigs": [{ "group": group, "resource": resource }] } }))
}

fn release(tag: &str) -> Value {
    json!({
        "apiVersion": "operator.open-cluster-management.io/v1", "kind": "ClusterManager",
        "metadata": { "name": "cluster-manager" },
        "spec": { "addOnManagerImagePullSpec": format!("example.com/addon-manager:{tag}") },
    })
}

#[test]
fn each_loss_is_named_and_fails_the_check() -> Result<()> {
    let annotated =
        |key: &str, value| installation(json!({})).with_annotation(&format!("{GROUP}/{key}"), value);
    let on_cluster = |key: &str| ocm::cluster("east", "True").with_annotation(&format!("{GROUP}/{key}"), "x");
    let namespace = |name| installation(json!({ "spec": { "installNamespace": name } }));
    let stock = || mesh().with_annotation(LIFECYCLE, "addon-manager");
    let manual = mesh().with(json!({ "spec": { "installStrategy": { "type": "Manual" } } }));
    let cases = [
        ("", vec![], ""),
        ("", vec![with_config(GROUP, "addontemplates")], "never get this template add-on's agent"),
        ("--rollout", vec![with_config(GROUP, "addontemplates")], ""),
        ("", vec![with_config("", "configmaps")], "the add-on's configs"),
        (
            "",
            vec![installation(json!({ "spec": { "configs": [{ "resource": "configmaps" }] } }))],
            "its own spec.configs",
        ),
        ("--rollout", vec![annotated("values", "{}")], "erases addon.open-cluster-management.io/values"),
        ("", vec![annotated("values", "{}"), release("v1.2.0")], ""),
        ("", vec![annotated("values", "{}"), manual], ""),
        ("", vec![annotated("tier", "x"), on_cluster("tier")], ""),
        ("", vec![namespace("mesh")], "erases its install namespace"),
        ("", vec![annotated("v1alpha1-install-namespace", "mesh")], "erases its install namespace"),
        ("", vec![namespace("open-cluster-management-agent-addon")], ""),
        ("", vec![release("v0.15.2")], "OCM 0.15 undoes"),
        ("", vec![release("v0.13.0")], "too old"),
        ("", vec![stock(), release("latest")], "as on OCM 0.14 and 0.15"),
        ("", vec![stock(), release("v0.16.0")], ""),
        ("", vec![stock(), ocm::addon("other", &[])], ""),
        ("", vec![stock().with(json!({ "apiVersion": format!("{GROUP}/v1beta1") }))], ""),
        ("", vec![ocm::decision("default/all", 1, &["west"])], "would be removed"),
        ("", vec![on_cluster("hosting-cluster-name")], "--copy-annotations=false prevents"),
        ("--copy-annotations=false", vec![on_cluster("hosting-cluster-name")], ""),
        ("", vec![mesh().with_annotation(LIFECYCLE, "self")], "own manager"),
        ("--lifecycle=addon-manager", vec![], "does not let go"),
        ("", vec![installation(json!({ "spec": { "configs": 7 } }))], "cannot tell"),
        ("", vec![ocm::decision("default/all", 2, &["x"]).with(json!({ "status": 7 }))], "cannot tell"),
    ];
    for (flags, changes, want) in cases {
        assert_loss(&check(&format!("mesh --rollout=false {flags}"), &changes)?, want);
    }
    Ok(())
}

#[test]
fn without_a_name_it_says_whether_the_stock_manager_can_go() -> Result<()> {
    let driver = |driver| {
        installation(json!({ "status": { "registrations": [{ "kubeClient": { "driver": driver } }] } }))
    };
    let cases = [
        (with_config("", "configmaps"), ""),
        (with_config(GROUP, "addontemplates"), "template add-on"),
        (driver("csr"), ""),
        (driver("token"), "token registration"),
        (installation(json!({ "status": { "kubeClientDriver": "token" } })), "token registration"),
        (mesh().with(json!({ "spec": { "defaultConfigs": 7 } })), "cannot tell"),
    ];
    for (change, want) in cases {
        assert_loss(&check("", &[change])?, want);
    }
    Ok(())
}

#[test]
fn the_table_lists_writes_and_losses_and_an_unknown_name_is_refused() -> Result<()> {
    let run = |arguments: &[&str]| {
        let mut command = command(BINARY);
        command
            .arg("handover")
            .args(arguments)
            .arg("-f")
            .arg(workspace::root().join("examples/objects/addons.yaml"));
        command
    };
    let output = run(&["mesh"]).output()?;
    insta::assert_snapshot!("table", String::from_utf8([output.stdout, output.stderr].concat())?);
    assert_eq!(refusal(&mut run(&["logs", "--lifecycle=hubside"]))?, r#"error: there is no add-on "logs""#);
    Ok(())
}

#[test]
fn on_a_hub_it_only_reads_and_lists_the_writes_that_follow() -> Result<()> {
    let scene = Scene::new("check", "ab", "ab")?;
    HUB.create(&ocm::installation(&scene.cluster('a'), scene.name))?;
    HUB.patch(ocm::CLUSTER, &scene.cluster('a'), &json!({}).with_annotation(TIER, "gold"))?;
    // Other tests leave unreadable decisions in `default`.
    HUB.ensure_namespace("check")?;
    HUB.create(&ocm::placement("check/all"))?;
    HUB.create(&ocm::decision("check/all", 1, &scene.clusters("ab")))?;
    scene.list_placements(&["check/all"])?;
    let proxy = Proxy::start_as(&HUB, &HUB.account("check", &reader_rules())?.token)?;
    let check =
        || stdout(proxy.command(BINARY).args(["handover", "check", "--lifecycle=next", "--rollout=false"]));

    let table = check()?;
    let effects: Vec<_> =
        table.lines().map(|line| line.split_whitespace().skip(1).take(2).collect::<Vec<_>>()).collect();
    assert_eq!(effects[1..3], [["check-a", "update"], ["check-b", "create"]], "{table}");
    assert!(proxy.calls(&Calls::all().writes()).is_empty());

    let _service = scene.start(&[])?;
    hubside_testhub::eventually_eq("nothing is left to write", &"The hand-over is safe.\n", check)?;
    scene.assert_writes(&["Create b", "Patch a"]);
    Ok(())
}

#[test]
fn a_manager_that_would_set_the_lifecycle_back_is_warned_of() -> Result<()> {
    let fields = json!({ "f:metadata": { "f:annotations": { format!("f:{LIFECYCLE}"): {} } } });
    for (manager, is_warned_of) in [("backplane-operator", true), ("kubectl-annotate", false)] {
        let owned = json!({ "metadata": { "managedFields": [{ "manager": manager, "fieldsV1": fields }] } });
        let report = check("mesh", &[mesh().with_annotation(LIFECYCLE, "addon-manager").with(owned)])?;
        assert_eq!(report["warnings"].to_string().contains(manager), is_warned_of, "{report}");
    }
    Ok(())
}

#[test]
fn files_without_an_addon_prove_nothing() -> Result<()> {
    let scratch = Scratch::new()?;
    let file = scratch.write("hub.json", ocm::installation("east", "mesh").to_string())?;
    let message = refusal(command(BINARY).args(["handover", "-f"]).arg(file))?;
    assert!(message.contains("the files hold no add-on"), "{message}");
    Ok(())
}

#[test]
fn a_mistyped_cluster_manager_is_refused_and_not_passed_over() -> Result<()> {
    let items = fleet(&[release("v0.15.2").with(json!({ "kind": "clustermanager" }))]);
    let scratch = Scratch::new()?;
    let file = scratch.write("hub.json", json!({ "kind": "List", "items": items }).to_string())?;
    let message = refusal(command(BINARY).args(["handover", "mesh", "--lifecycle=hubside", "-f"]).arg(file))?;
    assert!(message.contains("is spelled ClusterManager"), "{message}");
    Ok(())
}
