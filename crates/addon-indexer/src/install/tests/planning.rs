//! What each pair needs, and which pairs a change touches.

use hubside_core::object::Key;
use hubside_testhub::{With, ocm};
use serde_json::{Value, json};

use super::{GRACE, Input, LIFECYCLE, Model, TIER, UNREACHABLE, deleting, offline, owned};
use crate::api::{HELM_VALUES, INSTALL_NAMESPACE};
use crate::install::{
    plan::{self, Guard, Obstacle, RemovalKind},
    reason,
    step::{Action, Step},
};

fn mesh() -> Value {
    ocm::addon("mesh", &["ns/all"])
}

fn strategy(strategy: &Value) -> Value {
    mesh().with(json!({ "spec": { "installStrategy": strategy } }))
}

#[test]
fn only_a_managed_and_placed_addon_is_installed_and_removed() {
    // The writes for a chosen cluster, for one that is not chosen, and for a chosen one that lacks its owner.
    let (all, owner, none) =
        ([Some("create"), Some("delete"), Some("update")], [None, None, Some("update")], [None; 3]);
    let cases = [
        ("placed", None, mesh(), all),
        ("the stock manager's", None, mesh().with_annotation(LIFECYCLE, "addon-manager"), all),
        ("manual", None, strategy(&json!({ "type": "Manual" })), owner),
        ("no type", None, strategy(&json!({ "type": null })), owner),
        ("an empty type", None, strategy(&json!({ "type": "" })), owner),
        ("a type from the future", None, strategy(&json!({ "type": "Everywhere" })), owner),
        ("self-managed", None, mesh().with_annotation(LIFECYCLE, "self"), none),
        ("an empty lifecycle", None, mesh().with_annotation(LIFECYCLE, ""), none),
        ("another shard's", None, mesh().with_annotation(LIFECYCLE, "blue"), none),
        ("this shard's", Some("blue"), mesh().with_annotation(LIFECYCLE, "blue"), all),
        ("not this shard's", Some("blue"), mesh(), none),
        ("being deleted", None, deleting(mesh()), none),
        ("unreadable", None, strategy(&json!({ "placements": "ns/all" })), none),
        (
            "a placement without a name",
            None,
            strategy(&json!({ "placements": [{ "namespace": "ns" }] })),
            none,
        ),
    ];
    for (name, lifecycle, addon, want) in cases {
        let mut model = Model::rolled_out(&["chosen", "other", "ownerless"]);
        model.settings.lifecycle = lifecycle.unwrap_or("addon-manager").into();
        model.apply(addon);
        model.apply(ocm::decision("ns/all", 1, &["chosen", "ownerless"]));
        model.send(ocm::INSTALLATION, Input::Delete("chosen/mesh"));
        model.apply(ocm::installation("ownerless", "mesh"));
        model.now += GRACE;
        assert_eq!(
            ["chosen/mesh", "other/mesh", "ownerless/mesh"].map(|pair| model.action(pair)),
            want,
            "{name}"
        );
    }
}

#[test]
fn each_reason_names_its_cause() {
    let chosen = "chosen by placement ns/all in decision all-decision-1";
    let cases = [
        (vec![], "east", chosen.to_owned()),
        (vec![], "west", "no decision of placement ns/all names the cluster".into()),
        (
            vec![offline("west")],
            "west",
            format!(
                "no decision of placement ns/all names the cluster; the cluster has the taint {UNREACHABLE}"
            ),
        ),
        (vec![ocm::addon("mesh", &[])], "east", "the add-on lists no placement".into()),
        (vec![ocm::addon("mesh", &["ns/typo"])], "east", "placement ns/typo does not exist".into()),
        (
            vec![ocm::addon("mesh", &["ns/new"]), ocm::placement("ns/new")],
            "east",
            "placement ns/new has no decision".into(),
        ),
        (
            vec![ocm::addon("mesh", &["ns/gone"]), ocm::decision("ns/gone", 1, &["east"])],
            "east",
            "placement ns/gone does not exist, so its decision gone-decision-1 is void".into(),
        ),
        (
            vec![ocm::decision("ns/all", 1, &["west"])],
            "west",
            format!("{chosen}; waiting for its ManagedCluster to exist"),
        ),
        (
            vec![ocm::decision("ns/all", 1, &["west"]), deleting(ocm::cluster("west", "True"))],
            "west",
            format!("{chosen}; the cluster is being deleted"),
        ),
        (
            vec![deleting(owned("east", "mesh"))],
            "east",
            format!("{chosen}; finalizers hold the deleted installation"),
        ),
        (
            vec![ocm::cluster("east", "True").with_annotation(TIER, "gold")],
            "east",
            format!("{chosen}; the annotation {TIER} differs from the cluster's"),
        ),
    ];
    for (objects, cluster, want) in cases {
        let mut model = Model::rolled_out(&["east"]);
        for object in objects {
            model.apply(object);
        }
        let (fleet, pair) = (model.fleet(), Key::new(cluster, "mesh"));
        assert_eq!(reason::of_plan(&fleet, &pair, &plan::decide(&fleet, &pair, &[])), want);
    }
}

