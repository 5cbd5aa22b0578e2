//! The Retain fixes, judged by a real API server. For any template, override and admission: if our update is
//! accepted, every value that the template sets has reached the member, or is one that the member owns.

use fastrand::Rng;
use hubside_testhub::{Hub, Kind, With, objects::key};
use serde_json::{Value, json};

use crate::webhook::{Webhook, request};

const SEEDS: u64 = 16;
const GENERATION: &str = "resourcetemplate.karmada.io/generation";
const AS_KARMADA: &str = "fieldManager=karmada-controller-manager";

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
    /// What an override, an adoption or a resize may set. The member may refuse these.
    overrides: Edits,
    /// What a queue in the member sets after creation, and so owns.
    queued: Value,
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

/// Whether every value of `wanted` is at its place in `got`. A list's item may be anywhere in its list.
fn has_reached(wanted: &Value, got: &Value) -> bool {
    match wanted {
        Value::Null => true,
        Value::Object(members) => members.iter().all(|(name, value)| has_reached(value, &got[name])),
        Value::Array(items) => items
            .iter()
            .all(|item| got.as_array().is_some_and(|list| list.iter().any(|own| has_reached(item, own)))),
        _ => wanted == got,
    }
}

fn container(name: &str) -> Value {
    json!({"name": name, "image": format!("example.com/{name}:1")})
}

fn pod(rng: &mut Rng) -> Subject {
    let mut spec = json!({"containers": [container("app")], "initContainers": [container("setup")]});
    let mut admission = vec![
        ("containers.0.env.-", json!({"name": "REGION", "value": "eu"})),
        ("containers.0+", container("proxy")),
        ("initContainers.-", container("iptables")),
        ("volumes.-", json!({"name": "scratch", "emptyDir": {}})),
        ("tolerations.0+", json!({"key": "spot", "operator": "Exists"})),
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
        admission
            .extend([(TERM, exists("tenant")), ("schedulingGates.-", json!({"name": "example.com/quota"}))]);
        changes.extend([
            ("nodeSelector.zone", json!("north")),
            (TERM, exists("fast")),
            ("schedulingGates", json!([{"name": "example.com/b"}])),
        ]);
    } else {
        admission.push(("nodeName", json!("n7")));
    }
    let overrides = vec![
        ("containers.0.resources.requests.cpu", json!("2")),
        ("containers.0.args", json!(["--fast"])),
        ("containers.0.env.-", json!({"name": "MODE", "value": "canary"})),
        ("containers.0.image", json!("mirror.example.com/app:2")),
    ];
    Subject {
        kind: Kind::new("v1", "Pod"),
        spec,
        admission,
        status: Value::Null,
        changes,
        overrides,
        queued: Value::Null,
    }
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
            ("resources.limits.storage", json!("1Ti")),
            ("selector.matchLabels.tier", json!("ssd")),
        ],
        status: if is_bound {
            json!({"phase": "Bound", "capacity": {"storage": "1Gi"}})
        } else {
            Value::Null
        },
        changes: if is_bound { changes } else { Vec::new() },
        overrides: vec![("storageClassName", json!("fast")), ("resources.requests.storage", json!("50Gi"))],
        queued: Value::Null,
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
    ];
    let (mut admission, mut overrides) = (Vec::new(), vec![("ipFamilies", json!(["IPv6"]))]);
    match rng.u8(..4) {
        0 => spec["clusterIP"] = json!("None"),
        1 => changes.push(("type", json!("NodePort"))),
        _ => {
            spec = spec.with(json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local"}));
            admission.push(("loadBalancerClass", json!("example.com/balancer")));
            overrides.push(("loadBalancerClass", json!("example.com/other")));
        }
    }
    Subject {
        kind: Kind::new("v1", "Service"),
        spec,
        admission,
        status: Value::Null,
        changes,
        overrides,
        queued: Value::Null,
    }
}

