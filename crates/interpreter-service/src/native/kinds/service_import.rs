//! `ServiceImport`.

use crate::{
    api::{
        answer::Answer,
        dependency::{Dependency, LabelSelector},
        error::Error,
        request::Request,
    },
    native::{
        Outcome,
        object::{Object, Unread},
    },
};

/// The Service that Karmada derives from the import, and that Service's endpoints.
pub(crate) fn dependencies(request: &Request<'_>) -> Outcome {
    let Object::<Unread> { metadata, .. } = Object::of(request)?;
    let derived = format!("derived-{}", metadata.name);
    let service = Dependency::core("Service", &metadata.namespace, &derived);
    let match_labels = [("kubernetes.io/service-name".into(), derived)].into();
    let endpoints = Dependency {
        api_version: "discovery.k8s.io/v1".into(),
        label_selector: Some(LabelSelector { match_labels, ..LabelSelector::default() }),
        ..Dependency::core("EndpointSlice", &metadata.namespace, "")
    };
    // A long name makes too long a label value.
    endpoints.validate().map_err(Error::Invalid)?;
    Ok(Answer::Dependencies(vec![endpoints, service]))
}
