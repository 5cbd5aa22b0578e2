//! Every route and every described response, with real tokens and the least permissions.

use std::{thread, time::Duration};

use anyhow::{Result, ensure};
use hubside_testhub::{
    Crds, Http, Hub, Process, Scratch, Service, With, command, docs, eventually, free_port,
    kubefleet::{CLUSTER_PLACEMENT, MEMBER_CLUSTER, binding_crds, heartbeat, member_cluster, pick_all},
    rule,
    tls::Authority,
    url_rule,
};
use serde_json::{Value, json};

use crate::{
    openapi::{Checked, SPEC, operations, resolve, validate},
    support::{BINARY, PAGE, answer_path, complaint, consumer, drain, label, next_event, settled, stdout},
};

struct Scene {
    hub: Hub,
    watcher: Service,
    token: String,
    http: Http,
    checked: Checked,
}

impl Scene {
    fn post(&self, path: &str, body: &Value) -> Result<u16> {
        Ok(self.checked.call(&self.http, "POST", path, body)?.status)
    }

    fn claim(&self, body: &Value) -> Result<Value> {
        Ok(self.checked.call(&self.http, "POST", "/v1/claims", body)?.json()?["claims"].take())
    }

    fn next(&self) -> Result<Value> {
        Ok(self.claim(&json!({"wait": "1m", "ttl": "10m"}))?[0].take())
    }

    fn answer(&self, claim: &Value, answer: &str) -> Result<u16> {
        self.post(&answer_path(claim, answer), &json!({}))
    }

    fn queue(&self) -> Result<Value> {
        self.checked.call(&self.http, "GET", "/v1/queue", &Value::Null)?.json()
    }

    fn count(&self, name: &str) -> Result<u64> {
        self.watcher.count(&format!("hubside_watcher_{name}"), &[])
    }

    /// Calls every operation, and expects one status of all.
    fn all_give(&self, http: &Http, status: u16) -> Result<()> {
        for (method, path, _) in operations() {
            let reply = self.checked.call(http, &method, &path.replace("{id}", "x"), &json!({}))?;
            ensure!(reply.status == status, "{method} {path}: {reply:?}");
            // The body was not read, so the connection is no use for another request.
            ensure!(method != "POST" || reply.header("connection") == Some("close"), "{path}: {reply:?}");
        }
        Ok(())
    }
}

#[test]
fn the_routes_work_as_described() -> Result<()> {
    let hub = Hub::start()?;
    let read = ["get", "list", "watch"];
    let rules = [
        rule(MEMBER_CLUSTER.group(), &["memberclusters"], &read),
        rule(CLUSTER_PLACEMENT.group(), &["clusterresourceplacements", "resourceplacements"], &read),
        rule(CLUSTER_PLACEMENT.group(), &["clusterresourcebindings", "resourcebindings"], &read),
        rule("coordination.k8s.io", &["leases"], &["get", "create", "update"]),
        rule("authentication.k8s.io", &["tokenreviews"], &["create"]),
        rule("authorization.k8s.io", &["subjectaccessreviews"], &["create"]),
    ];
    let watcher = Service::spawn(hub.account("watcher", &rules)?.command(BINARY).args([
        "run",
        "--api-auth=kubernetes",
        "--watch-bindings",
    ]))?;
    let token =
        hub.token(&hub.account("caller", &[url_rule(&["/v1/*"], &["get", "post"])])?.key, &["hubside"])?;
    let stranger =
        hub.token(&hub.account("stranger", &[url_rule(&["/other"], &["get"])])?.key, &["hubside"])?;
    let scene =
        Scene { http: watcher.http().with_token(&token), hub, watcher, token, checked: Checked::default() };

    scene.watcher.wait_for_log("memberclusters.cluster.kubernetes-fleet.io")?;
    scene.all_give(scene.watcher.http(), 401)?;
    scene.all_give(&scene.http.with_token(&stranger), 403)?;
    scene.all_give(&scene.http, 503)?;

    scene.hub.install_crds(&Crds::KubeFleet.definitions())?;
    scene.hub.install_crds(&binding_crds())?;
    scene.hub.create(&member_cluster("east"))?;
    scene.hub.create(&settled("web", &pick_all(&[("env", "prod")]), &[]))?;
    scene.hub.create(&settled("shop/db", &pick_all(&[("disk", "ssd")]), &[]))?;
    eventually("all is seen", || {
        let fleet = (scene.count("eligible_clusters")?, scene.count("placements")?);
        Ok(fleet == (1, 2)
            && scene.count("unfulfilled_placements")? == 0
            && scene.queue()?["waiting"][1].is_object())
    })?;
    for claim in scene.claim(&json!({"max": 10}))?.as_array().unwrap() {
        assert_eq!(scene.answer(claim, "done")?, 204);
    }

    a_label_reaches_the_stream_and_the_queue(&scene)?;
    claims_are_retried_extended_and_expire(&scene)?;
    many_claims_are_answered_at_once(&scene)?;
    requests_past_a_limit_are_refused(&scene)?;
    our_clients_use_a_token_file(&scene)?;
    our_clients_take_a_ca_file(&scene)?;
    commands_read_the_hub(&scene)?;

    let metrics = scene.watcher.metrics()?;
    docs::check_metrics(PAGE, "hubside_watcher_", &metrics)?;
    let names: Vec<_> =
        metrics.names().into_iter().filter(|name| name.starts_with("hubside_watcher_")).collect();
    insta::assert_snapshot!("metrics", names.join("\n"));
    too_many_streams_and_waiters_are_refused_and_shutdown_ends_the_rest(&scene)?;
    scene.checked.assert_saw_all();
    Ok(())
}

