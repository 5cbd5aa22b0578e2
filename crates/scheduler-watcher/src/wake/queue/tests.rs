use std::collections::HashSet;

use serde_json::json;
use smol_str::ToSmolStr;

use super::*;
use crate::wake::reasons::Reason;

const TTL: Duration = Duration::from_secs(30);

fn requested(revision: u64) -> Cause<'static> {
    let mut min_revision = MinRevision::default();
    min_revision.reach(revision, 0);
    Cause { trigger: Trigger::Requested, cluster: None, min_revision }
}

fn queue_of(names: &[&str], now: Instant) -> ClaimQueue {
    let mut queue = ClaimQueue::default();
    for &name in names {
        queue.wake(&name.into(), &requested(1), now);
    }
    queue
}

fn drain(queue: &mut ClaimQueue, now: Instant) -> Vec<String> {
    std::iter::from_fn(|| queue.claim(TTL, now)).map(|claim| claim.placement.to_string()).collect()
}

#[test]
fn the_oldest_goes_first_and_one_woken_while_claimed_goes_to_the_back() {
    let now = Instant::now();
    let mut queue = queue_of(&["a", "b", "c", "b"], now);
    let first = queue.claim(TTL, now).unwrap();
    queue.wake(&first.placement, &requested(2), now);
    queue.done(first.id, None, now).unwrap();
    assert_eq!(drain(&mut queue, now), ["b", "c", "a"]);
}

#[test]
fn a_held_placement_is_not_handed_out_whatever_makes_it_due() {
    let now = Instant::now();
    let mut queue = queue_of(&["retried", "again", "expired", "waiting"], now);
    let [retried, again, _] = [(); 3].map(|()| queue.claim(TTL, now).unwrap().id);
    let all = ["again", "expired", "retried", "waiting", "woken"].map(Name::from);
    for name in &all {
        queue.set_held(name, true, now);
    }
    queue.wake(&"woken".into(), &requested(2), now);
    queue.retry(retried, now).unwrap();
    queue.done(again, Some(&requested(2)), now).unwrap();
    queue.advance(now + TTL);
    assert_eq!((queue.depth(Standing::Held), queue.waiting_since()), (5, None));

    queue.let_through(&"woken".into(), now);
    queue.set_held(&"woken".into(), true, now);
    let once = queue.claim(TTL, now).unwrap();
    queue.done(once.id, Some(&requested(3)), now).unwrap();
    assert!(queue.claim(TTL, now).is_none());
    for name in &all {
        queue.set_held(name, false, now);
    }
    assert_eq!(drain(&mut queue, now), all.map(|name| name.to_string()));
}

#[test]
fn backoff_doubles_to_its_cap_and_done_resets_it() {
    let mut now = Instant::now();
    let mut queue = queue_of(&["a"], now);
    let mut fail = |queue: &mut ClaimQueue| {
        let claim = queue.claim(TTL, now).unwrap();
        queue.retry(claim.id, now).unwrap();
        assert!(queue.claim(TTL, now).is_none());
        let wait = queue.next_timer().unwrap() - now;
        now += wait;
        queue.advance(now);
        (claim.attempt, wait.as_millis())
    };
    let waits: Vec<_> = (0..40).map(|_| fail(&mut queue)).collect();
    assert_eq!(waits[..3], [(1, 5), (2, 10), (3, 20)]);
    assert_eq!(waits[39], (40, 1_000_000));

    let claim = queue.claim(TTL, now).unwrap();
    queue.done(claim.id, Some(&requested(2)), now).unwrap();
    assert_eq!(queue.claim(TTL, now).unwrap().attempt, 1);
}

#[test]
fn retries_past_a_burst_of_a_hundred_are_spaced_by_the_bucket() {
    let now = Instant::now();
    let names: Vec<_> = (0..103).map(|number| number.to_string()).collect();
    let mut queue = queue_of(&names.iter().map(String::as_str).collect::<Vec<_>>(), now);
    while let Some(claim) = queue.claim(TTL, now) {
        queue.retry(claim.id, now).unwrap();
    }
    let mut entries: Vec<_> = queue.entries().collect();
    entries.sort_by_key(|(_, entry)| entry.id);
    let waits: Vec<_> = entries.iter().map(|(_, entry)| (entry.until.unwrap() - now).as_millis()).collect();
    assert_eq!(waits[99..], [5, 100, 200, 300]);
}

#[test]
fn causes_are_bounded_and_survive_a_retry() {
    let now = Instant::now();
    let mut queue = ClaimQueue::default();
    let wake = |queue: &mut ClaimQueue, cluster: &str, reason, version| {
        let (name, reasons) = (cluster.into(), [reason]);
        let cluster = Some((&name, &reasons[..]));
        let cause = Cause { trigger: Trigger::Cluster, cluster, ..requested(version) };
        queue.wake(&"a".into(), &cause, now);
    };
    wake(&mut queue, "m0", Reason::Labels, 1);
    let claim = queue.claim(TTL, now).unwrap();
    for number in 0..1000 {
        wake(&mut queue, &format!("m{number}"), Reason::Available, number + 2);
    }
    queue.retry(claim.id, now).unwrap();

    let causes = json!(queue.claim(TTL, now).unwrap().causes);
    assert_eq!(causes["clusters"][0], json!({"name": "m0", "reasons": ["labels", "available"]}));
    assert_eq!(causes["clusters"].as_array().unwrap().len(), 8);
    assert_eq!((&causes["moreClusters"], &causes["resourceVersion"]), (&json!(true), &json!("1001")));
}

