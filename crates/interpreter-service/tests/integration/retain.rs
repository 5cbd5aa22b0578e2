//! The Retain fixes where the member's copy and the template disagree, and the request must show who is right.

use serde_json::{Value, json};

use hubside_testhub::With;

use crate::webhook::{Webhook, request};

const KARMADA: &str = "karmada-controller-manager";

/// A kind as `apps/v1/Deployment`, the template's generation, and its spec.
fn object(kind: &str, generation: u8, spec: &Value) -> Value {
    let (api_version, kind) = kind.rsplit_once('/').unwrap();
    let annotations = json!({"resourcetemplate.karmada.io/generation": generation.to_string()});
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"annotations": annotations}, "spec": spec})
}

fn managed(object: Value, entries: &[(&str, &Value)]) -> Value {
    let entry = |(manager, spec): &(&str, &Value)| json!({"manager": manager, "fieldsV1": {"f:spec": spec}});
    object.with(json!({"metadata": {"managedFields": entries.iter().map(entry).collect::<Value>()}}))
}

fn retained(webhook: &Webhook, desired: &Value, observed: &Value) -> Value {
    webhook.patched(&request("Retain", desired).with(json!({"observedObject": observed})))
}

/// Each row is a name, the template, the member's copy, and the spec to expect. Null is Karmada's own answer.
fn assert_specs(rows: &[(&str, Value, Value, Value)]) {
    let (fixed, stock) = (Webhook::start(&[]), Webhook::start(&["--fixes=none"]));
    for (name, desired, observed, want) in rows {
        let want =
            if want.is_null() { retained(&stock, desired, observed)["spec"].take() } else { want.clone() };
        assert_eq!(retained(&fixed, desired, observed)["spec"], want, "{name}");
    }
}

#[test]
fn a_job_is_suspended_or_resumed_only_by_whoever_shows_to_have_done_it() {
    let job = |generation, spec: &Value| object("batch/v1/Job", generation, spec);
    let spec = |suspend: bool, gpus: &str| {
        let containers = json!([{"name": "app", "resources": {"limits": {"example.com/gpu": gpus}}}]);
        json!({"suspend": suspend, "template": {"spec": {"containers": containers}}})
    };
    let placed = |suspend, gpus| {
        spec(suspend, gpus).with(json!({"template": {"spec": {"nodeSelector": {"pool": "a"}}}}))
    };
    let (ours, selector) =
        (json!({"f:suspend": {}}), json!({"f:template": {"f:spec": {"f:nodeSelector": {}}}}));
    let queued = managed(job(1, &placed(false, "4")), &[("queue", &ours.clone().with(selector.clone()))]);
    let injected = managed(job(1, &placed(true, "4")), &[(KARMADA, &ours)]);
    let own = managed(job(1, &placed(true, "4")), &[(KARMADA, &selector)]);
    let with_zone = |spec: Value| spec.with(json!({"template": {"spec": {"nodeSelector": {"zone": "b"}}}}));
    assert_specs(&[
        ("the queue resumed it", job(1, &spec(true, "4")), queued.clone(), placed(false, "4")),
        ("the queue or the template", job(2, &spec(true, "4")), queued, Value::Null),
        ("the template resumes it", job(2, &spec(false, "4")), injected.clone(), placed(false, "4")),
        ("admission or an override", job(1, &spec(false, "4")), injected.clone(), Value::Null),
        ("the edit was another", job(2, &spec(false, "2")), injected.clone(), Value::Null),
        ("a resize is passed on", job(2, &spec(true, "2")), injected.clone(), placed(true, "2")),
        (
            "a selector is added to",
            job(2, &with_zone(spec(true, "4"))),
            injected,
            with_zone(placed(true, "4")),
        ),
        ("the template drops its selector", job(2, &spec(true, "4")), own.clone(), spec(true, "4")),
        ("or replaces it", job(2, &with_zone(spec(true, "4"))), own, Value::Null),
    ]);
}

