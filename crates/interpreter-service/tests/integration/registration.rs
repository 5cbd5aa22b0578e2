//! The life of a registration: an install, an upgrade, a rollback, a new CA, an outage and an uninstall.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use hubside_testhub::{Crds, Http, Kind, With, eventually, eventually_eq, tls::Authority};
use serde_json::{Value, json};

use crate::{
    karmada::{BINDING, CONFIGURATION, CUSTOMIZATION, Karmada, Replica, WORK, issue},
    scripts::counting,
    statuses::pod_template,
    webhook::{healthy_pod, request},
};

const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment");
const POOL: Kind = Kind::new("example.com/v1", "Pool");
const SCRIPTED: &str = "Pool/InterpretReplica";

fn trusts(karmada: &Karmada, authority: &Authority) -> bool {
    let configuration = karmada.hub.object(CONFIGURATION, "hubside").unwrap();
    let bundle = configuration["webhooks"][0]["clientConfig"]["caBundle"].as_str().unwrap();
    String::from_utf8(BASE64_STANDARD.decode(bundle).unwrap()).unwrap().contains(&authority.pem())
}

fn wait_until_in_step(replica: &Replica, is_in_step: bool) {
    let metric = || replica.webhook.count("hubside_interpreter_registration_in_step", &[]);
    eventually_eq("the metric follows", &u64::from(is_in_step), metric).unwrap();
}

fn stop(replica: &Replica) {
    assert!(replica.webhook.terminate().unwrap().success());
}

fn deployment(key: &str) -> Value {
    let mut template = pod_template("Always");
    let sidecar = json!({"name": "proxy", "image": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "1"}}});
    template["spec"]["initContainers"] = json!([sidecar]);
    let spec = json!({"replicas": 2, "selector": {"matchLabels": {"app": "a"}}, "template": template});
    DEPLOYMENT.named(key).with(json!({"spec": spec}))
}

/// Gives the replica that is left, which has the script and the new CA.
fn an_upgrade_claims_only_what_both_replicas_answer(karmada: &Karmada, authority: &Authority) -> Replica {
    let first = Authority::new().unwrap();
    let old = karmada.replica(&first, "", "all");
    old.webhook.wait_until_ready().unwrap();
    assert!(karmada.claims().unwrap().contains("ClusterRole/Retain"));
    karmada.hub.object(CUSTOMIZATION, "hubside-deployment").unwrap();

    let new = karmada.replica(authority, &counting("Pool", "return 4"), "all,-role-retain");
    new.webhook.wait_until_ready().unwrap();
    let claims = karmada.claims().unwrap();
    assert!(!claims.contains(SCRIPTED) && !claims.contains("ClusterRole/Retain"), "{claims:?}");
    assert!(trusts(karmada, &first) && trusts(karmada, authority));
    stop(&old);
    karmada.wait_for_claim(SCRIPTED, true);
    assert!(!trusts(karmada, &first));
    new
}

fn a_new_ca_is_served_only_once_karmada_trusts_it(karmada: &Karmada, replica: &Replica) {
    let renewed = Authority::new().unwrap();
    karmada.hub.kill_api_server();
    wait_until_in_step(replica, false);
    issue(&replica.files, &renewed);
    let reads = || replica.webhook.count("certwatcher_read_certificate_total", &[]);
    let before = reads().unwrap();
    eventually("the files were read again", || Ok(reads()? > before + 2)).unwrap();
    replica.webhook.connect().expect("it still serves the certificate that Karmada trusts");
    assert!(replica.webhook.is_ready().unwrap() && replica.webhook.ask(&healthy_pod())["healthy"] == true);

    karmada.hub.restart_api_server().unwrap();
    let is_served =
        || Http::tls(replica.webhook.port, &renewed.pem()).is_ok_and(|client| client.get("/").is_ok());
    eventually("the new certificate is served", || Ok(is_served())).unwrap();
    assert!(trusts(karmada, &renewed));
    wait_until_in_step(replica, true);
}

