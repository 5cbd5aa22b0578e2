//! Shutdown, and replacing replicas under load.

use std::{
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use anyhow::{Result, ensure};
use hubside_testhub::{Signal, eventually, eventually_eq};
use parking_lot::Mutex;

use crate::webhook::{Webhook, begin, body, healthy_pod, read_reply};

/// Calls `send` from several threads for as long as `scenario` runs, and fails if one call does.
/// The scenario is given a function that waits until more calls have succeeded.
pub(crate) fn under_load(send: impl Fn() -> Result<()> + Sync, scenario: impl FnOnce(&dyn Fn())) {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let (done, served) = (AtomicBool::new(false), AtomicUsize::new(0));
    thread::scope(|scope| {
        let _stop = StopOnDrop(&done);
        for _ in 0..3 {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    send().unwrap();
                    served.fetch_add(1, Relaxed);
                    thread::sleep(std::time::Duration::from_millis(2));
                }
            });
        }
        scenario(&|| {
            let before = served.load(Relaxed);
            eventually("more requests are served", || Ok(served.load(Relaxed) > before + 30)).unwrap();
        });
    });
}

#[test]
fn a_request_under_way_at_sigterm_is_answered() {
    let webhook = Webhook::start(&["--read-timeout=5m"]);
    let (mut busy, question) = (webhook.connect().unwrap(), body(&healthy_pod()));
    let _idle = webhook.connect().unwrap();
    begin(&mut busy, question.len(), &question[..10]);
    eventually_eq("it has begun", &1, || webhook.count("controller_runtime_webhook_requests_in_flight", &[]))
        .unwrap();

    webhook.signal(Signal::TERM).unwrap();
    eventually("the port closes", || Ok(webhook.dial().is_err())).unwrap();
    assert!(!webhook.is_ready().unwrap());
    busy.write_all(&question.as_bytes()[10..]).unwrap();
    let reply = read_reply(&mut busy);
    assert!(reply.contains("connection: close") && reply.contains(r#""healthy":true"#), "{reply}");
    assert!(webhook.wait_for_exit().unwrap().success());
    assert!(!webhook.log().contains("gave up"));
}

/// The list of endpoints lags behind the signal, as a Service's does.
#[test]
fn replacing_two_replicas_in_turn_fails_no_request() {
    let start = || Arc::new(Webhook::start(&["--shutdown-delay=5s"]));
    let old = [start(), start()];
    let endpoints = Mutex::new(old.to_vec());
    let turn = AtomicUsize::new(0);
    let send = || {
        let replica = {
            let endpoints = endpoints.lock();
            Arc::clone(&endpoints[turn.fetch_add(1, Relaxed) % endpoints.len()])
        };
        ensure!(replica.try_ask(&healthy_pod())?["healthy"] == true);
        Ok(())
    };
    under_load(send, |more_requests| {
        for replica in &old {
            let new = start();
            endpoints.lock().push(new);
            more_requests();
            replica.signal(Signal::TERM).unwrap();
            eventually("it is unready", || Ok(!replica.is_ready()?)).unwrap();
            more_requests();
            endpoints.lock().retain(|other| !Arc::ptr_eq(other, replica));
            assert!(replica.wait_for_exit().unwrap().success());
        }
        more_requests();
    });
    for replica in endpoints.into_inner() {
        assert!(replica.count("hubside_interpreter_requests_total", &[("result", "success")]).unwrap() > 0);
    }
}
