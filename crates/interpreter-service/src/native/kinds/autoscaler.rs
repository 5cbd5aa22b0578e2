//! `HorizontalPodAutoscaler`.

use crate::{
    api::{fix::Fix, request::Request},
    native::{
        Outcome, conditions,
        counters::Counters,
        object::{self, Fields, Object, Unread},
        path::Source,
        reflection,
        status::{self, Status},
    },
};

pub(in crate::native) const COUNTERS: Counters =
    Counters { always: &["desiredReplicas"], unless_zero: &["currentReplicas"] };

pub(crate) fn status(request: &Request<'_>) -> Outcome {
    let object = Source::desired(request)?;
    let Some(own) = object.get("status")? else { return status::none() };
    let mut status = COUNTERS.copy(&own)?;
    reflection::extend(&mut status, &object, request)?;
    status.report()
}

pub(crate) fn aggregate(request: &Request<'_>) -> Outcome {
    let object: Object<Unread, Fields<'_>> = Object::of(request)?;
    let members = object::members(request)?;
    let mut status = COUNTERS.sum(Status::default(), &members)?;
    if request.fixes.has(Fix::AutoscalerConditions) {
        status.set_or_omit("conditions", &conditions::worst(&members, 0)?)?;
    }
    // The API server writes this null. Without it, Karmada would see a change every time.
    status.set("currentMetrics", &())?;
    status.replace(&object.status)
}
