//! A cache that follows a real API server.
#![cfg(test)]

use std::sync::Arc;

use anyhow::Result;
use clap::Parser;
use hubside_core::{
    cache::{Cache, Store, Watch},
    cli::block_on,
    client::{Filter, Program},
    controller::{Controller, ControllerArgs, Role},
    object::{Exists, Kind},
};
use hubside_testhub::{Hub, Proxy, eventually, eventually_eq};
use parking_lot::Mutex;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    controller: ControllerArgs,
}

#[test]
fn what_happened_while_the_watch_was_down_reaches_the_cache_and_its_indexes() -> Result<()> {
    let (hub, lease) = (Hub::start()?, hubside_testhub::Kind::LEASE);
    let proxy = Proxy::start(&hub)?;
    for key in ["fleet/deleted", "fleet/recreated", "fleet/untouched"] {
        hub.create(&lease.named(key))?;
    }
    let fleet = Watch::new(Kind::LEASE).filter(Filter { namespace: "fleet".into(), ..Filter::default() });
    let cache = Cache::<Exists>::new(fleet, Store::default().with_index("all", |_| vec!["all".into()]));
    let changes = Arc::new(Mutex::new(Vec::new()));

    let kubeconfig = format!("--kubeconfig={}", proxy.kubeconfig().display());
    let flags = Flags::parse_from(["test", "--listen=127.0.0.1:0", "--log-level=error", &kubeconfig]);
    let (followed, seen) = (cache.clone(), Arc::clone(&changes));
    std::thread::spawn(move || {
        block_on(async {
            let (program, role) =
                (Program { name: "test", version: "0" }, Role { shard: None, dry_run: true });
            let mut controller = Controller::start(program, &flags.controller, role).await?;
            controller.watch(&followed, move |change| {
                if !change.initial {
                    seen.lock().push(format!(
                        "{}{}",
                        if change.new.is_some() { '+' } else { '-' },
                        change.key().name
                    ));
                }
            });
            controller.run(std::future::pending()).await
        })
    });
    let indexed =
        || Ok(cache.read().by_index("all", "all").map(|one| one.key.name.clone()).collect::<Vec<_>>());
    eventually_eq("the list is in", &["deleted", "recreated", "untouched"], indexed)?;
    eventually("the watch is open", || Ok(proxy.open_watches("leases") == 1))?;

    proxy.stall_watches("leases");
    hub.delete(lease, "fleet/deleted")?;
    hub.delete(lease, "fleet/recreated")?;
    hub.create(&lease.named("fleet/recreated"))?;
    proxy.expire_watches("leases");

    eventually_eq("the relist is a diff", &["-recreated", "+recreated", "-deleted"], || {
        Ok(changes.lock().clone())
    })?;
    assert_eq!(indexed()?, ["recreated", "untouched"]);
    Ok(())
}
