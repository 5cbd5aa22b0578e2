//! The time by which a running watcher judges heartbeats.

use std::time::Instant;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

/// A heartbeat that arrives this close to the wall clock shows that the wall clock is right.
const AGREEMENT: SignedDuration = SignedDuration::from_secs(30);

/// Runs on the monotonic clock, since a step of the wall clock would make every cluster look dead, and then
/// no update would wake anything. It takes a step over once a member's heartbeat bears it out.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    wall: Timestamp,
    at: Instant,
}

impl Default for Clock {
    fn default() -> Self {
        Self { wall: Timestamp::now(), at: Instant::now() }
    }
}

impl Clock {
    pub(super) fn read(&self, now: Instant) -> Timestamp {
        self.wall.checked_add(now - self.at).unwrap_or(Timestamp::MAX)
    }

    /// Takes a heartbeat that has just arrived, and both clocks' present time.
    pub(super) fn heard(&mut self, heartbeat: Timestamp, present: Self) {
        if present.wall.duration_since(heartbeat).abs() <= AGREEMENT {
            *self = present;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_step_counts_only_once_a_heartbeat_agrees_with_it() {
        let (start, wall) = (Instant::now(), |seconds| Timestamp::from_second(seconds).unwrap());
        for step in [600, -600] {
            let mut clock = Clock { wall: wall(1000), at: start };
            let stepped = Clock { wall: wall(1010 + step), at: start + Duration::from_secs(10) };
            clock.heard(wall(1009), stepped);
            assert_eq!(clock.read(stepped.at), wall(1010));
            clock.heard(wall(1009 + step), stepped);
            assert_eq!(clock.read(stepped.at), stepped.wall);
        }
    }
}