fn a_rollback_waits_until_the_scripts_claim_is_removed(
    karmada: &Karmada,
    authority: &Authority,
    new: &Replica,
) -> Replica {
    let pool = POOL.named("shop/pool");
    karmada.propagate(&pool, json!({}));
    let remove = ["unregister", "--kind=Pool"];
    assert!(karmada.run(&[remove[0], remove[1], "--force"]).unwrap_err().contains("would claim it again"));

    let old = karmada.replica(authority, "", "all");
    old.webhook.wait_for_log("relies on a script that this replica lacks").unwrap();
    let why = || {
        Ok(old
            .webhook
            .http()
            .get("/readyz")?
            .body
            .contains("the script for example.com/v1/Pool/InterpretReplica"))
    };
    eventually("it says why it is unready", why).unwrap();
    // A mounted folder is rolled back under the running replica too.
    fs::remove_file(new.files.path().join("scripts/all.json")).unwrap();
    new.webhook.wait_for_log("a script has left the folder").unwrap();
    assert_eq!(new.webhook.ask(&request("InterpretReplica", &pool))["replicas"], 4);
    stop(new);
    assert!(karmada.claims().unwrap().contains(SCRIPTED) && !old.webhook.is_ready().unwrap());

    for arguments in [&remove[..], &remove[..1]] {
        assert!(karmada.run(arguments).unwrap_err().contains("1 of example.com/v1 Pool, such as shop/pool"));
    }
    karmada.run(&[remove[0], remove[1], "--force"]).unwrap();
    old.webhook.wait_until_ready().unwrap();
    assert!(!karmada.claims().unwrap().contains(SCRIPTED));
    old
}

fn reinterpret_writes_to_the_binding_and_its_work_only(karmada: &Karmada) {
    let id = json!({"labels": {"resourcebinding.karmada.io/permanent-id": "1"}});
    let items = [json!({"clusterName": "east", "applied": true, "status": {"replicas": 2}})];
    let recorded = json!({"replicas": 2, "replicaRequirements": {"namespace": "shop"}});
    karmada.propagate(
        &deployment("shop/web"),
        json!({"metadata": id, "spec": recorded, "status": {"aggregatedStatus": items}}),
    );
    let manifests = json!({"workload": {"manifests": [deployment("shop/web")]}});
    karmada
        .hub
        .create(&WORK.named("karmada-es-east/web").with(json!({"metadata": id, "spec": manifests})))
        .unwrap();
    let objects = || {
        [(DEPLOYMENT, "shop/web"), (BINDING, "shop/web"), (WORK, "karmada-es-east/web")]
            .map(|(kind, key)| karmada.hub.object(kind, key).unwrap())
    };
    let before = objects();

    assert!(karmada.run(&["reinterpret", "--dry-run"]).unwrap().contains("binding,Works"));
    assert!(karmada.run(&["reinterpret"]).unwrap_err().contains("nothing was changed"));
    assert_eq!(objects(), before);
    karmada.run(&["reinterpret", "--yes"]).unwrap();
    let [template, binding, work] = objects();
    assert_eq!(template, before[0]);
    assert_eq!(
        binding["spec"]["replicaRequirements"],
        json!({"namespace": "shop", "resourceRequest": {"cpu": "1"}})
    );
    assert_ne!(binding["spec"]["resource"]["resourceVersion"], "7");
    assert!(
        work["spec"]["workload"]["manifests"][0]["metadata"]["labels"]["hubside.io/reinterpreted"]
            .is_string()
    );
}

fn nothing_is_left_after_unregister(karmada: &Karmada, replica: &Replica) {
    let conditions = json!({"replicas": 2, "conditions": [{"type": "Available", "status": "True"}]});
    karmada.hub.patch_status(DEPLOYMENT, "shop/web", &conditions).unwrap();
    karmada.run(&["unregister", "--dry-run"]).unwrap();
    assert!(!karmada.claims().unwrap().is_empty());
    karmada.run(&["unregister"]).unwrap();
    assert_eq!(karmada.hub.object(DEPLOYMENT, "shop/web").unwrap()["status"], json!({"replicas": 2}));

    // Nor does a replica that starts meanwhile register again.
    let late = karmada.replica(&Authority::new().unwrap(), "", "all");
    for replica in [replica, &late] {
        replica.webhook.wait_for_log("nothing is registered again").unwrap();
    }
    stop(&late);
    stop(replica);
    assert_eq!([CONFIGURATION, CUSTOMIZATION].map(|kind| karmada.hub.list(kind).unwrap().len()), [0, 0]);
    assert_eq!(
        karmada.hub.list_where(Kind::LEASE, "labelSelector=hubside.io/registration").unwrap().len(),
        0
    );
}

#[test]
fn the_replicas_keep_the_registration_in_step() {
    let (karmada, authority) = (Karmada::start(), Authority::new().unwrap());
    karmada.hub.install_crds(&[Crds::definition(POOL, "Namespaced", &["v1"])]).unwrap();
    let new = an_upgrade_claims_only_what_both_replicas_answer(&karmada, &authority);
    let old = a_rollback_waits_until_the_scripts_claim_is_removed(&karmada, &authority, &new);
    a_new_ca_is_served_only_once_karmada_trusts_it(&karmada, &old);
    reinterpret_writes_to_the_binding_and_its_work_only(&karmada);
    nothing_is_left_after_unregister(&karmada, &old);
}
