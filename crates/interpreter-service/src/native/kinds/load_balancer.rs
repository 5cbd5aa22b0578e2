//! Service and Ingress, whose status is the addresses of a load balancer.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{
    api::{answer::Answer, dependency::Dependency, error::Error, fix::Fix, patch::Patch, request::Request},
    native::{
        Outcome,
        object::{self, Fields, Member, Object, Unread},
        path::{Edit, Source},
        references::WithSecretName,
        retain,
        status::{self, Status},
    },
};

const LOAD_BALANCER: &str = "LoadBalancer";

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServiceSpec {
    r#type: SmolStr,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reported {
    load_balancer: LoadBalancer,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct LoadBalancer {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ingress: Vec<Address>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Address {
    #[serde(skip_serializing_if = "SmolStr::is_empty")]
    hostname: SmolStr,
    #[serde(skip_serializing_if = "SmolStr::is_empty")]
    ip: SmolStr,
    #[serde(skip_serializing_if = "Option::is_none")]
    ip_mode: Option<SmolStr>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ports: Vec<Port>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Port {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<SmolStr>,
    #[serde(rename = "port")]
    number: i32,
    protocol: SmolStr,
}

pub(crate) fn retain_service(request: &Request<'_>) -> Outcome {
    retain::with_fix(request, retain_allocated(request)?, Fix::ServiceRetain, retain::service::retain)
}

/// The member cluster allocates these, and they cannot change.
fn retain_allocated(request: &Request<'_>) -> Outcome {
    let (mut edit, observed) = (Edit::of(request)?, Source::observed(request)?);
    if let Some(port) = observed.get::<i64>("spec.healthCheckNodePort")?.filter(|port| *port > 0) {
        edit.set("spec.healthCheckNodePort", &port)?;
    }
    if let Some(address) = observed.get::<SmolStr>("spec.clusterIP")?.filter(|address| !address.is_empty()) {
        edit.set("spec.clusterIP", &address)?;
    }
    Ok(edit.finish())
}

pub(crate) fn service_status(request: &Request<'_>) -> Outcome {
    let object = Source::desired(request)?;
    // Karmada takes a type that it cannot read for some other type.
    if object.get::<SmolStr>("spec.type").ok().flatten().as_deref() != Some(LOAD_BALANCER) {
        return status::none();
    }
    let Some(own) = object.get::<Reported>("status")? else { return status::none() };
    let mut status = Status::default();
    status.set("loadBalancer", &own.load_balancer)?;
    status.report()
}

pub(crate) fn aggregate_service(request: &Request<'_>) -> Outcome {
    let object: Object<ServiceSpec, Fields<'_>> = Object::of(request)?;
    if object.spec.r#type != LOAD_BALANCER {
        return Ok(Answer::Patch(Patch::default()));
    }
    merge(object::members(request)?, &object.status)
}

pub(crate) fn aggregate_ingress(request: &Request<'_>) -> Outcome {
    let object: Object<Unread, Fields<'_>> = Object::of(request)?;
    let mut members: Vec<Member<Reported>> = object::members(request)?;
    // Only a Service's addresses have a mode.
    for status in members.iter_mut().filter_map(|member| member.status.as_mut()) {
        status.load_balancer.ingress.iter_mut().for_each(|address| address.ip_mode = None);
    }
    merge(members, &object.status)
}

/// Unites the members' addresses and their ports, in an order that does not depend on the members'.
fn merge(members: Vec<Member<Reported>>, current: &Fields<'_>) -> Outcome {
    let mut merged: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    let statuses = members.into_iter().filter_map(|member| member.status);
    for Address { hostname, ip, ip_mode, ports } in statuses.flat_map(|status| status.load_balancer.ingress) {
        // The booleans put addresses without a hostname, or without a mode, last.
        let key = (hostname.is_empty(), hostname, ip, ip_mode.is_none(), ip_mode);
        merged
            .entry(key)
            .or_default()
            .extend(ports.into_iter().map(|port| (port.number, port.protocol, port.error)));
    }
    let addresses = merged.into_iter().map(|((_, hostname, ip, _, ip_mode), ports)| {
        let ports = ports.into_iter().map(|(number, protocol, error)| Port { error, number, protocol });
        Address { hostname, ip, ip_mode, ports: ports.collect() }
    });
    let mut status = Status::default();
    status.set("loadBalancer", &LoadBalancer { ingress: addresses.collect() })?;
    status.replace(current)
}

impl Reported {
    fn has_address(&self) -> bool {
        self.load_balancer
            .ingress
            .iter()
            .any(|address| !address.hostname.is_empty() || !address.ip.is_empty())
    }
}

pub(crate) fn service_health(request: &Request<'_>) -> Outcome {
    let object: Object<ServiceSpec, Reported> = Object::of(request)?;
    Ok(Answer::Healthy(object.spec.r#type != LOAD_BALANCER || object.status.has_address()))
}

pub(crate) fn ingress_health(request: &Request<'_>) -> Outcome {
    Ok(Answer::Healthy(Object::<Unread, Reported>::of(request)?.status.has_address()))
}

pub(crate) fn ingress_dependencies(request: &Request<'_>) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        tls: Vec<WithSecretName>,
    }
    let Object::<Spec> { metadata, spec, .. } = Object::of(request)?;
    let namespace = &metadata.namespace;
    object::check_repeated(namespace, spec.tls.len(), "the namespace")?;
    // An entry without a secret is valid, as it uses the controller's default certificate. Karmada fails on it.
    if !request.fixes.has(Fix::IngressTls) && spec.tls.iter().any(|tls| tls.secret_name.is_empty()) {
        return Err(Error::invalid("object.spec.tls: an entry has no secretName"));
    }
    let names = spec.tls.iter().map(|tls| &tls.secret_name).filter(|name| !name.is_empty());
    let mut secrets: Vec<_> = names.map(|name| Dependency::core("Secret", namespace, name)).collect();
    secrets.sort();
    Ok(Answer::Dependencies(secrets))
}
