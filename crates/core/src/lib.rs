//! What the Hubside services share, one module for each concern.
//!
//! A controller starts a [`controller::Controller`], gives it [`cache::Cache`]s whose changes feed a
//! [`queue::Queue`], and writes through the [`client::Client`] while it leads.

mod api {
    pub mod object;
    pub mod quantity;
}

mod process {
    pub mod backoff;
    pub mod cli;
    pub mod logging;
    pub mod metrics;
    pub mod shutdown;
}

mod hub {
    pub mod client;
    pub mod leader;
}

mod server {
    pub mod admin;
    pub mod auth;
}

mod reconcile {
    pub mod cache;
    pub mod controller;
    pub mod dry_run;
    pub mod queue;
}

mod files {
    pub mod manifest;
    pub mod source;
}

#[cfg(test)]
mod fuzz;

pub use api::{object, quantity};
pub use files::{manifest, source};
pub use hub::{client, leader};
pub use process::{backoff, cli, logging, metrics, shutdown};
pub use reconcile::{cache, controller, dry_run, queue};
pub use server::{admin, auth};
