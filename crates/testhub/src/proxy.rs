//! A proxy between a service and the hub, which records calls and breaks them on demand.
//!
//! A resource is a plural, such as `leases`, or [`ANY`].

mod call;
mod faults;
mod reply;
mod server;
mod watch;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::runtime::{self, Runtime};

pub use self::call::{ANY, Call, Calls, Verb};
use self::faults::{Ending, State};
pub use self::faults::{Fault, FaultId};
use crate::api::Api;
use crate::http::Http;
use crate::hub::{Hub, command_with};

/// Passes calls on to one hub, with the caller's own token. Each service that is to fail alone needs its own.
pub struct Proxy {
    state: Arc<State>,
    port: u16,
    api: Api,
    kubeconfig: PathBuf,
    _runtime: Runtime,
}

impl Proxy {
    /// Starts one whose kubeconfig is an administrator's.
    pub fn start(hub: &Hub) -> Result<Self> {
        Self::start_as(hub, &hub.setup.admin_token)
    }

    /// Starts one whose kubeconfig has `token`.
    pub fn start_as(hub: &Hub, token: &str) -> Result<Self> {
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let state = Arc::new(State::default());
        let port = runtime.block_on(server::start(&hub.setup, Arc::clone(&state)))?;
        let api = Api(Http::tls(port, &hub.setup.authority)?.with_token(token));
        Ok(Self { state, port, api, kubeconfig: hub.setup.write_kubeconfig(port, token)?, _runtime: runtime })
    }

    /// The loopback port. The certificate is the hub's.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// A client that calls through the proxy.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// A kubeconfig that leads through the proxy.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A command with that `KUBECONFIG`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        command_with(program, &self.kubeconfig)
    }

    /// Breaks `calls` until the fault is removed or used up. Of several that match, the oldest applies.
    pub fn inject(&self, calls: Calls, fault: Fault) -> FaultId {
        self.state.add(calls, fault)
    }

    /// Whether a fault that has not been ended has met a call.
    pub fn has_hit(&self) -> bool {
        self.state.has_hit()
    }

    /// Ends one fault.
    pub fn remove(&self, fault: FaultId) {
        self.state.remove(Some(fault));
    }

    /// Ends every fault. Held events and calls go on their way.
    pub fn heal(&self) {
        self.state.remove(None);
    }

    /// Breaks the open watches and every new call.
    pub fn cut_off(&self) -> FaultId {
        self.inject(Calls::all(), Fault::Disconnect)
    }

    /// Answers every write with 500, as a hub whose etcd is full does. Reads, watches and dry runs work.
    pub fn refuse_writes(&self) -> FaultId {
        self.inject(Calls::all().writes(), Fault::Status(500))
    }

    /// Makes every call but a watch take this much longer. It adds to other faults.
    pub fn slow_down(&self, delay: Duration) -> FaultId {
        self.inject(Calls::all(), Fault::Delay(delay))
    }

    /// Holds back the events of open and new watches, with no sign of it. Other calls work.
    pub fn stall_watches(&self, resource: &str) -> FaultId {
        self.inject(Calls::to(resource), Fault::Stall)
    }

    /// Delivers every event this much late.
    pub fn lag_watches(&self, resource: &str, lag: Duration) -> FaultId {
        self.inject(Calls::to(resource), Fault::Lag(lag))
    }

    /// Breaks the watches that are open now, and gives their number. Held events are lost.
    pub fn drop_watches(&self, resource: &str) -> usize {
        self.state.end_watches(resource, Ending::Dropped)
    }

    /// Ends the watches that are open now with a 410 event, which forces a new list, and gives their number.
    pub fn expire_watches(&self, resource: &str) -> usize {
        self.state.end_watches(resource, Ending::Expired)
    }

    /// How many watches are open.
    pub fn open_watches(&self, resource: &str) -> usize {
        self.state.open_watches(resource)
    }

    /// The matching calls so far, in order of arrival.
    pub fn calls(&self, matching: &Calls) -> Vec<Call> {
        self.state.calls(matching)
    }

    /// Forgets the calls so far.
    pub fn clear_calls(&self) {
        self.state.clear_calls();
    }
}
