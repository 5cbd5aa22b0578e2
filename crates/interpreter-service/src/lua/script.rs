//! A compiled script.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use mlua::chunk::Compiler;

use super::key_order;
use crate::api::operation::Operation;

/// Compiled once, and loaded by each sandbox that comes to run it.
#[derive(Clone)]
pub(crate) struct Script {
    /// Never used twice, so a sandbox cannot mistake an edited script for one that it has loaded.
    pub(super) id: u64,
    /// The name of the customization.
    pub(crate) name: String,
    pub(super) bytecode: Arc<[u8]>,
}

impl Script {
    /// An error starts with `<string>:LINE:`, as those of a running script do.
    pub(crate) fn compile(name: &str, source: &str) -> Result<Self, String> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        match Compiler::new().compile(source) {
            Ok(as_written) => {
                // Only Luau's own syntax, such as a type annotation, makes the rewritten script invalid.
                let ordered =
                    key_order::rewrite(source).and_then(|source| Compiler::new().compile(source).ok());
                let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
                Ok(Self { id, name: name.into(), bytecode: ordered.unwrap_or(as_written).into() })
            }
            Err(mlua::Error::SyntaxError { message, .. }) => {
                let hint = if has_label(source) { " (goto and labels are not supported)" } else { "" };
                Err(format!("<string>:{message}{hint}"))
            }
            Err(error) => Err(error.to_string()),
        }
    }
}

/// Why every call of a script that compiles would fail, as far as its text shows. Nothing is run.
pub(crate) fn flaw(source: &str, operation: Operation) -> Option<String> {
    let is_code = |token: &&str| !token.trim().is_empty() && !token.starts_with("--");
    let tokens: Vec<_> =
        [""].into_iter().chain(key_order::tokens(source).filter(is_code)).chain([""]).collect();
    let function = function_name(operation);
    let sets = |name: &str, around: &[&str]| {
        around[1] == name && (matches!(around[0], "function" | "local") || matches!(around[2], "=" | ","))
    };
    // A script may also set its globals by name, through `_G`.
    if !tokens.contains(&"_G")
        && !tokens.windows(3).any(|around| around[0] != "local" && sets(function, around))
    {
        return Some(format!("the script defines no function {function}"));
    }
    let reads_arg = tokens.windows(3).any(|around| {
        around[1] == "arg" && around[0] != "." && (matches!(around[2], "[" | ".") || around[0] == "#")
    });
    let binds_arg = tokens
        .windows(3)
        .any(|around| sets("arg", around) || (around[1] == "arg" && matches!(around[2], "in" | ")")));
    (reads_arg && !binds_arg && source.contains("...")).then(|| "arg is always nil here: use {...}".into())
}

/// Whether the script seems to use `goto`, which Luau lacks and does not name in its error.
fn has_label(source: &str) -> bool {
    source.contains("goto ") && source.contains("::")
}

/// The function that a script defines for `operation`.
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
