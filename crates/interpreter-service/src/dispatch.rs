//! Gives a request to its script if it has one, and else to native code.

use std::time::Instant;

use crate::{answer::Answer, error::Error, lua::Scripts, metrics::Series, registry, request::Request};

/// A script's failure is final: native code is not tried after it.
pub(crate) async fn answer(scripts: &Scripts, request: &Request<'_>) -> Result<Answer, Error> {
    let Request { operation, kind, .. } = *request;
    let start = Instant::now();
    let (series, outcome) = if let Some(call) = scripts.call(request) {
        (Series::lua(operation, kind), call.await)
    } else if let Some(handler) = registry::listed(request) {
        (Series::native(operation, kind), handler(request))
    } else {
        (Series::unlisted(operation), registry::native(request))
    };
    series.record(outcome.is_ok(), start.elapsed());
    outcome
}