#[test]
fn the_cluster_and_what_a_user_wrote_decide_how_a_removal_is_treated() {
    use RemovalKind::{Detach, Guarded, Plain};
    let (online, ours) = (|| ocm::cluster("a", "True"), || owned("a", "mesh"));
    let cordoned = |effect| {
        online().with(json!({ "spec": { "taints": [{ "key": "hubside.io/cordoned", "effect": effect }] } }))
    };
    let namespace = |name| ours().with(json!({ "spec": { "installNamespace": name } }));
    let configs =
        || ours().with(json!({ "spec": { "configs": [{ "resource": "configmaps", "name": "own" }] } }));
    let values = |object: Value, text| object.with_annotation(HELM_VALUES, text);
    let cases = [
        ("ordinary", online(), ours(), Ok(Plain)),
        ("silent, under a brake", ocm::cluster("a", "Unknown"), ours(), Err(Obstacle::ClusterOffline)),
        ("unavailable", ocm::cluster("a", "False"), ours(), Err(Obstacle::ClusterOffline)),
        (
            "back, and still tainted",
            offline("a").with(json!({ "status": ocm::cluster_status("True") })),
            ours(),
            Err(Obstacle::ClusterOffline),
        ),
        ("drained", cordoned("NoSelect"), ours(), Err(Obstacle::ClusterDrained)),
        ("only cordoned", cordoned("NoSelectIfNew"), ours(), Ok(Plain)),
        ("being deleted", deleting(offline("a")), configs(), Ok(Detach)),
        ("own configs", online(), configs(), Ok(Guarded(Guard::OwnConfigs))),
        ("own namespace", online(), namespace("mesh"), Ok(Guarded(Guard::OwnNamespace))),
        (
            "the same at v1beta1",
            online(),
            ours().with_annotation(INSTALL_NAMESPACE, "mesh"),
            Ok(Guarded(Guard::OwnNamespace)),
        ),
        ("the default namespace", online(), namespace("open-cluster-management-agent-addon"), Ok(Plain)),
        ("own values", values(online(), "1"), values(ours(), "2"), Ok(Guarded(Guard::OwnValues))),
        ("the cluster's values", values(online(), "1"), values(ours(), "1"), Ok(Plain)),
    ];
    let decide = |model: &Model, pair| {
        let plan = plan::decide(&model.fleet(), &Key::parse(pair), &[]);
        plan.removal.ok_or_else(|| plan.obstacle.unwrap())
    };
    for (name, cluster, installation, want) in cases {
        let mut model = Model::rolled_out(&[]);
        model.apply(cluster);
        model.apply(installation);
        assert_eq!(decide(&model, "a/mesh"), want, "{name}");
    }

    let mut model = Model::rolled_out(&["seen"]);
    model.apply(ocm::decision("ns/all", 1, &["other"]));
    model.apply(owned("unseen", "mesh"));
    model.send(ocm::CLUSTER, Input::Delete("seen"));
    assert_eq!(
        ["seen/mesh", "unseen/mesh"].map(|pair| decide(&model, pair)),
        [Ok(Detach), Ok(Guarded(Guard::NoCluster))]
    );
}

#[test]
fn a_decision_without_a_status_counts_only_once_its_placement_is_scheduled() {
    let (mut model, key) = (Model::rolled_out(&["a"]), Key::parse("ns/all"));
    model.apply(ocm::decision("ns/all", 1, &["a"]).with(json!({ "status": null })));
    assert!(!model.fleet().is_decided(&key));
    model.apply(
        ocm::placement("ns/all")
            .with(json!({ "status": { "conditions": [{ "type": "PlacementSatisfied" }] } })),
    );
    assert!(model.fleet().is_decided(&key));
}

