//! What each operation passes to its function, and what it takes back.

use mlua::{Error, Result, Value};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{
    Sandbox, Script,
    diff::diff,
    empties::{Empties, Empty},
    kube::unexpected,
    sandbox::Failure,
    to_json::to_json,
};
use crate::api::{
    answer::{Answer, Component},
    dependency::Dependency,
    go_json,
    operation::Operation,
    request::Request,
};

pub(super) fn function_name(operation: Operation) -> &'static str {
    match operation {
        Operation::InterpretReplica => "GetReplicas",
        Operation::InterpretComponent => "GetComponents",
        Operation::InterpretStatus => "ReflectStatus",
        Operation::InterpretDependency => "GetDependencies",
        Operation::Retain
        | Operation::ReviseReplica
        | Operation::AggregateStatus
        | Operation::InterpretHealth => operation.name(),
    }
}

impl Sandbox {
    /// Only `InterpretDependency` has more than one script, and their answers are united.
    /// The scripts share one time limit.
    pub(crate) fn answer(
        &mut self,
        scripts: &[Script],
        request: &Request,
    ) -> std::result::Result<Answer, Failure> {
        self.budget.restart();
        let mut united = Vec::new();
        for script in scripts {
            match self.attempt(&script.name, |sandbox| sandbox.ask(script, request))? {
                Answer::Dependencies(found) => united.extend(found),
                answer => return Ok(answer),
            }
        }
        united.sort();
        united.dedup_by(|a, b| a == b && a.label_selector.is_none());
        Ok(Answer::Dependencies(united))
    }

    fn ask(&mut self, script: &Script, request: &Request) -> Result<Answer> {
        let Request { operation, object, .. } = *request;
        let function = function_name(operation);
        let mut empties = Empties::default();
        let is_reference = matches!(operation, Operation::Retain | Operation::ReviseReplica);
        let mut argument = |json: &RawValue| self.argument(json.get(), is_reference.then_some(&mut empties));
        let first = argument(object)?;
        let second = match operation {
            Operation::Retain => Some(argument(request.require_observed().map_err(Error::runtime)?)?),
            Operation::ReviseReplica => Some(Value::Number(request.replicas.into())),
            Operation::AggregateStatus => Some(request.aggregated_status.map_or(Ok(Value::Nil), argument)?),
            _ => None,
        };
        let (result, extra) = match second {
            Some(second) => self.call(script, function, (first, second))?,
            None => self.call(script, function, first)?,
        };

        Ok(match operation {
            Operation::InterpretReplica => Answer::Replicas {
                replicas: count(&result)?,
                requirements: (!extra.is_nil())
                    .then(|| self.typed(&extra, "requirements", Empty::Object))
                    .transpose()?,
            },
            Operation::InterpretComponent => Answer::Components(self.components(&result)?),
            Operation::InterpretDependency => {
                let found: Vec<Dependency> = self.typed(&result, "dependencies", Empty::List)?;
                found.iter().try_for_each(Dependency::validate).map_err(Error::runtime)?;
                Answer::Dependencies(found)
            }
            Operation::InterpretStatus => Answer::Status(self.json(&result, &empties, Empty::Object)?),
            Operation::InterpretHealth => Answer::Healthy(
                result.as_boolean().ok_or_else(|| unexpected("a boolean as the result", &result))?,
            ),
            Operation::Retain | Operation::ReviseReplica | Operation::AggregateStatus => {
                let returned = self.json(&result, &empties, Empty::Object)?;
                Answer::Patch(diff(object, &returned, &self.budget)?)
            }
        })
    }

    fn components(&self, result: &Value) -> Result<Vec<Component>> {
        if result.is_nil() {
            return Ok(Vec::new());
        }
        let mut components: Vec<Component> = self.typed(result, "components", Empty::List)?;
        for requirements in
            components.iter_mut().filter_map(|component| component.replica_requirements.as_mut())
        {
            requirements.namespace.clear();
        }
        Ok(components)
    }

    fn json(&self, result: &Value, empties: &Empties, whole: Empty) -> Result<Box<RawValue>> {
        let table = result.as_table().ok_or_else(|| unexpected("a table as the result", result))?;
        to_json(table, &self.budget, empties, whole)
    }

    fn typed<T: DeserializeOwned>(&self, result: &Value, what: &str, whole: Empty) -> Result<T> {
        go_json::read_any_case(&self.json(result, &Empties::default(), whole)?, what).map_err(Error::runtime)
    }
}

/// A fraction is dropped, as in Karmada. A count that Karmada would wrap around fails.
#[expect(clippy::cast_possible_truncation, reason = "the cast saturates, and the range is checked after it")]
fn count(result: &Value) -> Result<i32> {
    let whole = match *result {
        Value::Integer(whole) => whole,
        Value::Number(number) if number.is_nan() => i64::MAX,
        Value::Number(number) => number as i64,
        _ => return Err(unexpected("a number of replicas", result)),
    };
    whole.try_into().map_err(|_| Error::runtime("the number of replicas does not fit in 32 bits"))
}
