//! A Luau state that runs one call at a time, each from a clean environment and within limits.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use mlua::{
    Function, IntoLuaMulti, Lua, LuaOptions, LuaString, StdLib, Value, VmState,
    chunk::{ChunkMode, Compiler},
};

use super::{
    Script,
    budget::{Budget, describe},
    empties::Empties,
    from_json::from_json,
    host::Host,
    kube, native,
};
use crate::cli::LuaLimits;

/// A state that holds more than this after a call is not kept.
const MAX_IDLE_BYTES: usize = 8 << 20;
/// An argument below this fraction of the memory limit cannot reach it: JSON grows at most fortyfold in Lua.
const UNMETERED_SHARE: usize = 256;
const MAX_MESSAGE_CHARS: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{0}: the script did not finish within {1:?}")]
    Timeout(String, Duration),
    #[error("{0}")]
    Other(String),
}

/// Where `print` goes. A script may print an object, and a server never logs those.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Print {
    Nowhere,
    StandardError,
}

pub(crate) struct Sandbox {
    pub(super) lua: Lua,
    pub(super) host: Host,
    /// What `prelude.lua` returns.
    run: Function,
    loaded: HashMap<u64, Function>,
}

impl Sandbox {
    pub(crate) fn new(limits: LuaLimits, print: Print) -> Result<Self, Failure> {
        Self::open(limits, print).map_err(|error| Failure::Other(format!("cannot start Lua: {error}")))
    }

    fn open(limits: LuaLimits, print: Print) -> mlua::Result<Self> {
        let libraries = StdLib::STRING | StdLib::TABLE | StdLib::MATH | StdLib::OS | StdLib::DEBUG;
        let lua = Lua::new_with(libraries, LuaOptions::new())?;
        let budget = Budget::new(limits.time, limits.mebibytes.get());

        let host = Host { budget: budget.clone(), call: Arc::default() };
        let exports = lua.create_table_from([
            ("kube", kube::library(&lua, &host)?),
            ("native", native::library(&lua, &host)?),
        ])?;
        if print == Print::StandardError {
            let print = |_: &Lua, line: LuaString| {
                hubside_core::cli::note(&line.to_string_lossy().replace('\t', " "));
                Ok(())
            };
            exports.set("print", lua.create_function(print)?)?;
        }
        // No script sees or changes these globals, so the prelude may use Luau's fast paths.
        lua.globals().set_safeenv(true);
        let prelude = lua.load(include_str!("prelude.lua")).set_name("=prelude");
        let run = prelude.set_compiler(Compiler::new().set_debug_level(0)).call(exports)?;

        // Once the time is up this fails at every call, return and loop, so `pcall` cannot outlast it.
        let watched = budget.clone();
        lua.set_interrupt(move |_| watched.check_time().map(|()| VmState::Continue));
        lua.set_memory_limit(budget.bytes)?;
        Ok(Self { lua, host, run, loaded: HashMap::new() })
    }

    /// Whether to reuse this state. Dropping a large one frees a past call's memory, and replaced scripts.
    pub(crate) fn is_worth_keeping(&self) -> bool {
        self.lua.used_memory() < MAX_IDLE_BYTES.min(self.host.budget.bytes / 4)
    }

    /// Does `work`, and describes its failure under the customization's `name`.
    pub(super) fn attempt<T>(
        &mut self,
        name: &str,
        work: impl FnOnce(&mut Self) -> mlua::Result<T>,
    ) -> Result<T, Failure> {
        work(self).map_err(|error| {
            if self.host.budget.check_time().is_err() {
                return Failure::Timeout(name.into(), self.host.budget.time);
            }
            let message = describe(error);
            let message: String = message.chars().take(MAX_MESSAGE_CHARS).collect();
            Failure::Other(if message.contains("not enough memory") {
                format!("{name}: {message} (the limit is {} MiB)", self.host.budget.bytes >> 20)
            } else {
                format!("{name}: {message}")
            })
        })
    }

    /// Turns `json` into a Lua value, and records its empty lists and objects in `empties`.
    pub(super) fn argument(&self, json: &str, empties: Option<&mut Empties>) -> mlua::Result<Value> {
        // Under a memory limit mlua makes a protected call for every value, which costs more than the value.
        let limit = self.host.budget.bytes;
        if json.len() <= limit / UNMETERED_SHARE {
            self.lua.set_memory_limit(0)?;
        }
        let value = from_json(&self.lua, &self.host.budget, json, empties);
        self.lua.set_memory_limit(limit)?;
        value
    }

    /// Runs the script's top level and then its `function`, and gives the first two results.
    pub(super) fn call(
        &mut self,
        script: &Script,
        function: &str,
        arguments: impl IntoLuaMulti,
    ) -> mlua::Result<(Value, Value)> {
        let loaded = match self.loaded.entry(script.id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let chunk =
                    self.lua.load(&*script.bytecode).set_mode(ChunkMode::Binary).set_name("=<string>");
                // Luau would otherwise bind the script's globals to the prelude's as it loads.
                entry.insert(chunk.set_environment(self.lua.create_table()?).into_function()?)
            }
        };
        match self.run.call((&*loaded, function, arguments))? {
            (true, first, second) => Ok((first, second)),
            (false, Value::String(message), _) => Err(mlua::Error::RuntimeError(message.to_string_lossy())),
            (false, failure, _) => Err(mlua::Error::RuntimeError(failure.to_string()?)),
        }
    }
}
