//! The library that a script gets from `require("native")`: the native handlers, under the names and with
//! the arguments and results of a script's own functions.

use mlua::{Error, Lua, Result, Table, Value};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    budget::Budget,
    empties::{Empties, Empty, Path},
    from_json::{from_json, from_json_at},
    host::{Host, replica_count, unexpected},
    script::function_name,
    to_json::to_json,
};
use crate::{
    api::{answer::Answer, operation::Operation, patch::Patch, request::Request},
    native::registry,
};

pub(super) fn library(lua: &Lua, host: &Host) -> Result<Table> {
    let library = lua.create_table()?;
    for operation in Operation::ALL {
        let function =
            host.function(lua, move |lua, host, arguments| call(lua, host, operation, arguments))?;
        library.set(function_name(operation), function)?;
    }
    Ok(library)
}

/// The object's own `apiVersion` and `kind` choose the handler.
fn call(lua: &Lua, host: &Host, operation: Operation, arguments: &[Value]) -> Result<(Value, Value)> {
    let (budget, mut call) = (&host.budget, host.call.lock());
    call.has_called_native = true;
    let [first, second] = [0, 1].map(|index| arguments.get(index).unwrap_or(&Value::Nil));
    let json = |value: &Value, what: &str, whole: Empty| {
        let json =
            to_json(value.as_table().ok_or_else(|| unexpected(what, value))?, budget, &call.empties, whole)?;
        if json.get().as_bytes().first() == whole.json().first() {
            Ok(json)
        } else {
            Err(unexpected(what, value))
        }
    };
    let object = json(first, "an object", Empty::Object)?;
    let other = match operation {
        Operation::Retain => Some(json(second, "the observed object", Empty::Object)?),
        Operation::AggregateStatus if !second.is_nil() => Some(json(second, "a list of items", Empty::List)?),
        _ => None,
    };
    let table = first.as_table().ok_or_else(|| unexpected("an object", first))?;
    let text = |name: &str| {
        let text = table.raw_get::<Option<String>>(name).ok().flatten();
        text.ok_or_else(|| Error::runtime(format!("the object has no {name}")))
    };
    let request = Request {
        api_version: &text("apiVersion")?,
        kind: &text("kind")?,
        operation,
        object: &object,
        observed: other.as_deref(),
        replicas: if operation == Operation::ReviseReplica { replica_count(second)? } else { 0 },
        aggregated_status: other.as_deref(),
        fixes: call.fixes,
    };
    let empties = &mut call.empties;
    Ok(match registry::native(&request).map_err(Error::runtime)? {
        Answer::Replicas { replicas, requirements } => {
            (Value::Number(replicas.into()), to_lua(lua, budget, empties, &requirements)?)
        }
        Answer::Components(components) => (to_lua(lua, budget, empties, &components)?, Value::Nil),
        Answer::Dependencies(dependencies) => (to_lua(lua, budget, empties, &dependencies)?, Value::Nil),
        Answer::Status(status) => (to_lua(lua, budget, empties, &status)?, Value::Nil),
        Answer::Healthy(healthy) => (Value::Boolean(healthy), Value::Nil),
        Answer::Patch(patch) => {
            apply(lua, budget, empties, &patch, table)?;
            (first.clone(), Value::Nil)
        }
    })
}

fn to_lua(lua: &Lua, budget: &Budget, empties: &mut Empties, value: &impl Serialize) -> Result<Value> {
    from_json(lua, budget, &serde_json::to_string(value).map_err(Error::runtime)?, Some(empties))
}

/// Patches the script's own table, which keeps the work inside Lua's memory limit.
/// A native patch only sets and removes members of objects.
fn apply(lua: &Lua, budget: &Budget, empties: &mut Empties, changes: &Patch, object: &Table) -> Result<()> {
    #[derive(Deserialize)]
    struct Step<'a> {
        path: String,
        #[serde(borrow)]
        value: Option<&'a RawValue>,
    }
    let steps: Vec<Step<'_>> =
        serde_json::from_slice(changes.json().unwrap_or(b"[]")).map_err(Error::runtime)?;
    for Step { path: pointer, value } in steps {
        let mut names: Vec<_> =
            pointer.split('/').skip(1).map(|name| name.replace("~1", "/").replace("~0", "~")).collect();
        let member = names.pop().unwrap_or_default();
        let (mut parent, mut path) = (object.clone(), Path::default());
        for name in names {
            parent = if let Ok(index) = name.parse::<usize>() {
                parent.raw_get(index + 1)?
            } else {
                path.enter(&name);
                parent.raw_get(name)?
            };
        }
        path.enter(&member);
        let value =
            value.map(|value| from_json_at(lua, budget, value.get(), path, Some(empties))).transpose()?;
        parent.raw_set(member, value)?;
    }
    Ok(())
}
