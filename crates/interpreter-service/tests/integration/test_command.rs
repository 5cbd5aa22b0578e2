//! The `test` command.

use std::fs;

use hubside_testhub::{Scratch, command, workspace};
use serde_json::{Value, json};

use crate::{BINARY, commands::run};

/// Runs `test` on a folder with these files, and gives its exit code and what it printed.
fn test(files: &[(&str, &str)], arguments: &[&str]) -> (Option<i32>, String, String) {
    let folder = Scratch::new().unwrap();
    for (name, text) in files {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        folder.write(name, text).unwrap();
    }
    let output =
        command(BINARY).current_dir(folder.path()).args(["test", "."]).args(arguments).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code(), out, errors)
}

fn example(name: &str) -> String {
    fs::read_to_string(workspace::root().join("examples/scripts/service").join(name)).unwrap()
}

#[test]
fn the_example_passes_and_its_folder_can_be_served() {
    assert_eq!(run(&["test", "examples/scripts"]).unwrap(), "3 passed, 0 failed\n");
    let output = command(BINARY)
        .current_dir(workspace::root())
        .args(["kinds", "--customizations=examples/scripts"])
        .output()
        .unwrap();
    assert_eq!((output.status.success(), output.stderr), (true, Vec::new()));
}

#[test]
fn an_altered_expectation_fails_with_a_diff() {
    let case = example("testdata/retain-test.yaml")
        .replace("8080}], clusterIP: 10.0.0.7", "8080}], clusterIP: 10.0.0.8");
    let files =
        [("a/customizations.yaml", &*example("customizations.yaml")), ("a/testdata/more/t.yaml", &case)];
    let (code, out, _) = test(&files, &[]);
    let want = "FAIL ./a/testdata/more/t.yaml:1: Retain: keeps the member's cluster IP and external IPs
  retained.spec.clusterIP
    - expected \"10.0.0.8\"
    + got      \"10.0.0.7\"
0 passed, 1 failed
";
    assert_eq!((code, &*out), (Some(1), want));
    let report: Value = serde_json::from_str(&test(&files, &["-o", "json"]).1).unwrap();
    assert_eq!(
        (&report["failed"], &report["cases"][0]["differences"][0]["actual"]),
        (&json!(1), &json!("10.0.0.7"))
    );
}

#[test]
fn a_bad_case_or_file_fails_alone_and_names_the_cause() {
    let (script, good) = (example("customizations.yaml"), example("testdata/retain-test.yaml"));
    let rows = [
        ("testdata/bad.yaml", good.replace("Retain", "Prune"), "operation Prune is not supported"),
        (
            "testdata/bad.yaml",
            good.replace("observedObj", "observed"),
            "give both desiredObj and observedObj",
        ),
        (
            "testdata/bad.yaml",
            good.replace("retained:", "revised:"),
            "output has \"revised\", but Retain gives retained",
        ),
        (
            "testdata/bad.yaml",
            good.replace("Service", "Pod"),
            "no script beside this testdata answers Retain",
        ),
        ("testdata/bad.yaml", "name: [".into(), "bad.yaml:1"),
        (
            "other/customizations.yaml",
            script.replace("return desired", "return return"),
            "service: retention: <string>:5:",
        ),
    ];
    for (name, text, cause) in rows {
        let (code, out, _) = test(&[("c.yaml", &script), ("testdata/good.yaml", &good), (name, &text)], &[]);
        assert!(code == Some(1) && out.contains(cause) && out.ends_with("1 passed, 1 failed\n"), "{out}");
    }
    let (code, _, errors) = test(&[("c.yaml", &script)], &[]);
    assert!(code == Some(1) && errors.contains("found no test case"), "{errors}");
}

#[test]
fn a_diff_does_not_show_a_secret() {
    let script = example("customizations.yaml").replace("Service", "Secret");
    let secret = |token| json!({"apiVersion": "v1", "kind": "Secret", "spec": {}, "data": {"token": token}});
    let case = json!({"operation": "Retain", "desiredObj": secret("hunter2"), "observedObj": secret("a"), "output": {"retained": secret("hunter3")}});
    let (_, out, _) = test(&[("c.yaml", &script), ("testdata/t.json", &case.to_string())], &[]);
    assert!(out.contains("retained.data.token") && !out.contains("hunter"), "{out}");
}