#[test]
fn a_change_touches_only_the_pairs_that_it_can_matter_to() {
    let status = json!({ "status": { "conditions": [] } });
    let relabelled = ocm::decision("ns/all", 1, &["a", "b"])
        .with_label("cluster.open-cluster-management.io/placement", "other");
    let cases: [(&str, Value, &[&str]); 10] = [
        ("an installation's status", owned("a", "mesh").with(status.clone()), &[]),
        ("an add-on's status", mesh().with(status.clone()), &[]),
        ("a placement's status", ocm::placement("ns/all").with(status), &[]),
        ("a cluster's other annotation", ocm::cluster("a", "True").with_annotation("other", "x"), &[]),
        ("a decision's order", ocm::decision("ns/all", 1, &["b", "a"]), &[]),
        ("a namesake elsewhere", ocm::decision("elsewhere/all", 1, &["a"]), &[]),
        ("one joins and one leaves", ocm::decision("ns/all", 1, &["b", "c"]), &["a/mesh", "c/mesh"]),
        ("a relabelled decision", relabelled, &["a/logs", "a/mesh", "b/logs", "b/mesh"]),
        (
            "a cluster's annotation",
            ocm::cluster("a", "True").with_annotation(TIER, "x"),
            &["a/logs", "a/mesh"],
        ),
        ("an installation's owner", ocm::installation("a", "mesh"), &["a/mesh"]),
    ];
    for (name, object, want) in cases {
        let mut model = Model::rolled_out(&["a", "b"]);
        model.apply(ocm::addon("logs", &["ns/other"]));
        assert_eq!(model.apply(object), want, "{name}");
    }
}

#[test]
fn a_manual_addon_is_not_indexed_whatever_it_lists() {
    let mut model = Model::new();
    model.apply(strategy(&json!({ "type": "Manual" })));
    model.apply(ocm::addon("own", &["ns/all"]).with_annotation(LIFECYCLE, "self"));
    let fleet = model.fleet();
    let listing: Vec<_> = fleet.addons_listing(&Key::parse("ns/all")).map(|addon| &addon.key.name).collect();
    assert_eq!(listing, ["own"]);
}

#[test]
fn an_annotation_is_removed_only_if_we_copied_it_or_saw_it_leave() {
    let removes = |model: &Model| match model.step("east/mesh") {
        Step::Act { action: Action::Update { metadata, .. }, confirm: None } => {
            metadata.annotations.get(TIER) == Some(&None)
        }
        _ => false,
    };
    let annotated = || owned("east", "mesh").with_annotation(TIER, "gold");
    let set_by = |manager: &str| {
        let fields = json!({ "f:metadata": { "f:annotations": { ".": {}, format!("f:{TIER}"): {} } } });
        annotated()
            .with(json!({ "metadata": { "managedFields": [{ "manager": manager, "fieldsV1": fields }] } }))
    };
    let mut model = Model::rolled_out(&["east"]);
    model.apply(set_by("hubside-addon-indexer"));
    assert!(removes(&model));
    model.apply(set_by("kubectl"));
    assert!(!removes(&model));

    model.apply(ocm::cluster("east", "True").with_annotation(TIER, "gold"));
    model.apply(ocm::cluster("east", "True"));
    model.apply(annotated().with_annotation("addon.open-cluster-management.io/values", "{}"));
    assert!(removes(&model), "remembered across other changes");
    model.apply(owned("east", "mesh"));
    model.apply(annotated());
    assert!(!removes(&model), "a user has since set it again");

    model.apply(set_by("hubside-addon-indexer"));
    model.send(ocm::CLUSTER, Input::Delete("east"));
    assert!(!removes(&model), "there is no cluster to compare with");
}

#[test]
fn with_copying_off_no_annotation_is_set_or_removed() {
    let mut model = Model::rolled_out(&["east"]);
    model.settings.copy_annotations = Some(false);
    model.apply(ocm::cluster("east", "True").with_annotation(TIER, "gold"));
    assert_eq!(model.step("east/mesh"), Step::Idle);
    model.apply(owned("east", "mesh").with_annotation(TIER, "gold"));
    model.apply(ocm::cluster("east", "True"));
    assert_eq!(model.step("east/mesh"), Step::Idle);

    model.apply(ocm::cluster("east", "True").with_annotation(TIER, "gold"));
    model.send(ocm::INSTALLATION, Input::Delete("east/mesh"));
    let step = model.step("east/mesh");
    assert!(
        matches!(&step, Step::Act { action: Action::Create(metadata), .. } if metadata.annotations.is_empty()),
        "{step:?}"
    );
}
