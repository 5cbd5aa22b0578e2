//! What the Hubside services share.
//!
//! A controller watches the hub into [`cache::Cache`]s of slim views. Their changes fill a
//! [`queue::Queue`], whose keys the leader reconciles: it decides from the cache, and patches through a
//! [`write::Writer`]. This one labels every namespace that has no owner:
//!
//! ```no_run
//! use std::collections::BTreeMap;
//!
//! use hubside_core::{
//!     cache::{Cache, Store, Watch},
//!     cli,
//!     client::{Patch, Program},
//!     controller::{Controller, ControllerArgs, Role},
//!     object::{Key, Kind, View},
//!     queue::{Next, Queue},
//!     write::{DryRunArgs, Why, Writer},
//! };
//! use serde_json::json;
//!
//! const PROGRAM: Program = Program { name: "labeller", version: "1.0.0" };
//!
//! #[derive(clap::Parser)]
//! struct Flags {
//!     #[command(flatten)]
//!     writes: DryRunArgs,
//!     #[command(flatten)]
//!     controller: ControllerArgs,
//! }
//!
//! /// Only the fields that the decision reads.
//! #[derive(Debug, serde::Deserialize)]
//! struct Namespace {
//!     metadata: Metadata,
//! }
//!
//! #[derive(Debug, serde::Deserialize)]
//! struct Metadata {
//!     #[serde(default)]
//!     labels: BTreeMap<String, String>,
//! }
//!
//! impl View for Namespace {
//!     const KIND: Kind =
//!         Kind { group: "", version: "v1", name: "Namespace", plural: "namespaces", namespaced: false };
//! }
//!
//! async fn reconcile(key: Key, cache: Cache<Namespace>, writer: Writer) -> anyhow::Result<Next> {
//!     let lacks_owner = |namespace: &Namespace| !namespace.metadata.labels.contains_key("owner");
//!     let Some(namespace) = cache.get(&key).filter(|object| object.view.as_ref().is_ok_and(lacks_owner)) else {
//!         writer.settled(&key, &["label"]);
//!         return Ok(Next::Done);
//!     };
//!     // The patch carries the object's version, which turns a stale cache into a conflict.
//!     let patch = Patch::merge(&namespace, json!({"metadata": {"labels": {"owner": "nobody"}}}));
//!     writer.patch(&cache, &patch, Why { action: "label", reason: "it has no owner" }).await.into_next()
//! }
//!
//! async fn run(flags: Flags) -> anyhow::Result<()> {
//!     let role = Role { shard: None, dry_run: flags.writes.dry_run };
//!     let mut controller = Controller::start(PROGRAM, &flags.controller, role).await?;
//!     let writer = Writer::new("labeller_writes_total", &["label"], role.dry_run);
//!     let (cache, queue) = (Cache::new(Watch::of::<Namespace>(), Store::default()), Queue::new("namespaces"));
//!
//!     let changed = queue.clone();
//!     controller.watch(&cache, move |change| changed.add(change.key()));
//!     let listed = cache.clone();
//!     controller.work(&queue, 4, move || listed.keys(), move |key| reconcile(key, cache.clone(), writer.clone()));
//!     controller.run().await
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     cli::main(|flags| cli::block_on(run(flags)))
//! }
//! ```

// These macros panic once the reader has gone.
#![warn(clippy::print_stdout, clippy::print_stderr)]

pub mod admin;
mod auth;
pub mod backoff;
pub mod cache;
pub mod cli;
pub mod client;
pub mod clock;
pub mod condition;
pub mod controller;
mod dry_run;
mod error;
pub mod events;
pub mod instance;
pub mod intern;
pub mod label;
pub mod leader;
mod leadership;
pub mod limits;
pub mod logging;
pub mod manifest;
pub mod metrics;
pub mod object;
pub mod ocm;
pub mod quantity;
pub mod queue;
pub mod server;
pub mod shutdown;
pub mod source;
pub mod uptime;
pub mod write;