#[test]
fn freshness_is_the_newest_revision_or_asks_for_the_latest() {
    let mut min_revision = MinRevision::default();
    assert_eq!(json!(min_revision), "");
    let steps = [
        ("a change", 50, 10, "50"),
        ("a list, in order of name", 40, 20, "50"),
        ("a deletion that the list revealed", 0, 30, ""),
        ("the next change", 60, 50, "60"),
        ("a restore", 15, 60, ""),
        ("a change after it", 16, 15, "16"),
    ];
    for (name, revision, before, want) in steps {
        min_revision.reach(revision, before);
        assert_eq!(json!(min_revision), want, "{name}");
    }
}

/// What consumers are promised, kept without any of the queue's own structures.
#[derive(Default)]
struct Model {
    /// For each placement that is due, the step of its newest wake-up.
    owed: HashMap<Name, u64>,
    /// For each live claim: the placement, when it ends, and the newest wake-up that it covers.
    live: HashMap<EntryId, (Name, Instant, u64)>,
    issued: Vec<EntryId>,
}

impl Model {
    fn claimed(&mut self, claim: &Claim, until: Instant) {
        let name = &claim.placement;
        assert!(self.live.values().all(|(held, ..)| held != name), "{name} is held twice");
        assert!(!self.issued.contains(&claim.id), "an id repeats");
        let newest = *self.owed.get(name).expect("only what is due is handed out");
        assert_eq!(json!(claim.causes)["resourceVersion"], newest.to_string());
        self.issued.push(claim.id);
        self.live.insert(claim.id, (name.clone(), until, newest));
    }

    fn done(&mut self, id: EntryId, again: Option<u64>) -> Result<(), Gone> {
        let (name, _, covered) = self.live.remove(&id).ok_or(Gone)?;
        match (self.owed.get_mut(&name), again) {
            (Some(newest), Some(step)) => *newest = step,
            (Some(newest), None) if *newest == covered => drop(self.owed.remove(&name)),
            _ => {}
        }
        Ok(())
    }
}

fn run_model(seed: u64) -> (usize, usize) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (mut queue, mut model, mut now) = (ClaimQueue::default(), Model::default(), Instant::now());
    let (mut expiries, mut late_answers) = (0, 0);
    for step in 1..600 {
        let name = Name::from(rng.u8(..6).to_smolstr());
        let ttl = Duration::from_secs(rng.u64(1..20));
        let id = model.issued.iter().rev().nth(rng.usize(..4)).copied().unwrap_or(0);
        late_answers += usize::from(!model.live.contains_key(&id));
        match rng.u8(..14) {
            0..3 => {
                queue.wake(&name, &requested(step), now);
                model.owed.insert(name, step);
            }
            3..7 => queue.claim(ttl, now).iter().for_each(|claim| model.claimed(claim, now + ttl)),
            7 | 8 => {
                let again = (rng.u8(..4) == 0).then_some(step);
                let answer = queue.done(id, again.map(requested).as_ref(), now);
                assert_eq!(answer, model.done(id, again), "seed {seed}");
            }
            9 => assert_eq!(queue.retry(id, now).is_ok(), model.live.remove(&id).is_some()),
            10 => {
                let extended = model.live.get_mut(&id).map(|(_, until, _)| *until = now + ttl);
                assert_eq!(queue.extend(id, ttl, now).ok(), extended, "seed {seed}");
            }
            11 => {
                queue.remove(&name);
                model.owed.remove(&name);
            }
            _ => {
                now += Duration::from_secs(rng.u64(..8));
                let expired = model.live.extract_if(|_, (_, until, _)| *until <= now).count();
                assert_eq!(queue.advance(now).len(), expired, "seed {seed}");
                expiries += expired;
            }
        }
        assert!(model.owed.keys().all(|name| queue.entries.contains_key(name)), "seed {seed}: one is lost");
        assert_eq!(queue.waiting.len() + queue.timed.len(), queue.entries.len(), "seed {seed}");
        for state in [Standing::Waiting, Standing::Claimed, Standing::BackingOff] {
            assert_eq!(
                queue.depth(state),
                queue.entries().filter(|(_, entry)| entry.state == state).count(),
                "seed {seed}"
            );
        }
        assert_eq!(queue.timers.len(), queue.timed.len(), "seed {seed}");
    }
    now += MAX_BACKOFF;
    queue.advance(now);
    let left = drain(&mut queue, now);
    assert_eq!(left.len(), model.owed.len(), "seed {seed}");
    assert_eq!(
        left.iter().map(|name| Name::from(&**name)).collect::<HashSet<_>>(),
        model.owed.into_keys().collect()
    );
    (expiries, late_answers)
}

#[test]
fn no_placement_is_lost_or_held_twice_in_random_histories() {
    for seed in 0..200 {
        let (expiries, late_answers) = run_model(seed);
        assert!(expiries > 0 && late_answers > 0, "seed {seed} tests too little");
    }
}
