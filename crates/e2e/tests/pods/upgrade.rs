//! `cargo xtask upgrade`: each chart of an older revision upgrades with its values, and rolls back.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use hubside_e2e::chart::{CHARTS, Chart, INTERPRETER, TAINT, text};
use hubside_e2e::image::Image;
use hubside_e2e::{Node, Release};

use crate::caller::Caller;
use crate::hub;

#[test]
#[ignore = "needs an older revision: cargo xtask upgrade REVISION"]
fn from_the_default_values() -> Result<()> {
    let node = hub::start()?;
    CHARTS
        .into_iter()
        .try_for_each(|chart| upgrade_and_roll_back(&node, chart, false, &[]).context(chart.name))
}

#[test]
#[ignore = "needs an older revision: cargo xtask upgrade REVISION"]
fn from_the_recommended_values() -> Result<()> {
    let node = hub::start()?;
    CHARTS
        .into_iter()
        .try_for_each(|chart| upgrade_and_roll_back(&node, chart, true, &[]).context(chart.name))
}

#[test]
#[ignore = "needs an older revision: cargo xtask upgrade REVISION"]
fn taint_controller_with_and_without_its_take_over() -> Result<()> {
    let node = hub::start()?;
    upgrade_and_roll_back(&node, TAINT, false, &[]).context("without")?;
    upgrade_and_roll_back(&node, TAINT, true, &["--set=takeOver.enabled=true"]).context("with")
}

/// `later` are flags for a second step of the older install.
fn upgrade_and_roll_back(node: &Node, chart: Chart, is_recommended: bool, later: &[&str]) -> Result<()> {
    let old = |variable: &'static str| {
        env::var_os(variable).map(|folder| PathBuf::from(folder).join(chart.name)).context(variable)
    };
    let repository = format!("hubside-{}", chart.name);
    node.load(&repository, "old", || Image::of_service(chart.name, &old("OLD_BINARIES")?))?;
    let (mut before, after) = (node.release(chart)?, node.release(chart)?);
    before.folder = node.share(old("OLD_CHARTS")?)?;

    let recommended = before.recommended();
    before.upgrade(&["--set=image.tag=old", &recommended][..=usize::from(is_recommended)])?;
    if !later.is_empty() {
        before.upgrade(later)?;
    }
    works(&before, "old")?;
    let caller = (chart == INTERPRETER).then(|| Caller::start(node, &before, None)).transpose()?;
    let load = caller.as_ref().map(|caller| caller.load(&before)).transpose()?;

    after.upgrade(&["--set=image.tag="]).context("in the upgrade")?;
    works(&after, &chart.app_version()?).context("after the upgrade")?;
    if chart == TAINT {
        hub::wait("status says that the fleet is protected", || after.exec(&["status"]).map(Some))?;
    }
    after.rollback().context("in the rollback")?;
    works(&before, "old").context("after the rollback")?;
    load.map(|load| load.none_failed()).transpose()?;
    before.uninstall()
}

fn works(release: &Release, tag: &str) -> Result<()> {
    let pods = hub::ready_pods(release)?;
    let has_tag =
        |pod: &serde_json::Value| text(&pod["spec"]["containers"][0]["image"]).ends_with(&format!(":{tag}"));
    ensure!(
        !pods.is_empty() && pods.iter().all(has_tag),
        "other pods than {tag} are ready:\n{}",
        release.logs()
    );
    if release.chart != INTERPRETER {
        release.leader().with_context(|| release.logs())?;
    }
    Ok(())
}
