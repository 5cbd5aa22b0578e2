//! `claim-retain`. An update can set a class or a volume once, and change the size and the attributes
//! class of a bound claim.

use hubside_core::quantity::Quantity;
use smol_str::SmolStr;

use super::{Pair, unless_empty};
use crate::api::{answer::Answer, error::Error, request::Request};

const ATTRIBUTES_CLASS: &str = "volumeAttributesClassName";

/// `None` if the observed object has no resources, and so is no claim that a member stores.
pub(in crate::native) fn retain(request: &Request<'_>) -> Result<Option<Answer>, Error> {
    let object = Pair::of(request)?;
    let (pair, status) = (object.child("spec")?, object.child("status")?);
    let resources = pair.child("resources")?;
    if resources.observed.is_empty() {
        return Ok(None);
    }
    let mut spec = pair.observed.clone();
    if pair.read::<Option<SmolStr>>("storageClassName")?.1.is_none() {
        spec.set("storageClassName", pair.desired.get("storageClassName"));
    }
    if pair.read::<SmolStr>("volumeName")?.1.is_empty() {
        spec.set("volumeName", pair.desired.get("volumeName"));
    }
    let (_, phase) = status.read::<SmolStr>("phase")?;
    if matches!(&*phase, "Pending" | "Lost") {
        return pair.patch_to(&spec).map(Some);
    }

    spec.set(ATTRIBUTES_CLASS, pair.desired.get(ATTRIBUTES_CLASS).or(pair.observed.get(ATTRIBUTES_CLASS)));
    let mut requests = resources.child("requests")?;
    let (desired, observed) = requests.read::<Option<Quantity>>("storage")?;
    let (_, capacity) = status.child("capacity")?.read::<Option<Quantity>>("storage")?;
    // A request can shrink only to call off an expansion, and then must stay above the volume's size.
    if desired > observed || (capacity.is_some() && desired > capacity && desired != observed) {
        requests.observed.set("storage", requests.desired.get("storage"));
    }
    let requests = [("requests", unless_empty(&requests.observed)?)];
    pair.patch_to(&spec.with(&[("resources", unless_empty(&resources.observed.with(&requests))?)])).map(Some)
}
