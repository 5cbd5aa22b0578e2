//! Who may call `/v1/`.

use anyhow::Result;
use hubside_testhub::{
    Http, Proxy, Scratch, Service, Signal, eventually_eq, free_port,
    proxy::{Calls, Fault},
    rule,
    tls::Authority,
    url_rule,
};

use crate::scene::{BINARY, HUB, Scene, reader_rules};

#[test]
fn only_a_token_for_our_audience_with_the_permission_gets_an_answer() -> Result<()> {
    let reviews = [
        rule("authentication.k8s.io", &["tokenreviews"], &["create"]),
        rule("authorization.k8s.io", &["subjectaccessreviews"], &["create"]),
    ];
    let guard = HUB.account("guard", &[reader_rules(), reviews.into()].concat())?;
    let scene = Scene::new("guarded", "a", "a")?;
    let service =
        Service::start(scene.run(&mut guard.command(BINARY)).args(["--dry-run", "--api-auth=kubernetes"]))?;

    let paths = ["/v1/addons", "/v1/addons/*", "/v1/clusters/*", "/v1/placements/*"];
    let allowed = HUB.account("allowed", &[url_rule(&paths, &["get"])])?;
    let watcher =
        HUB.account("watcher", &[url_rule(&["/v1/queue", "/v1/changes", "/v1/claims/*"], &["get"])])?;
    let callers = [
        ("no token", service.http().clone(), 401),
        ("a token for the API server", service.http().with_token(&allowed.token), 401),
        ("another audience", service.http().with_token(&HUB.token(&allowed.key, &["other"])?), 401),
        ("no permission", service.http().with_token(&HUB.token(&watcher.key, &["hubside"])?), 403),
        ("a good token", service.http().with_token(&HUB.token(&allowed.key, &["hubside"])?), 200),
    ];
    let routes = [
        "addons",
        "addons/guarded",
        "addons/guarded/clusters/guarded-a",
        "clusters/guarded-a",
        "placements/default/guarded",
    ];
    for (name, caller, status) in callers {
        for route in routes {
            let reply = caller.get(&format!("/v1/{route}"))?;
            assert_eq!(reply.status, status, "{name}, {route}: {}", reply.body);
        }
    }
    for open in ["/healthz", "/readyz", "/metrics"] {
        assert_eq!(service.http().get(open)?.status, 200, "{open}");
    }
    Ok(())
}

#[test]
fn a_token_is_taken_over_tls_and_a_renewed_certificate_is_served() -> Result<()> {
    let (scene, files, port) = (Scene::new("encrypted", "a", "a")?, Scratch::new()?, free_port()?);
    let (old, new) = (Authority::new()?, Authority::new()?);
    let (chain, key) = old.issue()?.write(files.path())?;
    let mut command = HUB.command(BINARY);
    scene.run(&mut command).args(["--dry-run", "--api-auth=kubernetes", "--reload-interval=100ms"]);
    command.arg(format!("--tls-listen=127.0.0.1:{port}"));
    let service =
        Service::start(command.arg("--tls-cert-file").arg(chain).arg("--tls-private-key-file").arg(key))?;
    let token = HUB.token(&HUB.account("encrypted", &[url_rule(&["/v1/*"], &["get"])])?.key, &["hubside"])?;
    let status = |authority: &Authority| {
        Ok(Http::tls(port, &authority.pem())?.with_token(&token).get("/v1/addons")?.status)
    };

    assert_eq!(Http::tls(port, &old.pem())?.get("/v1/addons")?.status, 401);
    assert_eq!(status(&old)?, 200);
    new.issue()?.write(files.path())?;
    eventually_eq("the new certificate is served", &200, || status(&new))?;
    assert!(status(&old).is_err());
    assert!(service.count("hubside_certificate_expiration_timestamp_seconds", &[])? > 0);
    Ok(())
}

#[test]
fn after_sigterm_the_lease_is_free_and_callers_are_still_answered() -> Result<()> {
    let scene = Scene::new("leaving", "a", "a")?;
    // With so long a Lease, only its release lets the other replica lead.
    let leaving =
        scene.start(&["--leader-elect", "--shutdown-delay=1h", "--leader-elect-lease-duration=1h"])?;
    leaving.wait_until("it leads", || leaving.is_leader())?;
    let staying = scene.start(&["--leader-elect", "--shutdown-delay=300ms"])?;
    leaving.signal(Signal::TERM)?;
    staying.wait_until("the other leads", || staying.is_leader())?;

    assert!(!leaving.is_ready()?);
    let reply = leaving.http().get("/v1/addons/leaving")?;
    assert_eq!((reply.status, reply.header("connection")), (200, Some("close")));
    assert!(staying.terminate()?.success());
    Ok(())
}

#[test]
fn callers_are_refused_while_the_hub_cannot_be_asked_and_only_so_many_wait() -> Result<()> {
    let (scene, proxy) = (Scene::new("unasked", "a", "a")?, Proxy::start(&HUB)?);
    let service =
        Service::start(scene.run(&mut proxy.command(BINARY)).args(["--dry-run", "--api-auth=kubernetes"]))?;
    let status = |token: usize| Ok(service.http().with_token(&token.to_string()).get("/v1/addons")?.status);
    let reviews = || Calls::to("tokenreviews");

    proxy.inject(reviews().times(1), Fault::Status(500));
    assert_eq!(status(0)?, 503);

    proxy.clear_calls();
    proxy.inject(reviews(), Fault::Hang);
    std::thread::scope(|scope| {
        let (sender, answers) = std::sync::mpsc::channel();
        for token in 1..=65 {
            let sender = sender.clone();
            scope.spawn(move || sender.send(status(token)).is_ok());
        }
        // The first answer is that of the one caller too many, whichever came last.
        let refused: Result<u16> = answers.recv()?;
        proxy.heal();
        assert_eq!(refused?, 429);
        Ok(())
    })
}
