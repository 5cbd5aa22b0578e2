//! The Retain fixes, judged by a real API server: after admission has changed an object, each update is
//! accepted, carries the template's change, keeps the member's, and settles.

use fastrand::Rng;
use hubside_testhub::{Hub, Kind, With};
use serde_json::{Value, json};

use crate::webhook::{Webhook, request};

const SEEDS: u64 = 12;

/// Pairs of a dotted path in the spec and a value. A last name of `-` appends, and `0+` prepends.
type Edits = Vec<(&'static str, Value)>;

struct Subject {
    kind: Kind<'static>,
    spec: Value,
    /// What a mutating webhook may do at creation. Each value must survive every update.
    admission: Edits,
    /// The status that the member gives it.
    status: Value,
    /// What the template may change to, in this order. Each value must reach the member.
    changes: Edits,
}

fn edit(object: &mut Value, path: &str, value: &Value) {
    let mut place = &mut object["spec"];
    for name in path.split('.') {
        if matches!(name, "-" | "0+") {
            let mut items = place.as_array().cloned().unwrap_or_default();
            items.insert(if name == "-" { items.len() } else { 0 }, value.clone());
            *place = items.into();
            return;
        }
        place = match name.parse::<usize>() {
            Ok(index) => &mut place[index],
            Err(_) => &mut place[name],
        };
    }
    *place = value.clone();
}

/// Whether `part`, or an object with at least its members, is anywhere in `whole`.
fn contains(whole: &Value, part: &Value) -> bool {
    let is_here = part
        .as_object()
        .map_or(whole == part, |members| members.iter().all(|(name, value)| whole[name] == *value));
    let children = whole
        .as_array()
        .into_iter()
        .flatten()
        .chain(whole.as_object().into_iter().flat_map(|members| members.values()));
    is_here || children.into_iter().any(|child| contains(child, part))
}

fn container(name: &str) -> Value {
    json!({"name": name, "image": format!("example.com/{name}:1")})
}

fn pod(rng: &mut Rng) -> Subject {
    let mut spec = json!({"containers": [container("app")], "initContainers": [container("setup")]});
    let mut admission = vec![
        ("containers.0.env.-", json!({"name": "REGION", "value": "eu"})),
        ("containers.0.imagePullPolicy", json!("Always")),
        ("containers.0+", container("proxy")),
        ("initContainers.-", container("iptables")),
        ("volumes.-", json!({"name": "scratch", "emptyDir": {}})),
        ("tolerations.0+", json!({"key": "spot", "operator": "Exists"})),
        ("schedulerName", json!("packing")),
        ("securityContext.runAsUser", json!(4711)),
        ("nodeSelector.pool", json!("tenant")),
    ];
    let mut changes = vec![
        ("containers.0.image", json!("example.com/app:2")),
        ("initContainers.0.image", json!("example.com/setup:2")),
        ("tolerations.0.tolerationSeconds", json!(17)),
        ("tolerations.-", json!({"key": "gpu", "operator": "Exists"})),
        ("activeDeadlineSeconds", json!(600)),
    ];
    if rng.bool() {
        const TERM: &str = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.0.matchExpressions.-";
        let exists = |key| json!({"key": key, "operator": "Exists"});
        let required = json!({"nodeSelectorTerms": [{"matchExpressions": [exists("disk")]}]});
        spec["affinity"] =
            json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
        spec["schedulingGates"] = json!([{"name": "example.com/a"}, {"name": "example.com/b"}]);
        admission.push((TERM, exists("tenant")));
        changes.extend([
            ("nodeSelector.zone", json!("north")),
            (TERM, exists("fast")),
            ("schedulingGates", json!([{"name": "example.com/b"}])),
        ]);
    } else {
        admission.push(("nodeName", json!("n7")));
    }
    Subject { kind: Kind::new("v1", "Pod"), spec, admission, status: Value::Null, changes }
}

fn claim(rng: &mut Rng) -> Subject {
    let is_bound = rng.bool();
    let changes =
        vec![("resources.requests.storage", json!("20Gi")), ("volumeAttributesClassName", json!("gold"))];
    Subject {
        kind: Kind::new("v1", "PersistentVolumeClaim"),
        spec: json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}),
        admission: vec![
            ("accessModes.-", json!("ReadOnlyMany")),
            ("volumeName", json!("pv-7")),
            ("volumeMode", json!("Block")),
            ("resources.limits.storage", json!("1Ti")),
            ("selector.matchLabels.tier", json!("ssd")),
        ],
        status: if is_bound {
            json!({"phase": "Bound", "capacity": {"storage": "1Gi"}})
        } else {
            Value::Null
        },
        changes: if is_bound { changes } else { Vec::new() },
    }
}

