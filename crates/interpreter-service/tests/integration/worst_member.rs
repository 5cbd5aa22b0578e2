//! A real API server takes the status that a Pod, a claim, an autoscaler and a budget get from their members.

use hubside_testhub::{Hub, Kind, With, objects::key};
use serde_json::{Value, json};

use crate::{
    statuses::{condition, pod_template},
    webhook::{Webhook, request},
};

const AT: &str = "2025-03-04T09:00:00Z";

struct Karmada(Hub, Webhook);

impl Karmada {
    fn create(&self, api_version: &str, kind: &str, spec: &Value) -> Value {
        self.0.create(&Kind::new(api_version, kind).named("default/a").with(json!({"spec": spec}))).unwrap()
    }

    /// Reflects, aggregates and writes the statuses of east and west. Null is a member that refused.
    fn sync(&self, object: &Value, statuses: &[&Value]) -> Value {
        let item = |(status, cluster): (&&Value, &str)| {
            if status.is_null() {
                return json!({"clusterName": cluster, "appliedMessage": "denied"});
            }
            let annotations = json!({"resourcetemplate.karmada.io/generation": "1"});
            let mut copy =
                object.clone().with(json!({"metadata": {"generation": 7, "annotations": annotations}}));
            copy["status"] = (*status).clone();
            let reflected = self.1.ask(&request("InterpretStatus", &copy))["rawStatus"].take();
            json!({"clusterName": cluster, "applied": true, "status": reflected})
        };
        let mut request = request("AggregateStatus", object);
        request["aggregatedStatus"] = statuses.iter().zip(["east", "west"]).map(item).collect();
        let path = format!("{}/status", Kind::of(object).unwrap().path(&key(object)));
        self.0.request("PUT", &path, &self.1.patched(&request)).unwrap()
    }
}

fn holds(name: &str, status: &str) -> Value {
    json!({"type": name, "status": status, "reason": "Any", "message": "why", "lastTransitionTime": AT})
}

fn a_pod_is_ready_when_it_is_everywhere(karmada: &Karmada) {
    karmada.0.apply(&Kind::new("v1", "ServiceAccount").named("default/default")).unwrap();
    let status = |phase: &str, ready: &str, state: Value| {
        let app = json!({"name": "app", "image": "app", "imageID": "", "ready": ready == "True", "restartCount": 2, "state": state});
        let conditions = [holds("Ready", ready).with(json!({"observedGeneration": 7}))];
        json!({"phase": phase, "qosClass": "Burstable", "observedGeneration": 7, "conditions": conditions, "containerStatuses": [app]})
    };
    let [ready, unready] = ["True", "False"].map(|ready| status("Running", ready, json!({"running": {}})));
    let mut pod = karmada.create("v1", "Pod", &pod_template("Never")["spec"]);
    for (members, phase, want, message) in [
        (&[&ready][..], "Running", "True", "why"),
        (&[&ready, &unready], "Running", "False", "west: why"),
        (&[&Value::Null, &ready], "Pending", "Unknown", "east has not reported this"),
        (&[&ready, &ready], "Running", "True", "why"),
    ] {
        pod = karmada.sync(&pod, members);
        let got = condition(&pod, "Ready");
        assert_eq!([&pod["status"]["phase"], &got["status"], &got["message"]], [phase, want, message]);
        assert_eq!([&pod["status"]["observedGeneration"], &got["observedGeneration"]], [&Value::Null; 2]);
    }
    assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 2);
    pod = karmada.sync(&pod, &[]);
    assert!(condition(&pod, "Ready").is_null());

    // It fails, and runs again in another member.
    let failed = status("Failed", "False", json!({"terminated": {"exitCode": 1}}));
    pod = karmada.sync(&karmada.sync(&pod, &[&failed]), &[&ready]);
    assert_eq!(condition(&pod, "Ready")["status"], "True");
    assert_eq!(karmada.sync(&pod, &[&ready])["status"]["containerStatuses"][0]["name"], "app");
}

fn a_claim_is_bound_when_it_is_everywhere(karmada: &Karmada) {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let mut claim = karmada.create("v1", "PersistentVolumeClaim", &spec);
    let bound = |size: &str| json!({"phase": "Bound", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}});
    let (pending, lost) = (json!({"phase": "Pending"}), json!({"phase": "Lost"}));
    for (members, want) in [
        (&[][..], &pending),
        (&[&Value::Null], &pending),
        (&[&bound("10Gi"), &bound("9Gi")], &bound("9Gi")),
        (&[&bound("9Gi"), &Value::Null], &pending),
        (&[&lost, &pending], &lost),
    ] {
        claim = karmada.sync(&claim, members);
        assert_eq!(claim["status"], *want);
    }
}

fn autoscalers_and_budgets_have_the_worst_conditions(karmada: &Karmada) {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"});
    let spec = json!({"scaleTargetRef": target, "maxReplicas": 3});
    let autoscaler = karmada.create("autoscaling/v2", "HorizontalPodAutoscaler", &spec);
    let status =
        |able, limited| json!({"conditions": [holds("AbleToScale", able), holds("ScalingLimited", limited)]});
    let autoscaler = karmada.sync(&autoscaler, &[&status("True", "True"), &status("False", "False")]);
    assert_eq!(
        ["AbleToScale", "ScalingLimited"].map(|name| &condition(&autoscaler, name)["message"]),
        ["west: why", "east: why"]
    );

    let budget = karmada.create("policy/v1", "PodDisruptionBudget", &json!({"minAvailable": 1}));
    let allowed = holds("DisruptionAllowed", "True").with(json!({"observedGeneration": 7}));
    let budget = karmada.sync(&budget, &[&json!({"observedGeneration": 7, "conditions": [allowed]})]);
    assert_eq!(budget["status"]["conditions"], json!([allowed.with(json!({"observedGeneration": 1}))]));
    assert_eq!(budget["status"]["observedGeneration"], 1);
}

fn a_deployment_stays_available_in_a_member_that_only_refuses_an_update(karmada: &Karmada) {
    let spec = json!({"selector": {"matchLabels": {"app": "a"}}, "template": pod_template("Always")});
    let serving = json!({"observedGeneration": 7, "conditions": [holds("Available", "True")]});
    let deployment = karmada.sync(&karmada.create("apps/v1", "Deployment", &spec), &[&serving]);
    let refused = karmada.sync(&deployment, &[&Value::Null]);
    assert_eq!(condition(&refused, "Available")["status"], "True");
    assert_eq!(condition(&refused, "Progressing")["message"], "east refused it: denied");
    assert_eq!(condition(&karmada.sync(&refused, &[&serving, &Value::Null]), "Available")["status"], "False");
}

#[test]
fn the_hub_shows_the_member_that_is_worst_off() {
    let karmada = Karmada(Hub::start().unwrap(), Webhook::start(&[]));
    a_pod_is_ready_when_it_is_everywhere(&karmada);
    a_claim_is_bound_when_it_is_everywhere(&karmada);
    autoscalers_and_budgets_have_the_worst_conditions(&karmada);
    a_deployment_stays_available_in_a_member_that_only_refuses_an_update(&karmada);
}