#[test]
fn a_pod_keeps_the_members_gate_and_mirror() {
    let pod = |generation, spec: &Value| object("v1/Pod", generation, spec);
    let spec = |image: &str| json!({"containers": [{"name": "app", "image": image}]});
    let meshed = |image: &str| json!({"containers": [{"name": "app", "image": image}, {"name": "proxy"}]});
    let gated = |image, gates: &[&str]| {
        meshed(image).with(
            json!({"schedulingGates": gates.iter().map(|name| json!({"name": name})).collect::<Value>()}),
        )
    };
    let owned = json!({"f:schedulingGates": {".": {}, r#"k:{"name":"ours"}"#: {}}});
    let observed = pod(1, &gated("app:1", &["ours", "quota"]));
    assert_specs(&[
        (
            "only our gate goes",
            pod(2, &spec("app:2")),
            managed(observed.clone(), &[(KARMADA, &owned)]),
            gated("app:2", &["quota"]),
        ),
        ("nothing shows whose they are", pod(2, &spec("app:2")), observed, Value::Null),
        (
            "a mirror, or a new registry",
            pod(1, &spec("app:1")),
            pod(1, &meshed("mirror/app@sha256:aa")),
            Value::Null,
        ),
    ]);
}

#[test]
fn what_the_template_sets_otherwise_is_passed_on() {
    let service = |spec: &Value| object("v1/Service", 0, spec);
    let dual = json!({"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1", "fd00::1"], "ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"});
    let class = |name: &str| json!({"type": "LoadBalancer", "loadBalancerClass": name});
    let (six, name) = (json!({"ipFamilies": ["IPv6"]}), json!({"type": "ExternalName"}));
    let claim = |spec: &Value| object("v1/PersistentVolumeClaim", 0, spec);
    let size = |storage: &str| json!({"resources": {"requests": {"storage": storage}}});
    let classed = |storage, class: &str| size(storage).with(json!({"storageClassName": class}));
    assert_specs(&[
        ("a second family stays", service(&json!({"ipFamilies": ["IPv4"]})), service(&dual), dual.clone()),
        ("another first family", service(&six), service(&dual), dual.clone().with(six)),
        (
            "freeing an address",
            service(&json!({"ipFamilyPolicy": "SingleStack"})),
            service(&dual),
            Value::Null,
        ),
        ("an external name has none", service(&name), service(&dual), name),
        ("another balancer", service(&class("a")), service(&class("b")), class("a")),
        ("an unbound claim grows", claim(&size("5Gi")), claim(&classed("1Gi", "a")), classed("5Gi", "a")),
        ("another class", claim(&classed("1Gi", "b")), claim(&classed("1Gi", "a")), classed("1Gi", "b")),
    ]);
}

#[test]
fn a_label_leaves_the_count_to_the_member() {
    let labels = json!({"metadata": {"labels": {"resourcetemplate.karmada.io/retain-replicas": "true"}}});
    let job = |parallelism: u8, completions: u8| json!({"parallelism": parallelism, "completions": completions, "template": {"spec": {}}});
    let rows = [
        ("apps/v1/StatefulSet", json!({"replicas": 2}), json!({"replicas": 7}), json!({"replicas": 7})),
        ("apps/v1/ReplicaSet", json!({"replicas": 2}), json!({"replicas": 0}), json!({"replicas": 0})),
        ("batch/v1/Job", job(2, 10), job(7, 5), job(7, 10)),
    ];
    assert_specs(&rows.map(|(kind, desired, observed, want)| {
        (kind, object(kind, 1, &desired).with(labels.clone()), object(kind, 1, &observed), want)
    }));
}

#[test]
fn an_injected_bundle_and_aggregated_rules_stay_unless_the_template_has_its_own() {
    type Make = fn(Value) -> Value;
    fn hooks(kind: &str, client: &Value) -> Value {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "webhooks": [{"name": "a"}, {"name": "b", "clientConfig": client}]})
    }
    let kinds: [Make; 4] = [
        |client| hooks("MutatingWebhookConfiguration", &client),
        |client| hooks("ValidatingWebhookConfiguration", &client),
        |client| object("apiregistration.k8s.io/v1/APIService", 0, &client),
        |client| {
            let spec = json!({"conversion": {"webhook": {"clientConfig": client}}});
            object("apiextensions.k8s.io/v1/CustomResourceDefinition", 0, &spec)
        },
    ];
    let webhook = Webhook::start(&[]);
    let client = |bundle: Option<&str>| json!({"service": {"name": "a"}}).with(json!({"caBundle": bundle}));
    for make in kinds {
        for (desired, want) in [(None, "bWVtYmVy"), (Some("Cg=="), "bWVtYmVy"), (Some("aHVi"), "aHVi")] {
            let got = retained(&webhook, &make(client(desired)), &make(client(Some("bWVtYmVy"))));
            assert_eq!(got, make(client(Some(want))));
        }
    }

    let role = |verb: &str| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "rules": [{"verbs": [verb]}]});
    let aggregated = |verb| role(verb).with(json!({"aggregationRule": {"clusterRoleSelectors": []}}));
    assert_eq!(retained(&webhook, &aggregated("get"), &aggregated("list")), aggregated("list"));
    assert_eq!(retained(&webhook, &role("get"), &aggregated("list")), role("get"));
}
