//! Seeded properties of the native handlers, on objects that no recorded case has.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::webhook::{Webhook, request};

const SEEDS: u64 = 60;

fn word(rng: &mut Rng) -> Value {
    json!(rng.choice(["a", "b", "x/y~z", "quote\"\n", "é\u{1f600}"]))
}

fn count(rng: &mut Rng) -> Value {
    json!(rng.u16(1..))
}

fn labels(rng: &mut Rng) -> Value {
    (0..rng.u8(..3)).map(|_| (word(rng).as_str().unwrap().to_owned(), word(rng))).collect()
}

fn claim(rng: &mut Rng) -> Value {
    json!({"name": word(rng), "future": noise(rng, 2)})
}

fn claims(rng: &mut Rng) -> Value {
    (0..rng.u8(1..4)).map(|_| claim(rng)).collect()
}

/// Fields that no handler knows, with the values that a pass through Go or Lua would change.
fn noise(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 7 }) {
        0 => Value::Null,
        1 => json!(rng.u64(..)),
        2 => json!(rng.f64()),
        3 => json!(rng.bool()),
        4 => word(rng),
        5 => (0..rng.u8(..3)).map(|_| noise(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..3)).map(|key| (key.to_string(), noise(rng, depth - 1))).collect(),
    }
}

fn set(object: &mut Value, path: &str, value: Value) {
    *path.split('.').fold(object, |parent, name| &mut parent[name]) = value;
}

fn get<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(object, |parent, name| parent.get(name))
}

type Field = (&'static str, fn(&mut Rng) -> Value);

/// The API version, the kind, and the fields that Retain reads.
const RETAINED: [(&str, &str, &[Field]); 8] = [
    ("apps/v1", "Deployment", &[("spec.replicas", count)]),
    ("batch/v1", "Job", &[("spec.selector.matchLabels", labels), ("spec.template.metadata.labels", labels)]),
    ("v1", "Service", &[("spec.clusterIP", word), ("spec.healthCheckNodePort", count)]),
    ("v1", "PersistentVolumeClaim", &[("spec.volumeName", word)]),
    ("v1", "PersistentVolume", &[("spec.claimRef", claim)]),
    ("v1", "Secret", &[("data", labels)]),
    ("v1", "ServiceAccount", &[("secrets", claims), ("imagePullSecrets", claims)]),
    ("v1", "Pod", &[("spec.nodeName", word), ("spec.serviceAccountName", word), ("spec.volumes", claims)]),
];

fn object(rng: &mut Rng, api_version: &str, kind: &str, fields: &[Field]) -> Value {
    let mut object = json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"labels": {"resourcetemplate.karmada.io/retain-replicas": "true"}},
        "type": "kubernetes.io/service-account-token",
    });
    for path in ["future", "spec.future", "spec.template.future"] {
        if rng.bool() {
            set(&mut object, path, noise(rng, 3));
        }
    }
    for (path, value) in fields {
        if rng.bool() || kind == "Deployment" {
            set(&mut object, path, value(rng));
        }
    }
    if kind == "Pod" && rng.bool() {
        let container = |_| json!({"name": word(rng), "volumeMounts": claims(rng), "future": noise(rng, 1)});
        object["spec"]["containers"] = (0..3).map(container).collect();
    }
    object
}

/// What Retain means, said on trees.
fn intended(desired: &Value, observed: &Value, fields: &[Field]) -> Value {
    let mut intended = desired.clone();
    let list = |value: Option<&Value>| value.and_then(Value::as_array).cloned().unwrap_or_default();
    for (path, _) in fields {
        match (desired["kind"].as_str().unwrap(), get(observed, path)) {
            ("ServiceAccount", Some(added)) => {
                let mut merged = list(get(desired, path));
                for entry in list(Some(added)) {
                    if merged.iter().all(|known| known["name"] != entry["name"]) {
                        merged.push(entry);
                    }
                }
                set(&mut intended, path, merged.into());
            }
            (_, Some(value)) => set(&mut intended, path, value.clone()),
            ("Pod", None) => {
                let spec = intended.get_mut("spec").and_then(Value::as_object_mut);
                spec.map(|spec: &mut Map<_, _>| spec.remove(&path["spec.".len()..]));
            }
            (_, None) => {}
        }
    }
    for container in list(get(observed, "spec.containers")) {
        if let Some(at) =
            list(get(desired, "spec.containers")).iter().position(|own| own["name"] == container["name"])
        {
            intended["spec"]["containers"][at]["volumeMounts"] = container["volumeMounts"].clone();
        }
    }
    intended
}

#[test]
fn retain_gives_the_intended_object_and_twice_equals_once() {
    let webhook = Webhook::start(&["--fixes=none"]);
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        for (api_version, kind, fields) in RETAINED {
            let [desired, observed] = [(); 2].map(|()| object(rng, api_version, kind, fields));
            let mut request = request("Retain", &desired);
            request["observedObject"] = observed.clone();
            let once = webhook.patched(&request);
            assert_eq!(once, intended(&desired, &observed, fields), "seed {seed}");
            request["object"] = once.clone();
            assert_eq!(webhook.patched(&request), once, "seed {seed}");
        }
    }
}

#[test]
fn revising_and_aggregating_change_only_their_own_fields() {
    let webhook = Webhook::start(&["--fixes=none"]);
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let mut deployment = object(rng, "apps/v1", "Deployment", RETAINED[0].2);
        deployment["status"] = json!({"future": noise(rng, 3), "readyReplicas": count(rng)});

        let (mut revise, mut intended) = (request("ReviseReplica", &deployment), deployment.clone());
        revise["replicas"] = count(rng);
        intended["spec"]["replicas"] = revise["replicas"].clone();
        assert_eq!(webhook.patched(&revise), intended, "seed {seed}");

        let counts: Vec<u32> = (0..rng.u8(1..9)).map(|_| rng.u32(1..1000)).collect();
        let mut aggregate = request("AggregateStatus", &deployment);
        aggregate["aggregatedStatus"] =
            counts.iter().map(|count| json!({"status": {"replicas": count}})).collect();
        deployment["status"] =
            json!({"future": deployment["status"]["future"], "replicas": counts.iter().sum::<u32>()});
        assert_eq!(webhook.patched(&aggregate), deployment, "seed {seed}");
    }
}
