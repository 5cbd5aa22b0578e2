//! `pod-retain`. An update can change only images, the deadline, tolerations and gates, and narrow the
//! nodes of a gated Pod.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::{Pair, scheduling, unless_empty};
use crate::{
    api::{answer::Answer, error::Error, request::Request},
    native::object::Fields,
};

const DEADLINE: &str = "activeDeadlineSeconds";

/// `None` if the observed object has no containers, and so is no Pod that a member stores.
pub(in crate::native) fn retain(request: &Request<'_>) -> Result<Option<Answer>, Error> {
    let object = Pair::of(request)?;
    let pair = object.child("spec")?;
    if pair.observed.get("containers").is_none() {
        return Ok(None);
    }
    let mut changes = vec![
        ("containers", with_desired_images(&pair, "containers")?),
        ("initContainers", with_desired_images(&pair, "initContainers")?),
        ("tolerations", scheduling::tolerations(&pair)?),
    ];
    // A deadline can be set or shortened, but not extended or removed.
    let (desired, observed) = pair.read::<Option<i64>>(DEADLINE)?;
    changes.push((DEADLINE, unless_empty(&desired.into_iter().chain(observed).min())?));

    let (_, gates) = pair.read::<Vec<&RawValue>>("schedulingGates")?;
    if !gates.is_empty() {
        let selector = pair.child("nodeSelector")?;
        changes.extend([
            ("schedulingGates", scheduling::gates(&pair, scheduling::is_same_generation(&object)?, false)?),
            ("nodeSelector", scheduling::united(&selector.desired, &selector.observed)?),
            ("affinity", scheduling::affinity(&pair, true)?),
        ]);
    }
    pair.patch_to(&pair.observed.with(&changes)).map(Some)
}

/// The member's containers, each with the image that the template has under its name.
fn with_desired_images(pair: &Pair<'_>, list: &str) -> Result<Option<Box<RawValue>>, Error> {
    let (desired, mut containers) = pair.read::<Vec<Fields<'_>>>(list)?;
    let name = |container: &Fields<'_>| container.read::<SmolStr>("name", "a container");
    let mut images = BTreeMap::new();
    for container in &desired {
        images.insert(name(container)?, container.get("image"));
    }
    for container in &mut containers {
        // Taking the entry out keeps one long image from being copied into many containers.
        if let Some(image) = images.remove(&name(container)?).flatten() {
            container.set("image", Some(image));
        }
    }
    unless_empty(&containers)
}
