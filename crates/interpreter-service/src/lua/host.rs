//! What the libraries that are written in Rust share with the call that is running.

use std::sync::Arc;

use mlua::{Error, Function, Lua, Result, Value, Variadic};
use parking_lot::Mutex;

use super::{
    budget::{Budget, describe},
    empties::Empties,
};
use crate::api::fix::Fixes;

#[derive(Clone)]
pub(super) struct Host {
    pub(super) budget: Budget,
    /// Never locked while a script runs.
    pub(super) call: Arc<Mutex<Call>>,
}

#[derive(Default)]
pub(super) struct Call {
    pub(super) fixes: Fixes,
    /// The empty members of the call's arguments, and of what native handlers have returned to the script.
    pub(super) empties: Empties,
    pub(super) has_called_native: bool,
}

impl Host {
    /// A Lua function that returns nil and the two results of `body`, or else a message for the prelude to raise.
    pub(super) fn function(
        &self,
        lua: &Lua,
        body: impl Fn(&Lua, &Self, &[Value]) -> Result<(Value, Value)> + Send + 'static,
    ) -> Result<Function> {
        let host = self.clone();
        lua.create_function(move |lua, arguments: Variadic<Value>| {
            Ok(match body(lua, &host, &arguments) {
                Ok((first, second)) => (None, first, second),
                Err(error) => (Some(describe(error)), Value::Nil, Value::Nil),
            })
        })
    }
}

pub(super) fn unexpected(expected: &str, value: &Value) -> Error {
    // mlua tells integers from other numbers, which Lua does not.
    let found = if value.is_integer() { "number" } else { value.type_name() };
    Error::runtime(format!("expected {expected}, got {found}"))
}

/// A number of replicas. A fraction is dropped, as in Karmada. A count that Karmada would wrap around fails.
#[expect(clippy::cast_possible_truncation, reason = "the cast saturates, and the range is checked after it")]
pub(super) fn replica_count(result: &Value) -> Result<i32> {
    let whole = match *result {
        Value::Integer(whole) => whole,
        Value::Number(number) if number.is_nan() => i64::MAX,
        Value::Number(number) => number as i64,
        _ => return Err(unexpected("a number of replicas", result)),
    };
    whole.try_into().map_err(|_| Error::runtime("the number of replicas does not fit in 32 bits"))
}
