//! Shares the Lua workers and the backlog among scripts, so that a slow script delays only its own requests.
//!
//! The last free worker is kept for a script that has none, and scripts that wait take turns.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

pub(super) struct Queue {
    backlog: usize,
    state: Mutex<State>,
}

struct State {
    free_workers: usize,
    /// By script id. Only scripts that run or wait have an entry.
    scripts: BTreeMap<u64, Share>,
    turns: u64,
}

#[derive(Default)]
struct Share {
    running: usize,
    waiting: VecDeque<oneshot::Sender<Permit>>,
    /// The value of `State::turns` when the script last got a worker.
    last_turn: u64,
}

/// The use of one worker, until it is dropped.
pub(super) struct Permit {
    queue: Arc<Queue>,
    script: u64,
}

pub(super) enum Admission {
    Now(Permit),
    /// The sender is dropped if the request loses its place to that of another script.
    Later(oneshot::Receiver<Permit>),
    Refused,
}

impl Queue {
    pub(super) fn new(workers: usize, backlog: usize) -> Arc<Self> {
        let state = State { free_workers: workers, scripts: BTreeMap::new(), turns: 0 };
        Arc::new(Self { backlog, state: Mutex::new(state) })
    }

    pub(super) fn admit(self: &Arc<Self>, script: u64) -> Admission {
        let mut state = self.state.lock();
        if state.may_start(state.scripts.get(&script).map_or(0, |share| share.running)) {
            state.start(script);
            return Admission::Now(Permit { queue: Arc::clone(self), script });
        }
        if !state.make_room(script, self.backlog) {
            return Admission::Refused;
        }
        let (sender, receiver) = oneshot::channel();
        state.scripts.entry(script).or_default().waiting.push_back(sender);
        Admission::Later(receiver)
    }
}

impl State {
    fn may_start(&self, running: usize) -> bool {
        self.free_workers > usize::from(running > 0)
    }

    fn start(&mut self, script: u64) {
        self.free_workers -= 1;
        self.turns += 1;
        let share = self.scripts.entry(script).or_default();
        share.running += 1;
        share.last_turn = self.turns;
    }

    /// Drops the requests whose callers have given up, and the scripts that are then idle.
    fn prune(&mut self) {
        self.scripts.retain(|_, share| {
            share.waiting.retain(|waiter| !waiter.is_closed());
            share.running > 0 || !share.waiting.is_empty()
        });
    }

    /// Whether a request for `script` can wait. In a full backlog it takes a place from a longer line.
    fn make_room(&mut self, script: u64, backlog: usize) -> bool {
        self.prune();
        if self.scripts.values().map(|share| share.waiting.len()).sum::<usize>() < backlog {
            return true;
        }
        let own = self.scripts.get(&script).map_or(0, |share| share.waiting.len());
        let longest = self.scripts.values_mut().map(|share| &mut share.waiting).max_by_key(|line| line.len());
        longest.filter(|line| line.len() > own + 1).and_then(VecDeque::pop_back).is_some()
    }

    /// Gives a worker to the script that has the fewest, and among those the one whose turn is longest ago.
    fn start_next(&mut self) -> Option<(u64, oneshot::Sender<Permit>)> {
        let waiting = self.scripts.iter().filter(|(_, share)| !share.waiting.is_empty());
        let (&script, share) = waiting.min_by_key(|(_, share)| (share.running, share.last_turn))?;
        if !self.may_start(share.running) {
            return None;
        }
        let waiter = self.scripts.get_mut(&script)?.waiting.pop_front()?;
        self.start(script);
        Some((script, waiter))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let next = {
            let mut state = self.queue.state.lock();
            state.free_workers += 1;
            state.scripts.entry(self.script).and_modify(|share| share.running -= 1);
            state.prune();
            state.start_next()
        };
        // Sent outside the lock: a permit that its caller no longer wants is dropped right here.
        if let Some((script, waiter)) = next {
            drop(waiter.send(Self { queue: Arc::clone(&self.queue), script }));
        }
    }
}

#[cfg(test)]
mod tests {
    use oneshot::error::TryRecvError;

    use super::*;

    fn runs(queue: &Arc<Queue>, script: u64) -> Permit {
        let Admission::Now(permit) = queue.admit(script) else { panic!("script {script} does not run") };
        permit
    }

    fn waits(queue: &Arc<Queue>, script: u64) -> oneshot::Receiver<Permit> {
        let Admission::Later(turn) = queue.admit(script) else { panic!("script {script} does not wait") };
        turn
    }

    #[test]
    fn a_busy_script_leaves_a_worker_for_the_others() {
        let queue = Queue::new(3, 10);
        let (first, _second, mut third) = (runs(&queue, 1), runs(&queue, 1), waits(&queue, 1));
        drop(runs(&queue, 2));
        assert!(third.try_recv().is_err());
        drop(first);
        assert!(third.try_recv().is_ok());
    }

    #[test]
    fn scripts_take_turns_and_an_abandoned_place_is_skipped() {
        let queue = Queue::new(1, 10);
        let running = runs(&queue, 1);
        let (mut again, abandoned, mut other) = (waits(&queue, 1), waits(&queue, 2), waits(&queue, 3));
        drop((abandoned, running));
        let running = other.try_recv().ok().unwrap();
        assert!(again.try_recv().is_err());
        drop(running);
        drop(again.try_recv().ok().unwrap());
        let state = queue.state.lock();
        assert_eq!((state.free_workers, state.scripts.len()), (1, 0));
    }

    #[test]
    fn one_script_cannot_keep_the_whole_backlog() {
        let queue = Queue::new(1, 2);
        let (_running, _first, mut last) = (runs(&queue, 1), waits(&queue, 1), waits(&queue, 1));
        assert!(matches!(queue.admit(1), Admission::Refused));
        let _other = waits(&queue, 2);
        assert!(matches!(last.try_recv(), Err(TryRecvError::Closed)));
        assert!(matches!(queue.admit(3), Admission::Refused));
    }
}
