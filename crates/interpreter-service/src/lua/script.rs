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
    /// Whether the source names the `native` library. Only then does each call prepare for it.
    pub(super) names_native: bool,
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
                let names_native = ["\"native\"", "'native'"].iter().any(|name| source.contains(name));
                Ok(Self {
                    id,
                    name: name.into(),
                    bytecode: ordered.unwrap_or(as_written).into(),
                    names_native,
                })
            }
            Err(mlua::Error::SyntaxError { message, .. }) => {
                let hint = if has_label(source) { " (goto and labels are not supported)" } else { "" };
                Err(format!("<string>:{message}{hint}"))
            }
            Err(error) => Err(error.to_string()),
        }
    }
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
