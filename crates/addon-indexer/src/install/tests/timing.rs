//! When a write is due.

use std::time::Duration;

use hubside_core::object::Key;
use hubside_testhub::{With, ocm};
use serde_json::json;

use super::{GRACE, Input, Model, deleting, offline, owned};
use crate::{
    confirm::{Check, Scope},
    install::step::{Action, Step},
};

const SECOND: Duration = Duration::from_secs(1);

impl Model {
    fn choose(&mut self, clusters: &[&str]) {
        self.apply(ocm::decision("ns/all", 1, clusters));
    }

    fn write(&mut self, pair: &str) -> Duration {
        self.pending
            .sending(&self.stores.fleet(std::slice::from_ref(&self.settings)), &Key::parse(pair), self.now)
            .unwrap()
    }
}

#[test]
fn a_removal_waits_for_an_unbroken_grace_period_and_needs_confirming() {
    let mut model = Model::rolled_out(&["a", "b"]);
    model.choose(&["b"]);
    model.now += 4 * SECOND;
    model.apply(ocm::addon("mesh", &["ns/all", "ns/more"]));
    assert_eq!(model.step("a/mesh"), Step::Wait(SECOND), "another change is no break");
    model.choose(&["a", "b"]);
    model.choose(&["b"]);
    assert_eq!(model.step("a/mesh"), Step::Wait(GRACE), "an instant of being wanted is one");
    model.now += GRACE;
    let delete = Action::Delete(model.stores.installations.get(&Key::parse("a/mesh")).unwrap().clone());
    assert_eq!(
        model.step("a/mesh"),
        Step::Act { action: delete, confirm: Some(Check { scope: Scope::Selection, since: model.now }) }
    );
    assert_eq!(model.step("b/mesh"), Step::Idle);
    model.apply(deleting(owned("a", "mesh")));
    assert_eq!(model.step("a/mesh"), Step::Idle, "finalizers are left to do their work");
}

#[test]
fn an_installation_recreated_under_its_name_gets_its_own_grace_period() {
    let mut model = Model::rolled_out(&["a"]);
    model.choose(&[]);
    model.now += GRACE;
    model.apply(owned("a", "mesh").with(json!({ "metadata": { "uid": "second" } })));
    assert_eq!(model.step("a/mesh"), Step::Wait(GRACE));
}

#[test]
fn an_offline_cluster_keeps_its_addon_and_gets_a_new_grace_period_when_it_returns() {
    let mut model = Model::rolled_out(&["a", "b"]);
    model.choose(&[]);
    model.now += 4 * SECOND;
    model.apply(offline("a"));
    model.now += 100 * GRACE;
    assert_eq!((model.step("a/mesh"), model.action("b/mesh")), (Step::Idle, Some("delete")));
    model.apply(ocm::cluster("a", "True"));
    assert_eq!(model.step("a/mesh"), Step::Wait(GRACE));
}

#[test]
fn a_write_is_repeated_only_if_it_never_shows_and_ever_more_rarely() {
    let mut model = Model::rolled_out(&["a"]);
    model.send(ocm::INSTALLATION, Input::Delete("a/mesh"));
    for seconds in [10, 20, 40] {
        assert_eq!(model.action("a/mesh"), Some("create"));
        let wait = model.write("a/mesh");
        model.apply(ocm::addon("mesh", &["ns/all", &format!("ns/{seconds}")]));
        assert_eq!(model.step("a/mesh"), Step::Wait(wait));
        model.now += wait;
        assert_eq!(wait, seconds * SECOND);
    }
    model.write("a/mesh");
    model.apply(owned("a", "mesh"));
    model.send(ocm::INSTALLATION, Input::Delete("a/mesh"));
    assert_eq!(model.action("a/mesh"), Some("create"), "it showed, and was deleted again");
}

#[test]
fn what_may_undo_the_garbage_collectors_work_needs_the_addon_confirmed() {
    let check = |model: &Model, pair| match model.step(pair) {
        Step::Act { confirm, .. } => confirm,
        other => panic!("{other:?}"),
    };
    let mut model = Model::rolled_out(&["deleted", "orphaned"]);
    model.now += SECOND;
    model.apply(ocm::cluster("new", "True"));
    model.choose(&["deleted", "orphaned", "new"]);
    model.send(ocm::INSTALLATION, Input::Delete("deleted/mesh"));
    model.apply(ocm::installation("orphaned", "mesh"));
    let needed = Some(Check { scope: Scope::Addon, since: model.now });
    let checks = ["deleted/mesh", "orphaned/mesh", "new/mesh"].map(|pair| check(&model, pair));
    assert_eq!(checks, [needed, needed, None]);
}
