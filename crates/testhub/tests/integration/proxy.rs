use std::sync::mpsc::RecvTimeoutError::{Disconnected, Timeout};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_testhub::proxy::{Calls, Fault, Verb};
use hubside_testhub::{Hub, Lines, Proxy, With, eventually, ocm};
use serde_json::{Value, json};

const CLUSTERS: &str = "managedclusters";
const LONG: Duration = Duration::from_mins(1);
const BRIEF: Duration = Duration::from_millis(300);

pub(crate) fn calls_fail_as_told_and_are_recorded(hub: &Hub) -> Result<()> {
    let proxy = Proxy::start(hub)?;
    let (api, path) = (proxy.api(), ocm::CLUSTER.path("east"));
    proxy.inject(Calls::to(CLUSTERS).verb(Verb::Get).times(1), Fault::Throttle(3));
    proxy.inject(Calls::to(CLUSTERS).verb(Verb::Get).times(1), Fault::Status(500));
    proxy.inject(Calls::all().writes().times(1), Fault::LoseReply);
    assert_eq!(api.http().get(&path)?.header("retry-after"), Some("3"));
    assert_eq!(api.http().get(&path)?.json()?["code"], 500);
    assert!(api.patch(ocm::CLUSTER, "east", &json!({}).with_label("lost", "yes")).is_err());
    assert_eq!(api.object(ocm::CLUSTER, "east")?["metadata"]["labels"]["lost"], "yes");
    let statuses: Vec<_> = proxy.calls(&Calls::all()).iter().map(|call| call.status).collect();
    assert_eq!(statuses, [429, 500, 200, 200].map(Some));

    let cut = proxy.cut_off();
    assert!(api.http().get(&path).is_err());
    proxy.remove(cut);

    proxy.clear_calls();
    proxy.inject(Calls::all().times(1), Fault::Hang);
    thread::scope(|scope| {
        let held = scope.spawn(|| api.object(ocm::CLUSTER, "east"));
        eventually("the call arrives", || Ok(!proxy.calls(&Calls::all()).is_empty()))?;
        thread::sleep(BRIEF);
        assert!(!held.is_finished());
        proxy.heal();
        held.join().unwrap().map(drop)
    })
}

pub(crate) fn a_slow_hub_answers_late_and_a_full_one_refuses_writes(hub: &Hub) -> Result<()> {
    let proxy = Proxy::start(hub)?;
    let (api, path) = (proxy.api(), ocm::CLUSTER.path("east"));
    proxy.slow_down(BRIEF);
    proxy.inject(Calls::all(), Fault::LateReply(BRIEF));
    let start = Instant::now();
    api.object(ocm::CLUSTER, "east")?;
    assert!(start.elapsed() >= 2 * BRIEF);
    proxy.heal();

    // Whether a read, a dry run and a write succeed.
    let outcomes = |step: &str| {
        let label = json!({}).with_label("step", step);
        let dry_run = api.request("PATCH", &format!("{path}?dryRun=All"), &label);
        [api.object(ocm::CLUSTER, "east"), dry_run, api.request("PATCH", &path, &label)]
            .map(|done| done.is_ok())
    };
    proxy.refuse_writes();
    assert_eq!(outcomes("refused"), [true, true, false]);
    proxy.heal();
    hub.raise_nospace_alarm()?;
    assert_eq!(outcomes("full"), [true, true, false]);
    hub.disarm_nospace_alarm()?;
    assert_eq!(outcomes("disarmed"), [true; 3]);
    Ok(())
}

pub(crate) fn watches_fail_as_told(hub: &Hub) -> Result<()> {
    let proxy = Proxy::start(hub)?;
    let touch = |step: &str| hub.patch(ocm::CLUSTER, "east", &json!({}).with_label("step", step));
    let next = |watch: &Lines| -> Result<Value> { Ok(serde_json::from_str(&watch.recv_timeout(LONG)?)?) };

    let watch = proxy.api().watch(ocm::CLUSTER)?;
    proxy.stall_watches(CLUSTERS);
    touch("stalled")?;
    assert_eq!(watch.recv_timeout(BRIEF), Err(Timeout));
    proxy.heal();
    assert_eq!(next(&watch)?["object"]["metadata"]["labels"]["step"], "stalled");

    proxy.lag_watches(CLUSTERS, BRIEF);
    let start = Instant::now();
    touch("late")?;
    assert_eq!(next(&watch)?["object"]["metadata"]["labels"]["step"], "late");
    assert!(start.elapsed() >= BRIEF);
    proxy.heal();

    assert_eq!((proxy.expire_watches("leases"), proxy.expire_watches(CLUSTERS)), (0, 1));
    assert_eq!(next(&watch)?["object"]["code"], 410);
    assert_eq!(watch.recv_timeout(LONG), Err(Disconnected));

    let breakages: [&dyn Fn(); 3] =
        [&|| assert_eq!(proxy.drop_watches(CLUSTERS), 1), &|| _ = proxy.cut_off(), &|| {
            _ = proxy.inject(Calls::all().times(1), Fault::CutMidEvent);
        }];
    for (number, breakage) in breakages.iter().enumerate() {
        let watch = proxy.api().watch(ocm::CLUSTER)?;
        breakage();
        touch(&number.to_string())?;
        assert_eq!(watch.recv_timeout(LONG), Err(Disconnected), "breakage {number}");
        proxy.heal();
        eventually("no watch is open", || Ok(proxy.open_watches(CLUSTERS) == 0))?;
    }
    Ok(())
}
