//! The flags, routes and metrics are promised, and the manual lists them.

use anyhow::Result;
use hubside_testhub::docs;

use crate::scene::{BINARY, Scene, get};

const PAGE: &str = "docs/addon-indexer.md";

#[test]
fn flags_are_pinned_and_listed() -> Result<()> {
    insta::assert_snapshot!("help", docs::help(BINARY, &[])?);
    for command in [
        "run",
        "status",
        "approve",
        "addon",
        "cluster",
        "placement",
        "explain",
        "rollout",
        "pause",
        "resume",
        "undo",
        "handover",
        "completions",
    ] {
        insta::assert_snapshot!(format!("help_{command}"), docs::help(BINARY, &[command])?);
    }
    docs::check_flags(PAGE, BINARY)
}

#[test]
fn routes_and_metrics_are_pinned_and_listed() -> Result<()> {
    let scene = Scene::with_config("manual", "a", "a")?;
    let service = scene.start(&["--rollout"])?;
    let routes = Vec::from_iter(docs::listed(PAGE, "/v1/")?);
    for route in &routes {
        let path = route.replace("{cluster}", "manual-a").replace("{namespace}", "default");
        get(&service, &path.replace("{addon}", "manual").replace("{name}", "manual"))?;
    }
    insta::assert_snapshot!("routes", routes.join("\n"));

    let metrics = service.metrics()?;
    let series = metrics.0.lines().filter(|line| line.starts_with("hubside_addon_"));
    let series: Vec<_> = series.filter_map(|line| line.split(' ').next()).collect();
    insta::assert_snapshot!("metrics", series.join("\n"));
    docs::check_metrics(PAGE, "hubside_addon_", &metrics)
}
