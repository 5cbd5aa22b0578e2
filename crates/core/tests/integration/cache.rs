//! A cache that follows the hub.

use anyhow::Result;
use hubside_testhub::{Kind, eventually, eventually_eq};

use crate::{ALL, HUB, RUNNING, Running};

#[test]
fn what_happened_while_the_watch_was_down_reaches_the_cache_and_its_indexes() -> Result<()> {
    let Running { proxy, leases, changes, .. } = &*RUNNING;
    for key in ["fleet/deleted", "fleet/recreated", "fleet/untouched"] {
        HUB.create(&Kind::LEASE.named(key))?;
    }
    let indexed =
        || Ok(leases.read().indexed(ALL, "all").map(|one| one.key.name.clone()).collect::<Vec<_>>());
    eventually_eq("the watch delivers", &["+deleted", "+recreated", "+untouched"], || {
        Ok(changes.lock().clone())
    })?;
    eventually("the watch is open", || Ok(proxy.open_watches("leases") == 1))?;
    changes.lock().clear();

    proxy.stall_watches("leases");
    HUB.delete(Kind::LEASE, "fleet/deleted")?;
    HUB.delete(Kind::LEASE, "fleet/recreated")?;
    HUB.create(&Kind::LEASE.named("fleet/recreated"))?;
    proxy.expire_watches("leases");

    eventually_eq("the relist is a diff", &["-recreated", "+recreated", "-deleted"], || {
        Ok(changes.lock().clone())
    })?;
    eventually_eq("the index follows", &["recreated", "untouched"], indexed)
}
