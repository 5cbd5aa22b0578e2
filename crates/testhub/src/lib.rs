//! A throwaway hub, and what it takes to run Hubside's binaries against it.
//!
//! The tests, the demo and the benchmark all use this crate. Every call blocks, everything listens on
//! loopback, and no child process outlives its parent.
//!
//! ```text
//! let hub = Hub::with_crds(&[Crds::Ocm])?;
//! let service = Service::start(hub.command(BINARY).arg("run"))?;
//! hub.create(&ocm::cluster("east", "False"))?;
//! eventually("east is tainted", || Ok(hub.object(ocm::CLUSTER, "east")?["spec"]["taints"].is_array()))?;
//! ```

/// What tests assert with.
mod check {
    pub mod docs;
    pub(crate) mod wait;
}
/// Blocking clients for the hub and the services.
mod client {
    pub(crate) mod api;
    pub(crate) mod http;
    pub(crate) mod kind;
    pub mod tls;
}
mod hub;
pub mod objects;
/// Child processes, none of which outlives its parent.
mod process {
    pub(crate) mod child;
    pub(crate) mod clock;
    pub(crate) mod guard;
    pub mod interrupt;
    pub(crate) mod metrics;
    pub(crate) mod ports;
    pub(crate) mod service;
}
pub mod proxy;
pub mod tools;
pub mod workspace;

pub use rustix::process::Signal;

pub use crate::api::{Api, ApiError};
pub use crate::check::docs;
use crate::check::wait;
pub use crate::child::{Process, command};
pub use crate::client::tls;
use crate::client::{api, http, kind};
pub use crate::guard::Scratch;
pub use crate::http::{Http, Lines, Reply};
pub use crate::hub::Hub;
pub use crate::hub::accounts::{Account, rule, url_rule};
pub use crate::hub::crds::Crds;
pub use crate::hub::history::Stored;
pub use crate::kind::Kind;
pub use crate::metrics::Metrics;
pub use crate::objects::{With, kubefleet, ocm};
pub use crate::ports::free_port;
pub use crate::process::clock::Clock;
pub use crate::process::interrupt;
use crate::process::{child, guard, metrics, ports, service};
pub use crate::proxy::Proxy;
pub use crate::service::Service;
pub use crate::wait::{Outcome, eventually, eventually_eq, holds_for, within};
