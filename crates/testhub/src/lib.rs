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

mod api;
pub mod docs;
pub mod fuzz;
mod guard;
mod http;
mod hub;
pub mod interrupt;
mod kind;
mod metrics;
pub mod objects;
mod ports;
mod process;
pub mod proxy;
mod service;
pub mod tls;
pub mod tools;
mod wait;
pub mod workspace;

pub use rustix::process::Signal;

pub use crate::api::{Api, ApiError};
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
pub use crate::process::{Process, command};
pub use crate::proxy::Proxy;
pub use crate::service::Service;
pub use crate::wait::{Outcome, eventually, eventually_eq, holds_for, within};
