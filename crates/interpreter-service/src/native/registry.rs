//! The table of native handlers. Dispatch, `kinds`, `webhook-config` and the manual all follow it.

use super::{
    Outcome,
    kinds::{
        autoscaler, cron_job, disruption_budget, job, load_balancer, pod, secret, service_account,
        service_import, volume,
        workload::{self, DAEMON_SET, DEPLOYMENT, REPLICA_SET, STATEFUL_SET},
    },
    retain::{ca_bundle, cluster_role},
    status,
};
use crate::api::{
    error::Error,
    fix::{Fix, Fixes},
    operation::Operation::{
        self, AggregateStatus, InterpretDependency, InterpretHealth, InterpretReplica, InterpretStatus,
        Retain, ReviseReplica,
    },
    request::Request,
};

type Handler = fn(&Request<'_>) -> Outcome;
/// An API version, a kind, and what we answer for it.
type Row = (&'static str, &'static str, &'static [(Operation, Handler)]);

#[rustfmt::skip]
const KINDS: &[Row] = &[
    ("apps/v1", "Deployment", &[
        (Retain,              workload::retain_replicas),
        (InterpretReplica,    workload::replicas),
        (ReviseReplica,       workload::revise),
        (InterpretStatus,     |request| DEPLOYMENT.status(request)),
        (AggregateStatus,     |request| DEPLOYMENT.aggregate(request)),
        (InterpretHealth,     workload::rollout_health),
        (InterpretDependency, workload::dependencies),
    ]),
    ("apps/v1", "ReplicaSet", &[
        (Retain,              workload::retain_replicas),
        (InterpretReplica,    workload::replicas),
        (ReviseReplica,       workload::revise),
        (InterpretStatus,     |request| REPLICA_SET.status(request)),
        (AggregateStatus,     |request| REPLICA_SET.aggregate(request)),
        (InterpretHealth,     workload::replica_set_health),
        (InterpretDependency, workload::dependencies),
    ]),
    ("apps/v1", "StatefulSet", &[
        (Retain,              workload::retain_replicas),
        (InterpretReplica,    workload::replicas),
        (ReviseReplica,       workload::revise),
        (InterpretStatus,     |request| STATEFUL_SET.status(request)),
        (AggregateStatus,     |request| STATEFUL_SET.aggregate(request)),
        (InterpretHealth,     workload::rollout_health),
        (InterpretDependency, workload::stateful_dependencies),
    ]),
    ("apps/v1", "DaemonSet", &[
        (InterpretStatus,     |request| DAEMON_SET.status(request)),
        (AggregateStatus,     |request| DAEMON_SET.aggregate(request)),
        (InterpretHealth,     workload::daemon_set_health),
        (InterpretDependency, workload::dependencies),
    ]),
    ("batch/v1", "Job", &[
        (Retain,              job::retain),
        (InterpretReplica,    job::replicas),
        (ReviseReplica,       job::revise),
        (InterpretStatus,     job::status),
        (AggregateStatus,     job::aggregate),
        (InterpretHealth,     job::health),
        (InterpretDependency, workload::dependencies),
    ]),
    ("batch/v1", "CronJob", &[
        (InterpretStatus,     status::whole),
        (AggregateStatus,     cron_job::aggregate),
        (InterpretDependency, cron_job::dependencies),
    ]),
    ("v1", "Pod", &[
        (Retain,              pod::retain),
        (InterpretReplica,    pod::replicas),
        (InterpretStatus,     status::whole),
        (AggregateStatus,     pod::aggregate),
        (InterpretHealth,     pod::health),
        (InterpretDependency, pod::dependencies),
    ]),
    ("v1", "Service", &[
        (Retain,              load_balancer::retain_service),
        (InterpretStatus,     load_balancer::service_status),
        (AggregateStatus,     load_balancer::aggregate_service),
        (InterpretHealth,     load_balancer::service_health),
    ]),
    ("v1", "PersistentVolumeClaim", &[
        (Retain,              volume::retain_claim),
        (InterpretStatus,     status::whole),
        (AggregateStatus,     volume::aggregate_claim),
        (InterpretHealth,     volume::claim_health),
    ]),
    ("v1", "PersistentVolume", &[
        (Retain,              volume::retain_volume),
        (InterpretStatus,     status::whole),
        (AggregateStatus,     volume::aggregate_volume),
    ]),
    ("v1", "ServiceAccount", &[
        (Retain,              service_account::retain),
        (InterpretStatus,     status::whole),
    ]),
    ("v1", "Secret", &[
        (Retain,              secret::retain),
        (InterpretStatus,     status::whole),
    ]),
    ("networking.k8s.io/v1", "Ingress", &[
        (InterpretStatus,     status::whole),
        (AggregateStatus,     load_balancer::aggregate_ingress),
        (InterpretHealth,     load_balancer::ingress_health),
        (InterpretDependency, load_balancer::ingress_dependencies),
    ]),
    ("policy/v1", "PodDisruptionBudget", &[
        (InterpretStatus,     disruption_budget::status),
        (AggregateStatus,     disruption_budget::aggregate),
        (InterpretHealth,     disruption_budget::health),
    ]),
    ("autoscaling/v2", "HorizontalPodAutoscaler", &[
        (InterpretStatus,     autoscaler::status),
        (AggregateStatus,     autoscaler::aggregate),
    ]),
    ("multicluster.x-k8s.io/v1alpha1", "ServiceImport", &[
        (InterpretStatus,     status::whole),
        (InterpretDependency, service_import::dependencies),
    ]),
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", &[(Retain, ca_bundle::webhooks)]),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &[(Retain, ca_bundle::webhooks)]),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition", &[(Retain, ca_bundle::definition)]),
    ("apiregistration.k8s.io/v1", "APIService", &[(Retain, ca_bundle::api_service)]),
    ("rbac.authorization.k8s.io/v1", "ClusterRole", &[(Retain, cluster_role::retain)]),
];

/// The pairs in the table that Karmada has no handler for. Each is answered only with its fix.
const ADDED: [(&str, Operation, Fix); 8] = [
    ("ReplicaSet", Retain, Fix::RetainReplicas),
    ("StatefulSet", Retain, Fix::RetainReplicas),
    ("Job", InterpretHealth, Fix::JobHealth),
    ("MutatingWebhookConfiguration", Retain, Fix::CaRetain),
    ("ValidatingWebhookConfiguration", Retain, Fix::CaRetain),
    ("CustomResourceDefinition", Retain, Fix::CaRetain),
    ("APIService", Retain, Fix::CaRetain),
    ("ClusterRole", Retain, Fix::RoleRetain),
];

fn is_answered(kind: &str, operation: Operation, fixes: Fixes) -> bool {
    ADDED.iter().all(|added| added.1 != operation || added.0 != kind || fixes.has(added.2))
}

/// Every API version, kind and operation that has a handler.
pub(crate) fn pairs<'a>(fixes: Fixes) -> impl Iterator<Item = (&'a str, &'a str, Operation)> {
    let all = KINDS.iter().flat_map(|&(api_version, kind, handlers)| {
        handlers.iter().map(move |&(operation, _)| (api_version, kind, operation))
    });
    all.filter(move |&(_, kind, operation)| is_answered(kind, operation, fixes))
}

/// The table's handler for a kind and operation.
pub(crate) fn listed(api_version: &str, kind: &str, operation: Operation, fixes: Fixes) -> Option<Handler> {
    let (.., handlers) = KINDS.iter().find(|row| row.1 == kind && row.0 == api_version)?;
    let &(_, handler) = handlers.iter().find(|(listed, _)| *listed == operation)?;
    is_answered(kind, operation, fixes).then_some(handler)
}

/// Answers from the table. `InterpretStatus` also works for a kind that is not in it.
pub(crate) fn native(request: &Request<'_>) -> Outcome {
    let Request { api_version, kind, operation, fixes, .. } = *request;
    match listed(api_version, kind, operation, fixes) {
        Some(handler) => handler(request),
        None if operation == InterpretStatus => status::whole(request),
        None => Err(Error::Unsupported(format!(
            "no script or native handler answers {operation} for {api_version} {kind}"
        ))),
    }
}