fn a_label_reaches_the_stream_and_the_queue(scene: &Scene) -> Result<()> {
    let lines = scene.http.lines("/v1/changes")?;
    let names = ["updates_total", "updates_ignored_total", "wakeups_total", "upstream_wakeups_total"];
    let counts = || names.map(|name| scene.count(name).unwrap());
    let before = counts();
    scene.hub.patch_status(MEMBER_CLUSTER, "east", &heartbeat(100))?;
    let east = scene.hub.patch(MEMBER_CLUSTER, "east", &label("env", "prod"))?;

    let event = next_event(&lines)?;
    assert_eq!(event, json!({"cluster": "east", "reasons": ["labels"], "placements": ["web"]}));
    validate(&SPEC["components"]["schemas"]["Change"], &event);
    scene.checked.saw("GET /v1/changes 200");
    assert_eq!(counts(), [before[0] + 2, before[1] + 1, before[2] + 1, before[3] + 2]);

    let claim = scene.next()?;
    let wanted = json!({
        "id": claim["id"], "placement": "web", "attempt": 1, "triggers": ["cluster"], "moreClusters": false,
        "clusters": [{"name": "east", "reasons": ["labels"]}], "resourceVersion": east["metadata"]["resourceVersion"],
    });
    assert_eq!(claim, wanted);

    // Woken while claimed, it is handed out afterwards and not before.
    scene.hub.patch(MEMBER_CLUSTER, "east", &label("zone", "a"))?;
    next_event(&lines)?;
    assert_eq!(scene.claim(&json!({"wait": 0.2}))?, json!([]));
    assert_eq!(scene.queue()?["claimed"][0]["placement"], "web");
    assert_eq!(scene.answer(&claim, "done")?, 204);
    assert_eq!(scene.answer(&scene.next()?, "done")?, 204);
    Ok(())
}

fn claims_are_retried_extended_and_expire(scene: &Scene) -> Result<()> {
    let body = json!({"placements": ["shop/db", "db"]});
    let added = scene.checked.call(&scene.http, "POST", "/v1/queue", &body)?.json()?;
    assert_eq!(added, json!({"added": ["shop/db"], "unknown": ["db"]}));

    let first = scene.next()?;
    assert_eq!(scene.answer(&first, "retry")?, 204);
    let second = scene.next()?;
    assert_eq!(scene.post(&answer_path(&second, "extend"), &json!({"ttl": "100ms"}))?, 204);
    let third = scene.next()?;
    for answer in ["done", "retry", "extend"] {
        assert_eq!((scene.answer(&first, answer)?, scene.answer(&second, answer)?), (410, 410));
    }
    assert_eq!(scene.post(&answer_path(&third, "done"), &json!({"again": true}))?, 204);
    let fourth = scene.next()?;
    assert_eq!([&first, &second, &third, &fourth].map(|claim| claim["attempt"].clone()), [1, 2, 3, 1]);
    assert_eq!((&third["triggers"], &fourth["triggers"]), (&json!(["requested"]), &json!(["again"])));
    assert_eq!(scene.answer(&fourth, "done")?, 204);
    assert_eq!((scene.count("claim_retries_total")?, scene.count("claim_expiries_total")?), (1, 1));
    assert_eq!(scene.queue()?, json!({"waiting": [], "claimed": [], "backingOff": [], "held": []}));
    Ok(())
}

