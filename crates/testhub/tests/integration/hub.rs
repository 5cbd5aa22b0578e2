use anyhow::Result;
use hubside_testhub::{ApiError, Crds, Hub, Kind, With, kubefleet, ocm, rule};
use serde_json::json;

pub(crate) fn objects_are_stored_with_their_status(hub: &Hub) -> Result<()> {
    let cluster = hub.create(&ocm::cluster("east", "True"))?;
    assert_eq!(cluster["status"], ocm::cluster_status("True"));
    let decision = hub.create(&ocm::decision("new-namespace/all", 1, &["east"]))?;
    assert_eq!(decision["status"]["decisions"][0]["clusterName"], "east");
    hub.create(&ocm::lease("east"))?;
    hub.create(&kubefleet::member_cluster("east"))?;
    hub.apply(&kubefleet::placement("apps/web", &kubefleet::pick_all(&[("env", "prod")])))?;
    assert_eq!(hub.list(kubefleet::RESOURCE_PLACEMENT)?.len(), 1);
    hub.delete(kubefleet::RESOURCE_PLACEMENT, "apps/web")?;
    assert_eq!(hub.get(kubefleet::RESOURCE_PLACEMENT, "apps/web")?, None);
    Ok(())
}

pub(crate) fn an_account_has_only_its_rules(hub: &Hub) -> Result<()> {
    let creates = rule(ocm::ADDON.group(), &["managedclusteraddons"], &["create"]);
    let account = hub.account("installer", &[creates])?;
    let api = hub.with_token(&account.token);
    let refusal = |result: Result<_>| ApiError::status_of(&result.unwrap_err());
    api.create(&ocm::installation("east", "plain"))?;
    assert_eq!(refusal(api.object(ocm::CLUSTER, "east")), Some(403));

    let owner = json!({
        "apiVersion": ocm::ADDON.api_version, "kind": ocm::ADDON.name, "name": "a", "uid": "1", "blockOwnerDeletion": true,
    });
    let dependent =
        ocm::installation("east", "owned").with(json!({ "metadata": { "ownerReferences": [owner] } }));
    assert_eq!(refusal(api.create(&dependent)), Some(403), "owner references need a permission of their own");

    let for_others = hub.with_token(&hub.token(&account.key, &["elsewhere"])?);
    assert_eq!(refusal(for_others.object(ocm::CLUSTER, "east")), Some(401));
    hub.set_rules("installer", &[])?;
    assert_eq!(refusal(api.create(&ocm::installation("east", "late"))), Some(403));
    Ok(())
}

pub(crate) fn a_crd_goes_and_comes_back_older(hub: &Hub) -> Result<()> {
    let newer = Kind::new("addon.open-cluster-management.io/v1beta1", ocm::ADDON.name);
    assert!(hub.list(newer).is_ok());
    hub.remove_crd(ocm::ADDON)?;
    assert!(hub.list(ocm::ADDON).is_err());
    hub.install_crds(&Crds::OldOcm.definitions())?;
    assert!(hub.list(ocm::ADDON).is_ok());
    assert!(hub.list(newer).is_err());
    Ok(())
}

pub(crate) fn objects_outlive_the_api_server(hub: &Hub) -> Result<()> {
    hub.kill_api_server();
    assert!(hub.get(ocm::CLUSTER, "east").is_err());
    hub.restart_api_server()?;
    assert!(hub.get(ocm::CLUSTER, "east")?.is_some());
    Ok(())
}

pub(crate) fn many_objects_are_as_if_created_one_by_one(hub: &Hub) -> Result<()> {
    let names = || (0..150).map(|number| format!("many-{number}"));
    hub.create_many(names().map(|name| Kind::NAMESPACE.named(&name)))?;
    hub.create_many(names().map(|name| ocm::lease(&name)))?;
    hub.create_many(names().map(|name| ocm::cluster(&name, "True").with_label(&name, "own")))?;
    assert_eq!(hub.list_where(ocm::CLUSTER, "labelSelector=many-0")?.len(), 1);
    assert_eq!(hub.list(ocm::CLUSTER)?.len(), 151);

    let (first, last) = (hub.object(ocm::CLUSTER, "many-0")?, hub.object(ocm::CLUSTER, "many-149")?);
    assert_ne!(last["metadata"]["uid"], first["metadata"]["uid"]);
    assert_eq!((&last["metadata"]["generation"], &last["status"]), (&json!(1), &first["status"]));
    hub.patch(Kind::LEASE, &ocm::lease_key("many-149"), &ocm::renewal())?;
    hub.create(&ocm::installation("many-149", "any")).map(drop)
}
