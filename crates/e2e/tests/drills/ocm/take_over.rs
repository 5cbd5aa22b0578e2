//! taint-controller itself goes away, and the stock controllers must take their job back.

use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_e2e::chart::TAINT;
use hubside_e2e::drill::{Drill, Outcome, time_until, wait};
use hubside_testhub::{Kind, ocm};
use serde_json::json;

use crate::fleet::{SILENCE, SLACK, is_held, is_tainted};
use crate::hub::Ocm;

/// The chart's default `takeOver.failOpenAfter`.
const FAIL_OPEN_AFTER: Duration = Duration::from_mins(5);

pub(crate) const PODS_CANNOT_START: Drill<Ocm> = Drill {
    name: "ocm-pods-cannot-start",
    incident: "Our pods cannot start; clusters recover, and one dies",
    story: pods_cannot_start,
};

fn pods_cannot_start(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = hub.whole_fleet(5)?;
    // The stock controllers double their pause after each refusal.
    without_us(hub, outcome, &fleet, 2 * FAIL_OPEN_AFTER + SILENCE, || {
        let recreate = json!({ "spec": { "strategy": { "type": "Recreate", "rollingUpdate": null } } });
        hub.patch(
            Kind::new("apps/v1", "Deployment"),
            &format!("{}/{}", TAINT.namespace, TAINT.name),
            &recreate,
        )?;
        hub.kubectl(&["set", "image", "--namespace", TAINT.namespace, "deployment", TAINT.name, "*=missing"])
            .map(drop)
    })
}

pub(crate) const NAMESPACE_DELETED: Drill<Ocm> = Drill {
    name: "ocm-namespace-deleted",
    incident: "Our namespace is deleted; clusters recover, and one dies",
    story: namespace_deleted,
};

fn namespace_deleted(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = hub.whole_fleet(15)?;
    without_us(hub, outcome, &fleet, SILENCE + SLACK, || {
        hub.delete(Kind::NAMESPACE, TAINT.namespace)?;
        wait("the namespace is gone", || Ok(hub.get(Kind::NAMESPACE, TAINT.namespace)?.is_none()))
    })
}

/// One cluster is tainted and most others are held when `end_us` strikes. They return, and the last one dies.
fn without_us(
    hub: &Ocm,
    outcome: &mut Outcome,
    fleet: &[String],
    bound: Duration,
    end_us: impl Fn() -> Result<()>,
) -> Result<()> {
    let (silent, dying) = fleet.split_at(fleet.len() - 1);
    let (tainted, held) = silent.split_at(1);
    hub.agents.cut_off(tainted);
    wait("the first is tainted", || Ok(hub.count(tainted, is_tainted) == 1))?;
    hub.lose(held)?;
    outcome.expect(hub.count(held, is_held) == held.len(), "the brake holds the others");
    if hub.is_ours {
        end_us()?;
        wait("our processes have ended", || Ok(hub.processes(TAINT.name)?.is_empty()))?;
    }

    hub.agents.connect(silent);
    hub.agents.cut_off(dying);
    outcome.recovered(time_until(bound, || {
        Ok(hub.count(dying, is_tainted) == 1 && hub.count(silent, is_tainted) == 0)
    }));
    outcome.falsely_reported(1 - hub.count(dying, is_tainted), "dead clusters left untainted");

    if hub.is_ours {
        hub.run(TAINT, &["status"])?.expect(outcome, 1, "status says that the fleet is not protected");
        hub.run(TAINT, &["clear-holds"])?.expect(outcome, 0, "clear-holds succeeds");
    }
    time_until(SLACK, || Ok(hub.are_healthy(silent)));
    outcome.falsely_reported(
        hub.count(silent, |cluster| !ocm::taint_keys(cluster).is_empty()),
        "live clusters left tainted",
    );
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const BACK_AND_AGAIN: Drill<Ocm> = Drill {
    name: "ocm-back-and-again",
    incident: "We go back and take over again at once; then 4 of 5 clusters are cut off",
    story: back_and_again,
};

fn back_and_again(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = hub.whole_fleet(5)?;
    let take_over =
        |enabled: bool| hub.release(TAINT)?.upgrade(&[&format!("--set=takeOver.enabled={enabled}")]);
    hub.place("again", &fleet)?;
    if hub.is_ours {
        take_over(false)?;
        take_over(true)?;
    }

    let start = Instant::now();
    hub.lose(&fleet[1..])?;
    if hub.is_ours {
        let is_refused =
            take_over(false).is_err_and(|error| error.root_cause().to_string().contains("takeOver.force"));
        outcome.expect(is_refused, "going back is refused while the brake holds");
        hub.run(TAINT, &["status"])?.expect(outcome, 0, "status says that the fleet is protected");
    }
    outcome.recovered(hub.bring_back(&fleet, || hub.chosen("again").len() == 5));
    outcome.lost(hub.dropped_since(start, "again", &fleet), "clusters of a decision");
    outcome.expect_no_harm();
    Ok(())
}
