//! Tests on our short CRDs prove something only if upstream's have the same shape and take the same objects.

use anyhow::{Result, ensure};
use hubside_testhub::objects::key;
use hubside_testhub::{Crds, Hub, Kind, kubefleet, ocm};
use serde_json::{Value, json};

#[test]
#[ignore = "needs upstream's CRDs: cargo xtask verify --crds DIR"]
fn our_short_crds_and_objects_agree_with_upstreams() -> Result<()> {
    let hub = Hub::start()?;
    let folders = [(Crds::OldOcm, "ocm/old"), (Crds::Ocm, "ocm/current"), (Crds::KubeFleet, "kubefleet")];
    for (crds, folder) in folders {
        hub.install_crds_from(&super::crd_folder()?.join(folder))?;
        for ours in crds.definitions() {
            let (theirs, ours) = (shape(&hub.object(Kind::CRD, &key(&ours))?), shape(&ours));
            ensure!(ours == theirs, "we have {ours}, but {folder} has {theirs}");
        }
    }
    for object in samples() {
        let stored = hub.create(&object)?;
        let mut completed = stored.clone();
        fill_in(&mut completed, &object);
        ensure!(completed == stored, "upstream's schema drops part of {object}: it stored {stored}");
    }
    Ok(())
}

fn shape(definition: &Value) -> Value {
    let spec = &definition["spec"];
    let version = |version: &Value| {
        let name = version["name"].as_str().unwrap_or_default().to_owned();
        (name, json!([version["served"], version["storage"], version["subresources"]]))
    };
    let versions: Value = spec["versions"].as_array().into_iter().flatten().map(version).collect();
    json!([spec["group"], spec["names"]["kind"], spec["scope"], versions])
}

/// Writes every leaf of `sent` into `stored`, which the schema's defaults may have added to.
fn fill_in(stored: &mut Value, sent: &Value) {
    match (stored, sent) {
        (Value::Object(stored), Value::Object(sent)) => {
            for (name, value) in sent {
                fill_in(stored.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(stored), Value::Array(sent)) if stored.len() == sent.len() => {
            stored.iter_mut().zip(sent).for_each(|(stored, sent)| fill_in(stored, sent));
        }
        (stored, sent) => stored.clone_from(sent),
    }
}

fn samples() -> [Value; 10] {
    [
        ocm::cluster("east", "True"),
        ocm::lease("east"),
        ocm::placement("default/all"),
        ocm::decision("default/all", 1, &["east"]),
        ocm::addon("logging", &["default/all"]),
        ocm::installation("east", "logging"),
        kubefleet::member_cluster("east"),
        kubefleet::placement("all", &kubefleet::pick_all(&[("env", "prod")])),
        kubefleet::placement("default/some", &kubefleet::pick_n(2, &[("env", "prod")])),
        kubefleet::scheduled(kubefleet::placement("fixed", &kubefleet::pick_fixed(&["east"])), &["east"]),
    ]
}
