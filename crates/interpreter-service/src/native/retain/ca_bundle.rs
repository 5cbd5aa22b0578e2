//! `ca-retain`: a `caBundle` that the template leaves empty is the member's to inject.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use smol_str::SmolStr;

use crate::{
    api::{answer::Answer, error::Error, go_json, patch::Patch, request::Request},
    native::{Outcome, object::WithSpec},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Client {
    ca_bundle: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Webhook {
    name: SmolStr,
    client_config: Option<Client>,
}

fn both<'a, T: Deserialize<'a>>(request: &Request<'a>) -> Result<(T, T), Error> {
    Ok((
        go_json::read(request.object, "object")?,
        go_json::read(request.require_observed()?, "observedObject")?,
    ))
}

/// Adds the member's bundle under `parent`, unless the template has one of its own.
fn keep(patch: &mut Patch, parent: &str, desired: &str, observed: &str) -> Result<(), Error> {
    // Older scaffolding writes an encoded newline, as the field was once required.
    let is_empty = |bundle: &str| BASE64_STANDARD.decode(bundle).is_ok_and(|pem| pem.trim_ascii().is_empty());
    if is_empty(desired) && !is_empty(observed) {
        patch.add(&format!("{parent}/caBundle"), observed)?;
    }
    Ok(())
}

/// For a mutating or a validating webhook configuration.
pub(in crate::native) fn webhooks(request: &Request<'_>) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Configuration {
        webhooks: Vec<Webhook>,
    }
    let ((desired, observed), mut patch) = (both::<Configuration>(request)?, Patch::default());
    let injected = observed.webhooks.into_iter().filter_map(|hook| Some((hook.name, hook.client_config?)));
    let mut injected: BTreeMap<_, _> = injected.collect();
    for (index, hook) in desired.webhooks.iter().enumerate() {
        // Taking the entry out keeps one long bundle from being copied into many webhooks.
        if let Some((desired, observed)) = hook.client_config.as_ref().zip(injected.remove(&hook.name)) {
            keep(
                &mut patch,
                &format!("/webhooks/{index}/clientConfig"),
                &desired.ca_bundle,
                &observed.ca_bundle,
            )?;
        }
    }
    Ok(Answer::Patch(patch))
}

/// For a `CustomResourceDefinition` with a conversion webhook.
pub(in crate::native) fn definition(request: &Request<'_>) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        conversion: Conversion,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Conversion {
        webhook: Webhook,
    }
    let ((desired, observed), mut patch) = (both::<WithSpec<Spec>>(request)?, Patch::default());
    let clients = [desired, observed].map(|object| object.spec.conversion.webhook.client_config);
    if let [Some(desired), Some(observed)] = clients {
        keep(&mut patch, "/spec/conversion/webhook/clientConfig", &desired.ca_bundle, &observed.ca_bundle)?;
    }
    Ok(Answer::Patch(patch))
}

pub(in crate::native) fn api_service(request: &Request<'_>) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        ca_bundle: String,
        service: Option<serde::de::IgnoredAny>,
        #[serde(rename = "insecureSkipTLSVerify")]
        is_insecure: bool,
    }
    let ((desired, observed), mut patch) = (both::<WithSpec<Spec>>(request)?, Patch::default());
    // The API server refuses a bundle that nothing would be verified with.
    if desired.spec.service.is_some() && !desired.spec.is_insecure {
        keep(&mut patch, "/spec", &desired.spec.ca_bundle, &observed.spec.ca_bundle)?;
    }
    Ok(Answer::Patch(patch))
}