fn many_claims_are_answered_at_once(scene: &Scene) -> Result<()> {
    let answer = |body: Value| scene.checked.call(&scene.http, "POST", "/v1/claims/answers", &body)?.json();
    let version = scene.hub.object(MEMBER_CLUSTER, "east")?["metadata"]["resourceVersion"].take();
    assert_eq!(answer(json!({}))?, json!({"gone": [], "leaving": "gone", "watchResourceVersion": version}));

    scene.post("/v1/queue", &json!({"placements": ["web", "shop/db"]}))?;
    let claims = scene.claim(&json!({"max": 2}))?;
    let (web, db) = (&claims[0]["id"], &claims[1]["id"]);
    assert_eq!(answer(json!({"done": [web, "x"], "retry": [db, web]}))?["gone"], json!(["x", web]));
    let retried = scene.next()?;
    assert_eq!((&retried["placement"], &retried["attempt"]), (&json!("shop/db"), &json!(2)));
    assert_eq!(answer(json!({"done": [retried["id"]]}))?["gone"], json!([]));
    assert_eq!(scene.queue()?, json!({"waiting": [], "claimed": [], "backingOff": [], "held": []}));
    assert_eq!(scene.post("/v1/claims/answers", &json!({"done": vec!["x"; 1001]}))?, 400);
    Ok(())
}

fn requests_past_a_limit_are_refused(scene: &Scene) -> Result<()> {
    for (_, path, _) in operations().filter(|(method, ..)| method == "POST") {
        assert_eq!(scene.post(&path.replace("{id}", "x"), &json!({"typo": 1}))?, 400, "{path}");
    }
    let request =
        &SPEC["paths"]["/v1/claims"]["post"]["requestBody"]["content"]["application/json"]["schema"];
    for (name, schema) in request["properties"].as_object().unwrap() {
        let (least, most) = (&resolve(schema)["minimum"], resolve(schema)["maximum"].as_i64().unwrap());
        let cases =
            [(least.clone(), 200), (json!(least.as_f64().unwrap() - 0.01), 400), (json!(most + 1), 400)];
        for (value, status) in cases {
            assert_eq!(scene.post("/v1/claims", &json!({name: value}))?, status, "{name}: {value}");
        }
    }
    assert_eq!(scene.post("/v1/queue", &json!({"placements": vec!["none"; 1000]}))?, 200);
    assert_eq!(scene.post("/v1/queue", &json!({"placements": vec!["none"; 1001]}))?, 400);
    assert_eq!(scene.http.post("/v1/claims?max=5", &json!({}))?.status, 400);
    assert_eq!(scene.post("/v1/claims/%ff/done", &json!({}))?, 410);
    Ok(())
}

fn our_clients_use_a_token_file(scene: &Scene) -> Result<()> {
    let file = scene.hub.scratch().write("token", "expired\n")?;
    let flags = [format!("--token-file={}", file.display()), format!("--server={}", scene.http.url())];
    assert!(complaint(command(BINARY).arg("tail").args(&flags))?.contains("401 Unauthorized"));
    let consumer = consumer(&[&scene.watcher], &[&flags[0], "--work=0s"])?;
    consumer.wait_for_log("401")?;

    scene.hub.scratch().write("token", format!("{}\r\n", scene.token))?;
    let tail = Process::spawn(command(BINARY).arg("tail").args(&flags))?;
    tail.wait_for_log("following")?;
    scene.hub.patch(MEMBER_CLUSTER, "east", &label("disk", "ssd"))?;
    tail.wait_for_log("east  labels  wakes shop/db, web")?;
    consumer.wait_for_log("done shop/db")?;
    consumer.wait_for_log("done web").map(drop)
}

fn our_clients_take_a_ca_file(scene: &Scene) -> Result<()> {
    let (scratch, authority, port) = (Scratch::new()?, Authority::new()?, free_port()?);
    let (certificate, key) = authority.issue()?.write(scratch.path())?;
    let mut run = scene.hub.command(BINARY);
    run.args([
        "run",
        "--leader-elect=false",
        "--api-auth=kubernetes",
        &format!("--tls-listen=127.0.0.1:{port}"),
    ]);
    let _watcher =
        Service::start(run.arg("--tls-cert-file").arg(certificate).arg("--tls-private-key-file").arg(key))?;
    let flags = [
        format!("--server=https://127.0.0.1:{port}"),
        format!("--token-file={}", scene.hub.scratch().path().join("token").display()),
        format!("--ca-file={}", scratch.path().join("ca.crt").display()),
    ];
    assert!(complaint(command(BINARY).arg("tail").args(&flags[..2]))?.contains("needs --ca-file"));
    for (pem, cause) in
        [("not PEM".to_owned(), "holds no certificate"), (Authority::new()?.pem(), "UnknownIssuer")]
    {
        scratch.write("ca.crt", pem)?;
        assert!(complaint(command(BINARY).arg("tail").args(&flags))?.contains(cause), "{cause}");
    }
    scratch.write("ca.crt", format!("\u{feff}{}", authority.pem().replace('\n', "\r\n")))?;
    Process::spawn(command(BINARY).arg("tail").args(&flags))?.wait_for_log("following")?;
    consumer(&[], &[&flags[0], &flags[1], &flags[2], "--work=0s"])?.wait_for_log("done web").map(drop)
}

