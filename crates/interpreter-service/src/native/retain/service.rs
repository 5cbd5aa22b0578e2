//! `service-retain`. A Service keeps its addresses, their families and its load balancer's class.

use smol_str::SmolStr;

use super::{Pair, unless_empty};
use crate::api::{answer::Answer, error::Error, request::Request};

pub(in crate::native) fn retain(request: &Request<'_>) -> Result<Option<Answer>, Error> {
    let pair = Pair::of(request)?.child("spec")?;
    let mut spec = pair.desired.clone();
    let (desired_type, observed_type) = pair.read::<SmolStr>("type")?;
    // The member frees the addresses of a Service that becomes an ExternalName.
    if desired_type == "ExternalName" {
        return pair.patch_to(&spec).map(Some);
    }
    let mut keep = |name| spec.set(name, pair.observed.get(name));
    if desired_type == "LoadBalancer" && observed_type == desired_type {
        keep("loadBalancerClass");
    }
    if pair.read::<i64>("healthCheckNodePort")?.1 > 0 {
        keep("healthCheckNodePort");
    }
    if !pair.read::<SmolStr>("clusterIP")?.1.is_empty() {
        keep("clusterIP");
    }
    let (policy, _) = pair.read::<SmolStr>("ipFamilyPolicy")?;
    if policy.is_empty() {
        keep("ipFamilyPolicy");
    }

    let (_, mut addresses) = pair.read::<Vec<SmolStr>>("clusterIPs")?;
    let (desired_families, mut families) = pair.read::<Vec<SmolStr>>("ipFamilies")?;
    // The first family is fixed. The policy decides on the second, and the member allocates its address.
    if policy == "SingleStack" {
        addresses.truncate(1);
        families.truncate(1);
    } else if policy == "RequireDualStack" && desired_families.starts_with(&families) {
        families = desired_families;
    }
    let lists = [("clusterIPs", unless_empty(&addresses)?), ("ipFamilies", unless_empty(&families)?)];
    let lists: Vec<_> = lists.into_iter().filter(|(_, list)| list.is_some()).collect();
    pair.patch_to(&spec.with(&lists)).map(Some)
}
