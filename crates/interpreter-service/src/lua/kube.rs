//! The library that a script gets from `require("kube")`.

use hubside_core::quantity::Quantity;
use mlua::{Error, IntoLua, Lua, Result, Table, Value};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    budget::Budget,
    empties::{Empties, Empty},
    from_json::from_json,
    host::{Host, unexpected},
    to_json::to_json,
};
use crate::native;

type Function = fn(&Lua, &Host, &[Value]) -> Result<Value>;

const FUNCTIONS: [(&str, Function); 4] = [
    ("resourceAdd", resource_add),
    ("getResourceQuantity", resource_quantity),
    ("accuratePodRequirements", pod_requirements),
    ("getPodDependencies", pod_dependencies),
];

pub(super) fn library(lua: &Lua, host: &Host) -> Result<Table> {
    let library = lua.create_table()?;
    for (name, body) in FUNCTIONS {
        library.set(
            name,
            host.function(lua, move |lua, host, arguments| Ok((body(lua, host, arguments)?, Value::Nil)))?,
        )?;
    }
    Ok(library)
}

fn resource_add(lua: &Lua, Host { budget, .. }: &Host, arguments: &[Value]) -> Result<Value> {
    let mut sum = Quantity::default();
    for argument in arguments {
        budget.check_time()?;
        sum += &quantity(argument)?;
    }
    sum.to_string().into_lua(lua)
}

fn resource_quantity(_: &Lua, _: &Host, arguments: &[Value]) -> Result<Value> {
    let [argument] = arguments else { return Err(Error::runtime("expected one argument")) };
    match quantity(argument)?.to_f64() {
        number if number < 0.0 => Err(Error::runtime("the quantity is negative")),
        number if number.is_infinite() => Err(Error::runtime("the quantity is too large for a number")),
        number => Ok(Value::Number(number)),
    }
}

fn pod_requirements(lua: &Lua, Host { budget, call }: &Host, arguments: &[Value]) -> Result<Value> {
    let [template] = arguments else { return Err(Error::runtime("expected one argument")) };
    let requirements = native::pod_requirements(&pod_template(template, budget)?, call.lock().fixes)
        .map_err(Error::runtime)?;
    to_lua(lua, budget, &requirements)
}

fn pod_dependencies(lua: &Lua, Host { budget, .. }: &Host, arguments: &[Value]) -> Result<Value> {
    let [template, namespace] = arguments else { return Err(Error::runtime("expected two arguments")) };
    let namespace = match lua.coerce_string(namespace.clone())? {
        Some(text) => text.to_string_lossy(),
        None if namespace.is_nil() => "default".to_owned(),
        None => return Err(unexpected("a namespace", namespace)),
    };
    let found =
        native::pod_dependencies(&pod_template(template, budget)?, &namespace).map_err(Error::runtime)?;
    if found.is_empty() { Ok(Value::Nil) } else { to_lua(lua, budget, &found) }
}

fn quantity(value: &Value) -> Result<Quantity> {
    match value {
        Value::Nil => Ok(Quantity::default()),
        Value::String(text) => text.to_str()?.parse().map_err(Error::runtime),
        other => Err(unexpected("a quantity as a string", other)),
    }
}

fn pod_template(value: &Value, budget: &Budget) -> Result<Box<RawValue>> {
    let table = value.as_table().ok_or_else(|| unexpected("a pod template", value))?;
    to_json(table, budget, &Empties::default(), Empty::Object)
}

fn to_lua(lua: &Lua, budget: &Budget, value: &impl Serialize) -> Result<Value> {
    from_json(lua, budget, &serde_json::to_string(value).map_err(Error::runtime)?, None)
}
