//! `service-retain`. A Service keeps its addresses, a second IP family and its load balancer's class.

use serde_json::Value;

use super::{Copies, is_blank, items, owners::Owners};

pub(in crate::native) fn retain(copies: &Copies) -> Option<Value> {
    let (desired, observed) = (&copies.desired["spec"], &copies.observed["spec"]);
    // The member frees the addresses of a Service that becomes an ExternalName.
    if desired["type"] == "ExternalName" {
        return Some(desired.clone());
    }
    // This would free an address, and either the template asks for that or admission added the family.
    if desired["ipFamilyPolicy"] == "SingleStack" && items(&observed["ipFamilies"]).len() > 1 {
        return None;
    }
    let mut kept = Vec::new();
    kept.extend((observed["healthCheckNodePort"].as_i64() > Some(0)).then_some("healthCheckNodePort"));
    kept.extend(["clusterIP", "ipFamilyPolicy"].into_iter().filter(|name| is_blank(&desired[name])));
    // A list that the member's starts with lacks only what the member added.
    let is_prefix = |name: &&str| items(&observed[name]).starts_with(items(&desired[name]));
    let has_other_address = !kept.contains(&"clusterIP") && desired["clusterIP"] != observed["clusterIP"];
    kept.extend(["clusterIPs", "ipFamilies"].into_iter().filter(is_prefix).filter(|_| !has_other_address));

    let owners = Owners::of_spec(&copies.observed, "/f:type");
    let has_members_class = desired["type"] == "LoadBalancer"
        && desired["loadBalancerClass"].is_null()
        && !owners.field("loadBalancerClass").is_karmadas();
    kept.extend(has_members_class.then_some("loadBalancerClass"));
    Some(copies.spec_with_observed(&kept))
}
