//! What the Hubside services share, one module for each concern.
//!
//! A controller starts a [`controller::Controller`], gives it [`cache::Cache`]s whose changes feed a
//! [`queue::Queue`], and writes through the [`client::Client`] while it leads.

pub mod admin;
pub mod auth;
pub mod backoff;
pub mod cache;
pub mod cli;
pub mod client;
pub mod controller;
pub mod dry_run;
#[cfg(test)]
mod fuzz;
pub mod leader;
pub mod logging;
pub mod manifest;
pub mod metrics;
pub mod object;
pub mod quantity;
pub mod queue;
pub mod shutdown;
pub mod source;
