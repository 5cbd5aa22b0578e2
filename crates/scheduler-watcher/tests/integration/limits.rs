//! Files that are past a limit are refused within a cap on memory and CPU time.

use std::fmt::Write;

use anyhow::Result;
use hubside_testhub::{
    Scratch, With, command,
    kubefleet::{member_cluster, pick_all_where, placement},
};
use serde_json::json;

use crate::support::BINARY;

/// Of data. Expanding any of these files would take gigabytes.
const CAPS: &str = r#"ulimit -d 524288 && ulimit -t 30 && exec "$0" "$@""#;

#[test]
fn bombs_are_refused_by_name_under_a_cap() -> Result<()> {
    let mut aliases = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..30 {
        writeln!(aliases, "a{level}: &a{level} [{}]", format!("*a{},", level - 1).repeat(9))?;
    }
    let with_cpu =
        |cpu| member_cluster("east").with(json!({"status": {"resourceUsage": {"available": {"cpu": cpu}}}}));
    let cpu =
        json!({"name": "resources.kubernetes-fleet.io/available-cpu", "operator": "Ge", "values": ["2"]});
    let folder = Scratch::new()?;
    let policy = pick_all_where(&json!({"propertySelector": {"matchExpressions": [cpu]}}));
    folder.write("placement", placement("web", &policy).to_string())?;
    folder.write("aliases", aliases)?;
    folder.write("long-aliases", format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(10_000)))?;
    folder.write("deep-yaml", format!("a:\n{}", "- ".repeat(1 << 20)))?;
    folder.write("deep-json", r#"{"a":"#.repeat(1 << 20))?;
    folder.write("exponent", with_cpu("1e999999999".to_owned()).to_string())?;
    folder.write("digits", with_cpu("9".repeat(1 << 20)).to_string())?;
    std::fs::File::create(folder.path().join("huge"))?.set_len((512 << 20) + 1)?;

    // A bad quantity affects only its own cluster, so the command succeeds and says so in its table.
    let refused = ["aliases", "long-aliases", "deep-yaml", "deep-json", "huge"].map(|file| (file, 1));
    for (file, code) in refused.into_iter().chain([("exponent", 0), ("digits", 0)]) {
        let arguments = ["-c", CAPS, BINARY, "explain", "--clusters", file, "placement"];
        let output = command("sh").args(arguments).current_dir(folder.path()).output()?;
        let said = String::from_utf8([output.stdout, output.stderr].concat())?;
        assert_eq!(output.status.code(), Some(code), "{file}: {said:.500}");
        assert!(said.contains("limit") || said.contains("too large"), "{file}: {said:.500}");
    }
    Ok(())
}