fn service(rng: &mut Rng) -> Subject {
    let policy = rng.choice(["SingleStack", "PreferDualStack"]).unwrap();
    let mut spec =
        json!({"selector": {"app": "a"}, "ports": [{"name": "web", "port": 80}], "ipFamilyPolicy": policy});
    let mut changes = vec![
        ("ports.0.port", json!(8443)),
        ("ipFamilyPolicy", json!("PreferDualStack")),
        ("selector.app", json!("other")),
        ("ipFamilyPolicy", json!("SingleStack")),
    ];
    let mut admission = Vec::new();
    match rng.u8(..4) {
        0 => spec["clusterIP"] = json!("None"),
        1 => changes.push(("type", json!("NodePort"))),
        _ => {
            spec = spec.with(json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local"}));
            admission.push(("loadBalancerClass", json!("example.com/balancer")));
        }
    }
    Subject { kind: Kind::new("v1", "Service"), spec, admission, status: Value::Null, changes }
}

fn job(rng: &mut Rng) -> Subject {
    let is_suspended = rng.bool();
    let pod = json!({"restartPolicy": "Never", "containers": [container("app")]});
    let mut changes = vec![("parallelism", json!(13)), ("backoffLimit", json!(11))];
    if is_suspended {
        changes.extend([
            ("template.spec.nodeSelector.zone", json!("north")),
            ("template.spec.tolerations.-", json!({"key": "gpu", "operator": "Exists"})),
            ("template.metadata.labels.team", json!("shop")),
            ("template.spec.schedulingGates.-", json!({"name": "example.com/a"})),
        ]);
    }
    Subject {
        kind: Kind::new("batch/v1", "Job"),
        spec: json!({"suspend": is_suspended, "completions": 20, "template": {"spec": pod}}),
        admission: vec![
            ("template.spec.containers.0.resources.requests.cpu", json!("50m")),
            ("template.spec.containers.0+", container("proxy")),
            ("template.spec.nodeSelector.pool", json!("tenant")),
            ("template.spec.tolerations.-", json!({"key": "spot", "operator": "Exists"})),
            ("template.metadata.annotations.mesh", json!("injected")),
            ("managedBy", json!("example.com/queue")),
            ("completionMode", json!("Indexed")),
        ],
        status: Value::Null,
        changes,
    }
}

/// The template as Karmada sends it: with its own API server's defaults, and without what it prunes.
fn template(hub: &Hub, subject: &Subject, name: &str) -> Value {
    let object = subject.kind.named(&format!("hub/{name}")).with(json!({"spec": subject.spec}));
    let path = format!("{}?dryRun=All", subject.kind.collection("hub"));
    let mut spec = hub.request("POST", &path, &object).unwrap()["spec"].take();
    let pruned = match subject.kind.name {
        "Job" => json!({"selector": null, "template": {"metadata": null}}),
        "Service" if spec["clusterIP"] == "None" => json!({}),
        // A dry run does not reserve node ports, so each would be the same.
        "Service" => {
            json!({"clusterIP": null, "clusterIPs": null, "healthCheckNodePort": null, "ports": subject.spec["ports"]})
        }
        _ => json!({"storageClassName": null}),
    };
    json_patch::merge(&mut spec, &pruned);
    if subject.kind.name == "Service" {
        // Karmada's API server has one IP family.
        spec["ipFamilies"] = json!(["IPv4"]);
        spec.as_object_mut().unwrap().remove("clusterIPs");
    }
    let mut template = subject.kind.named(&format!("member/{name}"));
    template["spec"] = spec;
    template
}

/// Gives the member real admission: a `LimitRange`, service account tokens and a default `StorageClass`.
fn prepare(hub: &Hub) {
    for namespace in ["hub", "member"] {
        hub.create(&Kind::new("v1", "ServiceAccount").named(&format!("{namespace}/default"))).unwrap();
    }
    let limits = json!({"spec": {"limits": [{"type": "Container", "defaultRequest": {"cpu": "50m"}}]}});
    hub.create(&Kind::new("v1", "LimitRange").named("member/limits").with(limits)).unwrap();
    let default = json!({"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}});
    let class = json!({"metadata": default, "provisioner": "example.com/disk", "allowVolumeExpansion": true});
    hub.create(&Kind::new("storage.k8s.io/v1", "StorageClass").named("standard").with(class)).unwrap();
    let probe = json!({"spec": claim(&mut Rng::with_seed(0)).spec, "metadata": {"name": "probe"}});
    hubside_testhub::eventually("admission knows the class", || {
        let created =
            hub.request("POST", "/api/v1/namespaces/hub/persistentvolumeclaims?dryRun=All", &probe)?;
        Ok(created["spec"]["storageClassName"] == "standard")
    })
    .unwrap();
}

#[test]
fn an_update_is_accepted_and_settles_whatever_admission_did() {
    let (hub, fixed, stock) = (Hub::start().unwrap(), Webhook::start(&["--fixes=all"]), Webhook::start(&[]));
    prepare(&hub);
    for make in [pod, claim, service, job] {
        let mut stock_refusals = 0;
        for seed in 0..SEEDS {
            let rng = &mut Rng::with_seed(seed);
            let (subject, name) = (make(rng), format!("seed-{seed}"));
            let (path, context) =
                (subject.kind.path(&format!("member/{name}")), format!("{} {name}", subject.kind.name));
            let mut desired = template(&hub, &subject, &name);

            let admitted: Vec<_> = subject.admission.iter().filter(|_| rng.bool()).collect();
            let mut created = desired.clone();
            for (path, value) in &admitted {
                edit(&mut created, path, value);
            }
            if !subject.status.is_null() {
                created["status"] = subject.status.clone();
            }
            let mut observed = hub.create(&created).expect(&context);

            let changes = subject.changes.iter().filter(|_| rng.u8(..4) > 0).map(Some);
            for change in [None].into_iter().chain(changes) {
                change.inspect(|(path, value)| edit(&mut desired, path, value));
                let update = |webhook: &Webhook, observed: &Value, query: &str| {
                    // Karmada itself carries the member's metadata over.
                    let mut request = request("Retain", &desired);
                    request["object"]["metadata"] = observed["metadata"].clone();
                    request["observedObject"] = observed.clone();
                    hub.request("PUT", &format!("{path}{query}"), &webhook.patched(&request))
                };
                stock_refusals += usize::from(update(&stock, &observed, "?dryRun=All").is_err());
                observed = update(&fixed, &observed, "")
                    .unwrap_or_else(|error| panic!("{context} {change:?}: {error:#}"));
                for (path, value) in admitted.iter().copied().chain(change) {
                    assert!(contains(&observed["spec"], value), "{context} lacks {path}: {observed}");
                }
                assert_eq!(update(&fixed, &observed, "").unwrap(), observed, "{context} {change:?}");
            }
        }
        assert!(stock_refusals > 0, "Karmada's own answer passes, so this shows nothing");
    }
}