fn job(rng: &mut Rng) -> Subject {
    let is_suspended = rng.bool();
    let pod = json!({"restartPolicy": "Never", "containers": [container("app")]});
    let mut changes = vec![("parallelism", json!(13)), ("backoffLimit", json!(11))];
    let is_queued = is_suspended && rng.bool();
    if is_suspended && !is_queued {
        changes.extend([
            ("template.metadata.labels.team", json!("shop")),
            ("template.spec.schedulingGates.-", json!({"name": "example.com/a"})),
            ("suspend", json!(false)),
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
        ],
        status: Value::Null,
        changes,
        overrides: vec![
            ("template.spec.containers.0.image", json!("example.com/app:2")),
            ("template.spec.containers.0.resources.limits.cpu", json!("2")),
            ("template.spec.nodeSelector.pool", json!("other")),
            ("completions", json!(10)),
        ],
        queued: if is_queued {
            json!({"suspend": false, "template": {"spec": {"nodeSelector": {"flavor": "spot"}}}})
        } else {
            Value::Null
        },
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
    template["metadata"]["annotations"] = json!({GENERATION: "1"});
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

/// Creates the member's copy as Karmada does, with what admission adds and a queue then sets.
fn create(hub: &Hub, subject: &Subject, desired: &Value, admitted: &[&(&str, Value)]) -> Value {
    let (collection, path) = (subject.kind.collection("member"), subject.kind.path(&key(desired)));
    let unadmitted = hub.request("POST", &format!("{collection}?{AS_KARMADA}&dryRun=All"), desired).unwrap();
    let mut created = desired.clone();
    for (path, value) in admitted {
        edit(&mut created, path, value);
    }
    hub.request("POST", &collection, &created).unwrap();
    // Admission runs after the field manager, so nobody owns what it adds.
    let owners = json!({"metadata": {"managedFields": unadmitted["metadata"]["managedFields"]}});
    hub.request("PATCH", &path, &owners).unwrap();
    if !subject.queued.is_null() {
        hub.request("PATCH", &format!("{path}?fieldManager=queue"), &json!({"spec": subject.queued}))
            .unwrap();
    }
    if !subject.status.is_null() {
        hub.patch_status(subject.kind, &key(desired), &subject.status).unwrap();
    }
    hub.object(subject.kind, &key(desired)).unwrap()
}

fn update(
    hub: &Hub,
    webhook: &Webhook,
    desired: &Value,
    observed: &Value,
    query: &str,
) -> anyhow::Result<Value> {
    let mut request = request("Retain", desired);
    request["object"]["metadata"]["resourceVersion"] = observed["metadata"]["resourceVersion"].clone();
    request["observedObject"] = observed.clone();
    let path = Kind::of(desired)?.path(&key(desired));
    hub.request("PUT", &format!("{path}?{AS_KARMADA}{query}"), &webhook.patched(&request))
}

#[test]
fn an_accepted_update_carries_all_that_the_template_sets() {
    let (hub, fixed, stock) =
        (Hub::start().unwrap(), Webhook::start(&["--fixes=all"]), Webhook::start(&["--fixes=none"]));
    prepare(&hub);
    for make in [pod, claim, service, job] {
        let (mut mended, mut refused_overrides) = (0, 0);
        for seed in 0..SEEDS {
            let rng = &mut Rng::with_seed(seed);
            let subject = make(rng);
            let mut desired = template(&hub, &subject, &format!("seed-{seed}"));
            let admitted: Vec<_> = subject.admission.iter().filter(|_| rng.bool()).collect();
            let mut observed = create(&hub, &subject, &desired, &admitted);
            let check = |desired: &Value, got: &Value, context: &str| {
                let wanted = desired["spec"].clone();
                let wanted =
                    if subject.queued.is_null() { wanted } else { wanted.with(subject.queued.clone()) };
                assert!(has_reached(&wanted, &got["spec"]), "{context}: {wanted} became {}", got["spec"]);
            };

            let changes: Vec<_> = subject.changes.iter().filter(|_| rng.u8(..4) > 0).map(Some).collect();
            for (generation, change) in (1..).zip([None].into_iter().chain(changes)) {
                let context = format!("{} seed {seed}, {change:?}", subject.kind.name);
                change.inspect(|(path, value)| edit(&mut desired, path, value));
                desired["metadata"]["annotations"][GENERATION] = json!(format!("{generation}"));
                mended += usize::from(update(&hub, &stock, &desired, &observed, "&dryRun=All").is_err());
                observed = update(&hub, &fixed, &desired, &observed, "").expect(&context);
                check(&desired, &observed, &context);
                for (path, value) in &admitted {
                    assert!(contains(&observed["spec"], value), "{context} lacks {path}: {observed}");
                }
                let again = update(&hub, &fixed, &desired, &observed, "&dryRun=All").expect(&context);
                assert_eq!(again["spec"], observed["spec"], "{context} does not settle");

                // An override changes no generation.
                let (mut overridden, (path, value)) =
                    (desired.clone(), rng.choice(&subject.overrides).unwrap());
                edit(&mut overridden, path, value);
                match update(&hub, &fixed, &overridden, &observed, "&dryRun=All") {
                    Ok(got) => check(&overridden, &got, &format!("{context}, override of {path}")),
                    Err(_) => refused_overrides += 1,
                }
            }
        }
        assert!(mended > 0 && refused_overrides > 0, "the seeds show nothing: {mended}, {refused_overrides}");
    }
}
