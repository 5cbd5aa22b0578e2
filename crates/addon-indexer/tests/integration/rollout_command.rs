//! `rollout` and `explain` on files.

use std::process::Command;

use anyhow::Result;
use hubside_testhub::{Scratch, With, ocm, workspace};
use serde_json::{Value, json};

use crate::scene::{BINARY, refusal, stdout};

fn on_example(arguments: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments).arg("-f").arg(workspace::root().join("examples/rollouts/mesh.yaml"));
    command
}

#[test]
fn the_tables_show_a_rollout_and_one_clusters_configs() -> Result<()> {
    insta::assert_snapshot!("rollout", stdout(&mut on_example(&["rollout", "mesh"]))?);
    insta::assert_snapshot!("explain", stdout(&mut on_example(&["explain", "mesh", "east"]))?);
    Ok(())
}

#[test]
fn a_later_file_is_the_edit_and_keeps_the_hashes_of_the_earlier() -> Result<()> {
    let scratch = Scratch::new()?;
    let preview = |config, strategy: Value| -> Result<Value> {
        let edit = ocm::ADDON.named("mesh").with(ocm::rollout(config, "default/production", &strategy));
        let file = scratch.write("edit.json", edit.to_string())?;
        Ok(serde_json::from_str(&stdout(
            on_example(&["rollout", "mesh", "-o", "json"]).arg("-f").arg(file),
        )?)?)
    };
    let first_wave = |preview: Value| preview["waves"][0]["clusters"].clone();
    assert_eq!(first_wave(preview("mesh-v2", Value::Null)?), json!(["east", "north", "west"]));
    assert_eq!(first_wave(preview("mesh-v3", ocm::progressive(2, "1h"))?), json!(["east", "lab"]));

    let broken = preview("mesh-v3", ocm::progressive(2, "1d"))?;
    assert_eq!((&broken["state"], &broken["waves"]), (&json!("halted"), &json!([])));
    let reason = broken["placements"][0]["reason"].as_str().unwrap();
    assert!(reason.contains(r#"progressDeadline: "1d" is not a duration"#), "{reason}");
    Ok(())
}

#[test]
fn a_mistake_is_named() -> Result<()> {
    assert_eq!(refusal(&mut on_example(&["rollout", "mash"]))?, r#"error: the files hold no add-on "mash""#);
    assert!(refusal(&mut on_example(&["rollout", "mesh", "--watch"]))?.contains("cannot preview a file"));
    Ok(())
}
