//! What is written, and what is left alone.

use hubside_core::object::Object;
use hubside_testhub::{With, objects::condition, ocm};
use serde_json::{Value, json};

use crate::rollout::{
    pending_writes,
    tests::{ADDON, HOUR, Hub},
    update::Urgency,
};

fn own(names: &[&str]) -> Value {
    let configs = names.iter().map(|name| json!({ "group": "g", "resource": "things", "name": name }));
    json!({ "spec": { "configs": configs.collect::<Vec<_>>() } })
}

#[test]
fn a_hand_out_keeps_what_other_writers_put_in_the_entries_and_conditions() {
    let mut hub = Hub::steady(&["a"], &Value::Null);
    hub.edit("a", own(&["x", "y", "z"]));
    hub.settle();
    let mut status = hub.installations["a"]["status"].clone();
    for (number, entry) in status["configReferences"].as_array_mut().unwrap().iter_mut().enumerate().skip(1) {
        entry["desiredConfig"]["specHash"] = json!(number.to_string());
        entry["fromALaterOcm"] = json!(number);
    }
    let foreign = condition("Available", "True").with(json!({ "message": "theirs", "fromALaterOcm": true }));
    status["conditions"].as_array_mut().unwrap().insert(0, foreign.clone());
    hub.edit("a", json!({ "status": status }));
    assert_eq!(hub.settle(), 0);

    hub.edit("a", own(&["z", "new", "x", "z"]));
    hub.settle();
    let entry = |name, hash| json!({ "group": "g", "resource": "things", "name": name, "desiredConfig": { "name": name, "specHash": hash } });
    let expected = [
        status["configReferences"][0].clone(),
        entry("z", "3").with(json!({ "fromALaterOcm": 3 })),
        entry("new", ""),
        entry("x", "1").with(json!({ "fromALaterOcm": 1 })),
    ];
    assert_eq!(hub.installations["a"]["status"]["configReferences"], json!(expected));
    assert_eq!(*hub.condition("a", "Available"), foreign);
}

#[test]
fn removing_a_config_is_paced_and_removing_the_last_is_not() {
    let mut hub = Hub::steady(&["ab"], &ocm::progressive(1, "1h"));
    let main = hub.addon["spec"]["supportedConfigs"][0].clone();
    let extra = json!({ "group": "g", "resource": "things", "defaultConfig": { "name": "x" } });
    let lengths = |hub: &Hub| {
        ["a", "b"].map(|c| hub.installations[c]["status"]["configReferences"].as_array().map(Vec::len))
    };
    hub.edit_addon(&json!({ "spec": { "supportedConfigs": [extra, main] } }));
    hub.write_addon();
    assert_eq!(hub.progression(0)["configReferences"][0]["lastKnownGoodConfig"]["specHash"], "1");
    hub.publish("1");
    hub.finish("a");
    hub.finish("b");
    for (defaults, expected) in [(json!([main]), [Some(1), Some(2)]), (json!([]), [None, None])] {
        hub.edit_addon(&json!({ "spec": { "supportedConfigs": defaults } }));
        hub.settle();
        assert_eq!(lengths(&hub), expected);
    }
}

#[test]
fn a_renamed_placement_changes_no_installation() {
    let mut hub = Hub::steady(&["ab"], &Value::Null);
    hub.decide("ns/renamed", 0, "ab");
    hub.edit_addon(&ocm::rollout("main", "ns/renamed", &Value::Null));
    let writes = hub.read(|fleet| pending_writes(fleet, &ADDON, hub.now.time));
    assert_eq!(writes.iter().map(|write| write.action).collect::<Vec<_>>(), ["addon-status"]);
    assert_eq!(hub.settle(), 1);
    assert_eq!(hub.progression(0)["configReferences"][0]["desiredConfig"]["specHash"], "1");
}

#[test]
fn both_versions_name_the_same_defaults() {
    let mut hub = Hub::steady(&["a"], &Value::Null);
    let defaults = json!([
        { "resource": "configmaps", "namespace": "default", "name": "main" },
        { "group": "g", "resource": "things", "name": "__reserved_no_default__" },
    ]);
    let listed = hub.addon["status"]["defaultconfigReferences"].clone();
    hub.edit_addon(&json!({
        "spec": { "supportedConfigs": null, "defaultConfigs": defaults },
        "status": { "defaultconfigReferences": null, "defaultConfigReferences": listed },
    }));
    assert_eq!(hub.settle(), 0);
}

