//! The Go bridge is formatted, passes `go vet`, and passes its tests, also with the real binary on a hub.

use std::time::Duration;

use anyhow::{Result, ensure};
use hubside_e2e::{Binaries, program::output};
use hubside_testhub::{
    Crds, Hub, Process, With, command, kubefleet,
    tools::{KUBECTL, Tool},
    url_rule, within, workspace,
};

const GO_PACKAGE: &str = "go-nocgo=1.26.3";
const GO: Tool = Tool { program: "go", package: GO_PACKAGE };
const GOFMT: Tool = Tool { program: "gofmt", package: GO_PACKAGE };

#[test]
fn the_go_bridge_passes_its_tests_also_on_a_hub() -> Result<()> {
    let module = workspace::root().join("clients/go");
    let unformatted = output(command(GOFMT.path()?).arg("-l").arg(&module))?;
    ensure!(unformatted.is_empty(), "run gofmt on:\n{unformatted}");

    let hub = Hub::with_crds(&[Crds::KubeFleet])?;
    let go = |arguments: &[&str]| {
        let mut go = hub.command(GO.path()?);
        // With downloads off, a dependency beyond the standard library fails the check.
        go.envs([("GOPROXY", "off"), ("GOTOOLCHAIN", "local"), ("CGO_ENABLED", "0")]);
        go.args(arguments).args(["-tags=hub", "./..."]).current_dir(&module);
        anyhow::Ok(go)
    };
    output(&mut go(&["vet"])?)?;

    hub.create(&kubefleet::member_cluster("east").with_label("env", "none"))?;
    for (key, env) in [("web", "prod"), ("other", "dev"), ("shop/db", "prod")] {
        let placement = kubefleet::placement(key, &kubefleet::pick_all(&[("env", env)]));
        hub.create(&kubefleet::scheduled(placement, &[] as &[&str]))?;
    }
    let agent = hub.account("hub-agent", &[url_rule(&["/v1/claims", "/v1/claims/*"], &["post"])])?;
    let mut test = go(&["test", "-count=1", "-vet=off", "-v"])?;
    test.env("TEST_WATCHER", Binaries::under_test().path("scheduler-watcher"))
        .env("TEST_KUBECTL", KUBECTL.path()?)
        .env("TEST_TOKEN", hub.token(&agent.key, &["hubside"])?);

    // As a `Process`, the replicas that the tests start cannot outlive this check.
    let test = Process::spawn(&mut test)?;
    let status = within(Duration::from_mins(15), "the Go tests end", || Ok(test.exit_status()))?;
    ensure!(
        status.success() && test.log().contains("--- PASS: TestHub"),
        "the Go tests failed:\n{}",
        test.log()
    );
    Ok(())
}
