//! Core against a real API server. Logs and metrics are global, so the tests share one controller.
#![cfg(test)]

mod api;
mod cache;
mod kubeconfig;
mod tunnel;

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use axum::{
    Router,
    routing::{get, post},
};
use clap::Parser;
use hubside_core::{
    admin::ApiArgs,
    cache::{Cache, Index, Store, Watch},
    cli::block_on,
    client::{Filter, Program},
    controller::{Controller, ControllerArgs, Role},
    object::{Exists, Kind},
};
use hubside_testhub::{Http, Hub, Proxy, eventually, free_port};
use parking_lot::Mutex;

const PROGRAM: Program = Program { name: "test", version: "0" };
const ALL: Index<Exists> = Index::new("all", |_| vec!["all".into()]);

static HUB: LazyLock<Hub> = LazyLock::new(|| Hub::start().unwrap());
static RUNNING: LazyLock<Running> = LazyLock::new(|| Running::start().unwrap());

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    api: ApiArgs,
    #[command(flatten)]
    controller: ControllerArgs,
}

/// A ready controller that watches the Leases of the namespace `fleet`, and has two sets of routes.
struct Running {
    proxy: Proxy,
    port: u16,
    leases: Cache<Exists>,
    /// `+name` or `-name` for each change after the first list.
    changes: Arc<Mutex<Vec<String>>>,
}

impl Running {
    fn start() -> Result<Self> {
        let (proxy, port) = (Proxy::start(&HUB)?, free_port()?);
        let fleet = Watch::new(Kind::LEASE).filter(Filter { namespace: "fleet".into(), ..Filter::default() });
        let leases = Cache::<Exists>::new(fleet, Store::default().with(ALL));
        let changes = Arc::new(Mutex::new(Vec::new()));

        let (kubeconfig, listen) =
            (format!("--kubeconfig={}", proxy.kubeconfig().display()), format!("--listen=127.0.0.1:{port}"));
        let flags =
            Flags::parse_from(["test", &listen, &kubeconfig, "--log-level=error", "--api-auth=kubernetes"]);
        let (followed, seen) = (leases.clone(), Arc::clone(&changes));
        std::thread::spawn(move || {
            block_on(async {
                let role = Role { shard: None, dry_run: true };
                let mut controller = Controller::start(PROGRAM, &flags.controller, role).await?;
                controller.watch(&followed, move |change| {
                    if !change.initial {
                        let sign = if change.new.is_some() { '+' } else { '-' };
                        seen.lock().push(format!("{sign}{}", change.key().name));
                    }
                });
                controller.serve(Router::new().route("/v1/first", get("first")), &flags.api);
                let length = post(async |body: String| body.len().to_string());
                controller.serve(Router::new().route("/v1/length/{any}", length), &flags.api);
                controller.run().await
            })
        });
        eventually("the controller is ready", || Ok(Http::plain(port)?.get("/readyz")?.status == 200))?;
        Ok(Self { proxy, port, leases, changes })
    }
}
