//! When the pending acts.

use std::time::Duration;

use hubside_core::object::Key;
use hubside_testhub::{With, ocm};
use serde_json::json;

use super::{GRACE, Input, Model, deleting, owned};
use crate::install::step::{Action, Scope, Step};

const SECOND: Duration = Duration::from_secs(1);

impl Model {
    fn choose(&mut self, clusters: &[&str]) {
        self.apply(ocm::decision("ns/all", 1, clusters));
    }

    fn write(&mut self, pair: &str) -> Duration {
        self.pending.sending(&self.stores.fleet(&self.lifecycle), &Key::parse(pair), self.now)
    }
}

#[test]
fn a_removal_waits_for_an_unbroken_grace_period_and_needs_confirming() {
    let mut model = Model::rolled_out(None, &["a", "b"]);
    model.choose(&["b"]);
    model.now += 4 * SECOND;
    model.apply(ocm::addon("mesh", &["ns/all", "ns/more"]));
    assert_eq!(model.step("a/mesh"), Step::Wait(SECOND), "another change is no break");
    model.choose(&["a", "b"]);
    model.choose(&["b"]);
    assert_eq!(model.step("a/mesh"), Step::Wait(GRACE), "an instant of being wanted is one");
    model.now += GRACE;
    let delete = Action::Delete { uid: "a/mesh-uid".into() };
    assert_eq!(model.step("a/mesh"), Step::Act(delete, Some((Scope::Removal, model.now))));
    assert_eq!(model.step("b/mesh"), Step::Idle);
    model.apply(deleting(owned("a", "mesh")));
    assert_eq!(model.step("a/mesh"), Step::Idle, "finalizers are left to do their work");
}

#[test]
fn an_installation_recreated_under_its_name_gets_its_own_grace_period() {
    let mut model = Model::rolled_out(None, &["a"]);
    model.choose(&[]);
    model.now += GRACE;
    model.apply(owned("a", "mesh").with(json!({ "metadata": { "uid": "second" } })));
    assert_eq!(model.step("a/mesh"), Step::Wait(GRACE));
}

#[test]
fn removals_are_held_while_too_many_wait_and_get_new_grace_on_release() {
    let mut model = Model::rolled_out(Some(2), &["a", "b", "c"]);
    model.choose(&["b", "c"]);
    model.now += 4 * SECOND;
    model.choose(&[]);
    model.now += SECOND;
    assert_eq!(model.step("a/mesh"), Step::Hold(3), "the first does not slip under the limit");
    model.now += GRACE;
    assert_eq!(["a/mesh", "b/mesh"].map(|pair| model.step(pair)), [Step::Idle, Step::Idle]);
    assert_eq!(model.pending.removals_held(), 3);

    model.choose(&["c"]);
    assert_eq!((model.step("a/mesh"), model.pending.removals_held()), (Step::Wait(GRACE), 0));
    model.now += GRACE;
    assert_eq!(["a/mesh", "b/mesh"].map(|pair| model.action(pair)), [Some("delete"); 2]);
}

#[test]
fn a_write_is_repeated_only_if_it_never_shows_and_ever_more_rarely() {
    let mut model = Model::rolled_out(None, &["a"]);
    model.send(ocm::INSTALLATION, Input::Delete("a/mesh"));
    for seconds in [10, 10, 20, 40] {
        assert_eq!(model.action("a/mesh"), Some("create"));
        let echo = model.write("a/mesh");
        model.apply(ocm::addon("mesh", &["ns/all", &format!("ns/{seconds}")]));
        assert_eq!(model.step("a/mesh"), Step::Wait(echo));
        model.now += echo;
        assert_eq!(echo, seconds * SECOND);
    }
    model.write("a/mesh");
    model.apply(owned("a", "mesh"));
    model.send(ocm::INSTALLATION, Input::Delete("a/mesh"));
    assert_eq!(model.action("a/mesh"), Some("create"), "it showed, and was deleted again");
}

#[test]
fn what_may_undo_the_garbage_collectors_work_needs_the_addon_confirmed() {
    let proof = |model: &mut Model, pair| match model.step(pair) {
        Step::Act(_, proof) => proof,
        other => panic!("{other:?}"),
    };
    let mut model = Model::rolled_out(None, &["deleted", "orphaned"]);
    model.now += SECOND;
    model.apply(ocm::cluster("new", "True"));
    model.choose(&["deleted", "orphaned", "new"]);
    model.send(ocm::INSTALLATION, Input::Delete("deleted/mesh"));
    model.apply(ocm::installation("orphaned", "mesh"));
    let needed = Some((Scope::Ownership, model.now));
    let proofs = ["deleted/mesh", "orphaned/mesh", "new/mesh"].map(|pair| proof(&mut model, pair));
    assert_eq!(proofs, [needed, needed, None]);
}