fn commands_read_the_hub(scene: &Scene) -> Result<()> {
    let run = |args: &[&str]| {
        let mut command = scene.hub.command(BINARY);
        command.current_dir(scene.hub.scratch().path()).args(args);
        command
    };
    assert_eq!(
        stdout(&mut run(&["explain", "shop/db"]))?,
        "CLUSTER   FITS   NEXT        SINCE   REASON\neast      yes    scheduled   -       not selected\n\n\
         To get further:\n  scheduler-watcher rerun shop/db\n"
    );
    assert!(complaint(&mut run(&["explain", "db"]))?.contains("the hub has no ClusterResourcePlacement db"));

    scene
        .hub
        .scratch()
        .write("draft.json", settled("draft", &pick_all(&[("env", "qa")]), &[]).to_string())?;
    for file in ["./draft.json", "draft.json"] {
        assert!(
            stdout(&mut run(&["explain", file]))?.contains(r#"label env is "prod", wanted "qa""#),
            "{file}"
        );
    }
    for typo in ["./absent.json", "../x", "a/b/c", "shop/..", "Shop/db", "a%2Fb", "shop/"] {
        assert!(complaint(&mut run(&["explain", typo]))?.contains("there is no such file"), "{typo}");
    }

    scene.hub.scratch().write("old.json", member_cluster("west").to_string())?;
    let new = member_cluster("west").with_label("disk", "ssd");
    scene.hub.scratch().write("new.json", new.to_string())?;
    assert!(stdout(&mut run(&["check", "old.json", "new.json"]))?.contains("shop/db     gains,unselected"));
    Ok(())
}

fn too_many_streams_and_waiters_are_refused_and_shutdown_ends_the_rest(scene: &Scene) -> Result<()> {
    // Without tokens, whose reviews have a limit of their own.
    let watcher = Service::start(scene.hub.command(BINARY).args(["run", "--leader-elect=false"]))?;
    eventually("the queue is drained", || Ok(!drain(&watcher, 0)?.is_empty()))?;
    let call =
        |method, path, body| anyhow::Ok(scene.checked.call(watcher.http(), method, path, &body)?.status);
    // No cluster has changed since this one started, and it still says how far its watch has come.
    assert_eq!(
        watcher.http().post("/v1/claims", &json!({}))?.json()?["watchResourceVersion"],
        scene.hub.object(MEMBER_CLUSTER, "east")?["metadata"]["resourceVersion"]
    );
    let streams = (0..64).map(|_| watcher.http().lines("/v1/changes")).collect::<Result<Vec<_>>>()?;
    assert_eq!(call("GET", "/v1/changes", Value::Null)?, 429);

    thread::scope(|scope| {
        // Each of those in line gets its turn, and one behind them still leaves on time.
        let take = || watcher.http().post("/v1/claims", &json!({"wait": 60, "ttl": 0.1}))?.json();
        let in_line: Vec<_> = (0..8).map(|_| scope.spawn(take)).collect();
        assert_eq!(call("POST", "/v1/claims", json!({"wait": 0.3}))?, 200);
        assert_eq!(call("POST", "/v1/queue", json!({"placements": ["web"]}))?, 200);
        for waiter in in_line {
            assert_eq!(waiter.join().unwrap()?["claims"][0]["placement"], "web");
        }
        assert_eq!(drain(&watcher, 60)?, ["web"]);

        let wait = || call("POST", "/v1/claims", json!({"wait": 60}));
        let waiters: Vec<_> = (0..257).map(|_| scope.spawn(wait)).collect();
        eventually("one is refused", || Ok(waiters.iter().any(thread::ScopedJoinHandle::is_finished)))?;
        assert!(watcher.terminate()?.success());
        let mut statuses =
            waiters.into_iter().map(|waiter| waiter.join().unwrap()).collect::<Result<Vec<_>>>()?;
        statuses.sort_unstable();
        assert_eq!(statuses, [vec![429], vec![503; 256]].concat());
        anyhow::Ok(())
    })?;
    for lines in streams {
        while lines.recv_timeout(Duration::from_mins(1)).is_ok() {}
        assert_eq!(lines.try_recv(), Err(std::sync::mpsc::TryRecvError::Disconnected));
    }
    Ok(())
}
