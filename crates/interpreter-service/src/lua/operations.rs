//! What each operation passes to its function, and what it takes back.

use std::mem;

use mlua::{Error, Result, Value};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{
    Sandbox, Script,
    diff::diff,
    empties::{Empties, Empty},
    host::{Call, replica_count, unexpected},
    sandbox::Failure,
    script::function_name,
    to_json::to_json,
};
use crate::api::{
    answer::{Answer, Component},
    dependency::Dependency,
    go_json,
    operation::Operation,
    request::Request,
};

impl Sandbox {
    /// Only `InterpretDependency` has more than one script, and their answers are united.
    /// The scripts share one time limit.
    pub(crate) fn answer(
        &mut self,
        scripts: &[Script],
        request: &Request,
    ) -> std::result::Result<Answer, Failure> {
        self.host.budget.restart();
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
        let Request { operation, object, fixes, .. } = *request;
        let function = function_name(operation);
        // Karmada lets only these two operations keep the empty members of their arguments.
        let keeps_empties = matches!(operation, Operation::Retain | Operation::ReviseReplica);
        // Any script may call a native handler, which must see its arguments as they came.
        let mut empties = Empties::default();
        let mut argument = |json: &RawValue| self.argument(json.get(), Some(&mut empties));
        let first = argument(object)?;
        let second = match operation {
            Operation::Retain => Some(argument(request.require_observed().map_err(Error::runtime)?)?),
            Operation::ReviseReplica => Some(Value::Number(request.replicas.into())),
            Operation::AggregateStatus => Some(request.aggregated_status.map_or(Ok(Value::Nil), argument)?),
            _ => None,
        };
        *self.host.call.lock() = Call { fixes, empties, has_called_native: false };
        let returned = match second {
            Some(second) => self.call(script, function, (first, second)),
            None => self.call(script, function, first),
        };
        let call = mem::take(&mut *self.host.call.lock());
        let (result, extra) = returned?;
        // A native answer that a script passes on must come out as it went in.
        let empties = if keeps_empties || call.has_called_native { call.empties } else { Empties::default() };

        Ok(match operation {
            Operation::InterpretReplica => Answer::Replicas {
                replicas: replica_count(&result)?,
                requirements: (!extra.is_nil())
                    .then(|| self.typed(&extra, "requirements", &empties, Empty::Object))
                    .transpose()?,
            },
            Operation::InterpretComponent => Answer::Components(self.components(&result)?),
            Operation::InterpretDependency => {
                let found: Vec<Dependency> = self.typed(&result, "dependencies", &empties, Empty::List)?;
                found.iter().try_for_each(Dependency::validate).map_err(Error::runtime)?;
                Answer::Dependencies(found)
            }
            Operation::InterpretStatus => Answer::Status(self.json(&result, &empties, Empty::Object)?),
            Operation::InterpretHealth => Answer::Healthy(
                result.as_boolean().ok_or_else(|| unexpected("a boolean as the result", &result))?,
            ),
            Operation::Retain | Operation::ReviseReplica | Operation::AggregateStatus => {
                let returned = self.json(&result, &empties, Empty::Object)?;
                Answer::Patch(diff(object, &returned, &self.host.budget)?)
            }
        })
    }

    fn components(&self, result: &Value) -> Result<Vec<Component>> {
        if result.is_nil() {
            return Ok(Vec::new());
        }
        let mut components: Vec<Component> =
            self.typed(result, "components", &Empties::default(), Empty::List)?;
        for requirements in
            components.iter_mut().filter_map(|component| component.replica_requirements.as_mut())
        {
            requirements.namespace.clear();
        }
        Ok(components)
    }

    fn json(&self, result: &Value, empties: &Empties, whole: Empty) -> Result<Box<RawValue>> {
        let table = result.as_table().ok_or_else(|| unexpected("a table as the result", result))?;
        to_json(table, &self.host.budget, empties, whole)
    }

    fn typed<T: DeserializeOwned>(
        &self,
        result: &Value,
        what: &str,
        empties: &Empties,
        whole: Empty,
    ) -> Result<T> {
        go_json::read_any_case(&self.json(result, empties, whole)?, what).map_err(Error::runtime)
    }
}