#[test]
fn a_mistake_in_a_strategy_stops_its_placement_alone() {
    let mut hub = Hub::steady(&["a"], &Value::Null);
    hub.install("b");
    hub.decide("ns/other", 0, "b");
    let broken = json!({ "type": "Progressive", "progressive": { "maxConcurrency": "half" } });
    let listed = json!([{ "namespace": "ns", "name": "p", "rolloutStrategy": broken }, { "namespace": "ns", "name": "other" }]);
    hub.edit_addon(&json!({ "spec": { "installStrategy": { "placements": listed } } }));
    hub.publish("2");
    assert_eq!(
        (hub.given("2").as_str(), &hub.progression(0)["conditions"][0]["reason"]),
        ("b", &json!("InvalidRolloutStrategy"))
    );
    assert!(hub.message(0).starts_with(r#"rolloutStrategy.progressive.maxConcurrency: "half" is not"#));
}

#[test]
fn progress_follows_the_works_that_are_the_installations_own() {
    const HASHES: &str = "open-cluster-management.io/config-spec-hash";
    let hosted = |key: &str, cluster| {
        ocm::WORK.named(key).with_label("open-cluster-management.io/addon-namespace", cluster)
    };
    let unready = |work: Value| work.with(json!({ "status": null }));
    let (completed, mismatch) = ("completed with no errors.", "progressing... mca and work configs mismatch");
    let not_ready = "progressing... work is not ready";
    let cases = [
        ("as rendered", json!({}), completed),
        ("another hash", json!({}).with_annotation(HASHES, r#"{"configmaps/default/main":"0"}"#), mismatch),
        ("no JSON", json!({}).with_annotation(HASHES, "{"), mismatch),
        ("no annotation", json!({ "metadata": { "annotations": null } }), mismatch),
        ("a later generation", json!({ "metadata": { "generation": 7 } }), not_ready),
        ("a garbled status", json!({ "status": { "conditions": 7 } }), not_ready),
        ("a hook", ocm::WORK.named("a/addon-mesh-pre-delete").with_annotation(HASHES, "{}"), completed),
        ("hosted for it", hosted("host/w", "a").with_annotation(HASHES, "{}"), mismatch),
        ("hosted elsewhere", hosted("other/w", "a").with_annotation(HASHES, "{}"), completed),
        ("hosted by it", hosted("a/w", "b").with_annotation(HASHES, "{}"), completed),
    ];
    for (name, patch, message) in cases {
        let mut hub = Hub::steady(&["a"], &Value::Null);
        let conditions =
            ["ManifestApplied", "HostingManifestApplied"].map(|r#type| condition(r#type, "False"));
        let hosting =
            json!({}).with_annotation("addon.open-cluster-management.io/hosting-cluster-name", "host");
        hub.edit("a", hosting.with(json!({ "status": { "conditions": conditions } })));
        let work = unready(ocm::work(&hub.installations["a"]));
        let work = work.clone().with(json!({ "status": ocm::work_status(&work, true) })).with(patch);
        hub.stores.works.apply(Object::from_value(&work).unwrap());
        hub.settle();
        assert_eq!(hub.condition("a", "Progressing")["message"], message, "{name}");
        assert_eq!(ocm::config_hash(&hub.installations["a"], "lastAppliedConfig"), "1", "{name}");
    }
}

#[test]
fn the_clock_moves_with_a_hand_out_and_not_with_a_message() {
    let mut hub = Hub::steady(&["a"], &Value::Null);
    let clock = |hub: &Hub| hub.condition("a", "Progressing")["lastTransitionTime"].clone();
    hub.publish("2");
    let handed_at = clock(&hub);
    hub.pass(HOUR);
    hub.deploy("a", false);
    let update = hub.with(|rollout, fleet, _| rollout.update(&"a".into(), fleet));
    assert_eq!(update.unwrap().urgency(), Urgency::Message);
    assert_eq!((hub.settle(), clock(&hub)), (1, handed_at));
    hub.publish("3");
    assert_eq!(clock(&hub), format!("{:.0}", hub.now.time));
}
