//! What each pair needs, and which pairs a change touches.

use hubside_core::object::Key;
use hubside_testhub::{With, ocm};
use serde_json::{Value, json};

use super::{GRACE, Input, LIFECYCLE, Model, TIER, UNREACHABLE, deleting, offline, owned};
use crate::install::{
    plan, reason,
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
        model.settings.lifecycle.value = lifecycle.map(Into::into);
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
fn a_change_touches_only_the_pairs_that_it_can_matter_to() {
    let status = json!({ "status": { "conditions": [] } });
    let relabelled = ocm::decision("ns/all", 1, &["a", "b"])
        .with_label("cluster.open-cluster-management.io/placement", "other");
    let cases: [(&str, Value, &[&str]); 10] = [
        ("an installation's status", owned("a", "mesh").with(status.clone()), &[]),
        ("an add-on's status", mesh().with(status.clone()), &[]),
        ("a placement's status", ocm::placement("ns/all").with(status), &[]),
        ("a cluster's health", ocm::cluster("a", "False").with_annotation("other", "x"), &[]),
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
        Step::Act { action: Action::Update { metadata, .. }, confirm: None } => metadata.removes(TIER),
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
    model.settings.copy_annotations = false;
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
