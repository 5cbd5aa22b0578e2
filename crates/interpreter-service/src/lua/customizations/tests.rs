use serde_json::json;

use super::*;

fn customization(name: &str, kind: &str, scripts: &[(&str, &str)]) -> File {
    let scripts: BTreeMap<_, _> =
        scripts.iter().map(|(key, source)| (*key, json!({"luaScript": source}))).collect();
    let object = json!({
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterCustomization",
        "metadata": {"name": name},
        "spec": {"target": {"apiVersion": "v1", "kind": kind}, "customizations": scripts},
    });
    File { name: format!("{name}.json"), text: object.to_string() }
}

#[test]
fn the_lowest_name_wins_but_all_dependency_scripts_run() {
    let (health, replicas, dependencies) =
        ("healthInterpretation", "replicaResource", "dependencyInterpretation");
    let a = customization("a", "K", &[(health, "x = 1"), (replicas, ""), (dependencies, "x = 1")]);
    let b = customization("b", "K", &[(health, "x = 2"), (replicas, "x = 2"), (dependencies, "x = 2")]);
    let other = File { name: "other.yaml".into(), text: "apiVersion: v1\nkind: Namespace".into() };
    let set = Customizations::from_files(&[b, a.clone(), a, other]).unwrap();

    let names = |operation| set.scripts["K"]["v1"][&operation].iter().map(|s| &*s.name).collect::<Vec<_>>();
    assert_eq!(names(Operation::InterpretHealth), ["a"]);
    assert_eq!(names(Operation::InterpretReplica), ["b"]);
    assert_eq!(names(Operation::InterpretDependency), ["a", "b"]);
    assert_eq!(set.pairs().count(), 3);
    let warnings = [
        "other.yaml:1: skipped: not a ResourceInterpreterCustomization, got v1, Kind=Namespace",
        "b.json:1: b: healthInterpretation is not used: a sorts first",
    ];
    assert_eq!(set.warnings, warnings);
}

#[test]
fn a_broken_customization_is_named_with_its_cause() {
    let good = customization("a", "K", &[("retention", "x = 1")]);
    let edited = |from: &str, to: &str| File { text: good.text.replace(from, to), ..good.clone() };
    let rows = [
        (edited("x = 1", r"\n\nx = = 1"), "a.json:1: a: retention: <string>:3: "),
        (edited("x = 1", "x = 2"), "a.json:1: a: retention differs from that of the same name at a.json:1"),
        (
            edited("retention", "retain"),
            "a.json:1: spec.customizations has \"retain\", which is none of retention, ",
        ),
        (edited("luaScript", "script"), "a.json:1: spec.customizations.retention: unknown field `script`"),
        (edited("v1alpha1", "v2"), "a.json:1: apiVersion must be config.karmada.io/v1alpha1"),
        (edited("\"a\"", "null"), "a.json:1: metadata.name is not set"),
        (edited("\"K\"", "\"\""), "a.json:1: spec.target.kind is not set"),
        (
            edited(r#""target":{"apiVersion":"v1","kind":"K"}"#, r#""targets":[]"#),
            "a.json:1: spec.target.kind is not set",
        ),
    ];
    for (file, start) in rows {
        let failure = format!("{:#}", Customizations::from_files(&[good.clone(), file]).err().unwrap());
        assert!(failure.starts_with(start), "{failure}");
    }
}

#[test]
fn a_target_that_no_request_matches_is_refused() {
    let good = customization("a", "K", &[("retention", "x = 1")]);
    let cases = [
        (
            r#""target":"#,
            r#""targets":[{"apiVersion":"v1","kind":"*"}],"target":"#,
            "v1 *, but takes no wildcard",
        ),
        ("\"K\"", "\"*\"", "v1 *, but takes no wildcard"),
        ("\"v1\"", "\"*/v1\"", "*/v1 K, but takes no wildcard"),
        ("\"K\"", "\"K,L\"", "\"v1\" \"K,L\", which is no API version and kind"),
        ("\"v1\"", "\"a/b/v1\"", "\"a/b/v1\" \"K\", which is no API version and kind"),
    ];
    for (from, to, cause) in cases {
        let edited = File { text: good.text.replace(from, to), ..good.clone() };
        let failure = Customizations::from_files(&[good.clone(), edited]).err().unwrap();
        assert_eq!(failure.to_string(), format!("a.json:1: a: the target is {cause}"));
    }
}
