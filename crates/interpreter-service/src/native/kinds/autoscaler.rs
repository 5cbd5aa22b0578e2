//! `HorizontalPodAutoscaler`.

use crate::{
    api::request::Request,
    native::{
        Outcome,
        counters::Counters,
        object::{self, Fields, Object, Unread},
        path::Source,
        status::{self, Status},
    },
};

const COUNTERS: Counters = Counters { always: &["desiredReplicas"], unless_zero: &["currentReplicas"] };

pub(crate) fn status(request: &Request<'_>) -> Outcome {
    let Some(own) = Source::desired(request)?.get("status")? else { return status::none() };
    COUNTERS.copy(&own)?.report()
}

pub(crate) fn aggregate(request: &Request<'_>) -> Outcome {
    let object: Object<Unread, Fields<'_>> = Object::of(request)?;
    let mut status = COUNTERS.sum(Status::default(), &object::members(request)?)?;
    // The API server writes this null. Without it, Karmada would see a change every time.
    status.set("currentMetrics", &())?;
    status.replace(&object.status)
}
