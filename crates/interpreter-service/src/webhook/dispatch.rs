//! Gives a request to its script if it has one, and else to native code, which may go by its CRD.

use std::time::Instant;

use crate::{
    answers::Answers,
    api::{answer::Answer, error::Error, operation::Operation, request::Request},
    metrics::{OTHER, Series},
    native::registry,
};

/// A script's failure is final: native code is not tried after it.
pub(crate) async fn answer(answers: &Answers, request: &Request<'_>) -> Result<Answer, Error> {
    let Request { api_version, kind, operation, fixes, .. } = *request;
    let start = Instant::now();
    let (series, outcome) = if let Some(call) = answers.scripts.call(request) {
        (lua_series(operation, kind), call.await)
    } else if let Some(handler) = registry::listed(api_version, kind, operation, fixes) {
        (native_series(operation, kind), handler(request))
    } else if let Some(custom) = answers.custom_kind(request) {
        (crd_series(operation, kind), custom.answer(request))
    } else {
        (unlisted_series(operation), registry::native(request))
    };
    series.record(outcome.is_ok(), start.elapsed());
    outcome
}

/// Creates the series of every pair that has none yet. It is called again after each reload of the scripts.
pub(crate) fn create_series(answers: &Answers) {
    registry::pairs(answers.fixes()).for_each(|(_, kind, operation)| native_series(operation, kind).create());
    answers.scripts.current().pairs().for_each(|(_, kind, operation)| lua_series(operation, kind).create());
    answers.custom_kinds().pairs().for_each(|(pair, _)| crd_series(pair.operation, &pair.kind).create());
    Operation::ALL.into_iter().map(unlisted_series).for_each(Series::create);
    Series::MALFORMED.create();
}

fn lua_series(operation: Operation, kind: &str) -> Series<'_> {
    Series { operation: operation.name(), kind, source: "lua" }
}

fn crd_series(operation: Operation, kind: &str) -> Series<'_> {
    Series { operation: operation.name(), kind, source: "crd" }
}

fn native_series(operation: Operation, kind: &str) -> Series<'_> {
    Series { operation: operation.name(), kind, source: "native" }
}

/// For a pair that has no script and is not in the registry.
fn unlisted_series<'a>(operation: Operation) -> Series<'a> {
    let source = if operation == Operation::InterpretStatus { "native" } else { "none" };
    Series { operation: operation.name(), kind: OTHER, source }
}
