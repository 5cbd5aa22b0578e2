use std::{fmt::Write, fs, os::unix::fs::symlink};

use serde_json::json;

use super::*;

fn values(text: &str) -> Vec<Value> {
    parse("f", text).unwrap().into_iter().map(|document| document.value).collect()
}

fn refusal(text: &str) -> String {
    parse("f", text).unwrap_err().to_string()
}

#[test]
fn every_way_to_save_two_objects_gives_the_same_two_and_their_lines() {
    let (a, b) = (r#"{"apiVersion":"v1","kind":"Pod","x":1}"#, r#"{"apiVersion":"v1","kind":"Pod","x":2}"#);
    let plain = "apiVersion: v1\nkind: Pod\nx: 1\n---\napiVersion: v1\nkind: Pod\nx: 2\n";
    let list = |x| format!("apiVersion: v1\nitems:\n- {x}\nkind: List\nmetadata:\n  continue: \"\"\n");
    let items = ["1, item 1", "1, item 2"];
    let cases = [
        ("documents", plain.to_owned(), ["1", "5"]),
        ("BOM and CRLF", format!("\u{feff}{}", plain.replace('\n', "\r\n")), ["1", "5"]),
        ("comments, empty documents", format!("# a\n---\n---\n{plain}---\n# b\n"), ["4", "8"]),
        ("joined objects", format!("# é\n{}", plain.replace("---\n", "")), ["2", "5"]),
        ("joined lists", list(a) + &list(b), ["1, item 1", "7, item 1"]),
        (
            "joined lists with BOMs",
            format!("\u{feff}{}\u{feff}{}", list(a), list(b)),
            ["1, item 1", "7, item 1"],
        ),
        ("JSON values", format!("\u{feff}\n{a}\n\n{b}"), ["2", "4"]),
        ("JSON documents", format!("{a}\n---\n{b}"), ["1", "3"]),
        ("JSON array", format!("[\n{a},\n{b}]"), items),
        ("JSON List", format!("{{\"items\": [\n{a},\n\t{b}], \"kind\": \"List\"}}"), items),
        ("YAML List", format!("items:\n- {a}\n- {b}\nkind: List"), items),
        ("typed list", "apiVersion: v1\nkind: PodList\nitems:\n- x: 1\n- x: 2".to_owned(), items),
        ("anchors", format!("kind: List\nitems:\n- &a {a}\n- <<: *a\n  x: 2"), items),
    ];
    for (name, text, places) in cases {
        let documents = parse("f", &text).unwrap();
        let got: Vec<_> = documents.iter().map(|d| (d.value.to_string(), d.origin.to_string())).collect();
        let want = [(a.to_owned(), format!("f:{}", places[0])), (b.to_owned(), format!("f:{}", places[1]))];
        assert_eq!(got, want, "{name}");
    }
}

#[test]
fn nothing_is_read_in_part() {
    let list = "apiVersion: v1\nitems: []\nkind: List\n";
    let status = r#"{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure","code":403}"#;
    let cases = [
        (status.to_owned(), "f:1: this is a saved error"),
        (format!("{list}---\n{status}"), "f:5: this is a saved error"),
        (format!("[{status}]"), "f:1, item 1: this is a saved error"),
        (format!("{list}Error from server (Forbidden): not for you\n"), "f:1: this is a saved error"),
        (format!("{list}{list}metadata: {{continue: abc}}\n"), "f:4: this is only one page"),
        (
            r#"{"kind":"PodList","metadata":{"continue":"abc"},"items":[]}"#.to_owned(),
            "f:1: this is only one",
        ),
        (format!("{list}kind: List\napiVersion: v1\nitems: []\n"), "f:4: this key is repeated"),
        (format!("{list}{list}items: []\n"), "f:7: this key is repeated"),
        (format!("Warning: deprecated\n{list}{list}"), "f:5: this key is repeated"),
        ("clusterName: a\nstatus: {}\nclusterName: b\n".to_owned(), "f:3: this key is repeated"),
        (format!("{list}{list}{list}x: !!int y\n"), "f:10: "),
    ];
    for (text, start) in cases {
        assert!(refusal(&text).starts_with(start), "{text}: {}", refusal(&text));
    }
}

#[test]
fn only_a_list_kind_with_items_is_a_list() {
    for empty in ["", "# nothing", "kind: List\nitems: []", "kind: List\nitems:"] {
        assert_eq!(values(empty), [Value::Null; 0], "{empty}");
    }
    for object in [json!({"kind": "AllowList"}), json!({"kind": "Cart", "items": [1]}), json!({"items": 1.5})]
    {
        assert_eq!(values(&format!("# YAML\n{object}")), [object]);
    }
}

#[test]
fn scalars_follow_kubectl() {
    let text = "v: [1.0, 1e3, 08, 0644, 0x1F, 1_000, 0.5, yes, '1.0', 2025-01-02, 9007199254740993]\nm: {k: 1, k: 2}\n3: x";
    let list = json!([1, 1000, 8, 420, 31, 1000, 0.5, true, "1.0", "2025-01-02", 9_007_199_254_740_993_i64]);
    assert_eq!(values(text), [json!({"v": list, "m": {"k": 2}, "3": "x"})]);
}

#[test]
fn what_go_takes_for_a_string_keeps_its_text() {
    let text = "é: 1\n---\n\u{feff}v: [7e51234, -1E999, oN, tRue, nULL, nan, On, TRUE, n]\r\nw: &a 9e999 # hash\nx: *a\nb: &b {c: 1e400}\nm: {<<: *b}";
    let list = json!(["7e51234", "-1E999", "oN", "tRue", "nULL", "nan", true, true, false]);
    let merged = json!({"c": "1e400"});
    assert_eq!(values(text)[1], json!({"v": list, "w": "9e999", "x": "9e999", "b": merged, "m": merged}));
}

#[test]
fn no_error_quotes_a_value() {
    let broken = [
        "a: b\n  token: hunter2",
        "token: \"hunter2\nb: c",
        "token: *hunter2",
        "token: !!int hunter2",
        "token: !!binary hunter2!",
        "token: !hunter2!x y",
        "token: {<<: hunter2}",
        "? [hunter2]\n: x",
        "token: @hunter2",
        "hunter2",
        r#"{"token": hunter2"#,
    ];
    for text in broken {
        assert!(!refusal(text).contains("hunter2"), "{}", refusal(text));
    }
}

#[test]
fn a_folder_may_hold_other_files_but_a_named_file_may_not_be_one() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let files = [
        ("Chart.yaml", "apiVersion: v2\nname: x"),
        ("kustomization.yaml", "resources: [pod.yaml]"),
        ("pod.yaml", "metadata: {name: kindless}"),
        ("tags.json", r#"["a", {"b": 1}]"#),
        ("version.json", r#""1.2""#),
    ];
    for (name, text) in files {
        fs::write(at(name), text).unwrap();
    }
    symlink("gone", at("latest.log")).unwrap();
    let found: Vec<_> = read(&[folder.path().into()]).unwrap().into_iter().map(|found| found.value).collect();
    assert_eq!(found, [json!({"metadata": {"name": "kindless"}})]);
    assert!(read(&[at("version.json")]).is_err());
    symlink("gone", at("lost.yaml")).unwrap();
    assert!(read(&[folder.path().into()]).unwrap_err().to_string().contains("lost.yaml"));
}

#[test]
fn errors_name_the_file_and_line() {
    let cases = [
        ("a: 1\nb: c: d\n", "f:2: "),
        ("{\n\"a\": 1\n\"b\": 2}", "f:3: expected `,` or `}`"),
        ("a: 1\n---\nwords", "f:3: expected an object"),
        ("kind: List\nitems:\n- a: 1\n- 7", "f:1, item 2: expected an object"),
        ("kind: List\nitems: 7", "f:1: the items of a list"),
        ("a: 1\nb: *missing", "f:2: "),
    ];
    for (text, start) in cases {
        assert!(refusal(text).starts_with(start), "{text}: {}", refusal(text));
    }
}

#[test]
fn bombs_are_refused() {
    let mut nodes = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        writeln!(nodes, "a{level}: &a{level} [{}]", format!("*a{},", level - 1).repeat(9)).unwrap();
    }
    let bytes = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(10_000));
    // Each document stays under the limit, and a long string does not raise it.
    let document = format!("a: &a [{}]\nb: [{}]\n---\n", "x,".repeat(1000), "*a,".repeat(600));
    let spread = format!("{}c: {}", document.repeat(5), "x".repeat(1 << 20));
    for text in [nodes, bytes, spread, "[".repeat(100_000), format!("a:\n{}", "- ".repeat(100_000))] {
        let message = refusal(&text);
        assert!(message.contains("limit") || message.contains("too large"), "{message}");
    }
}

#[test]
fn a_large_fleet_and_deep_nesting_load() {
    let item = "- kind: Pod\n  metadata: {name: a, labels: {a: b, c: d, e: f}}\n";
    assert_eq!(values(&format!("kind: List\nitems:\n{}", item.repeat(20_000))).len(), 20_000);
    assert_eq!(values(&"a: 1\n---\n".repeat(2_000)).len(), 2_000);
    assert_eq!(values(&format!("a: {}{}", "[".repeat(63), "]".repeat(63))).len(), 1);
}

#[test]
fn a_mounted_volume_gives_each_file_once() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir_all(at("..2025/more")).unwrap();
    fs::write(at("..2025/a.yaml"), "metadata: {}").unwrap();
    fs::write(at("..2025/more/b.JSON"), r#"{"metadata": {}}"#).unwrap();
    fs::write(at("README.md"), "words").unwrap();
    let links =
        [("..2025", "..data"), ("..data/a.yaml", "a.yaml"), ("..data/more", "more"), ("gone", ".#a.yaml")];
    for (target, link) in links {
        symlink(target, at(link)).unwrap();
    }
    let documents = read(&[folder.path().into(), at("a.yaml")]).unwrap();
    let origins: Vec<_> = documents.iter().map(|document| document.origin.to_string()).collect();
    assert_eq!(origins, ["a.yaml:1", "more/b.JSON:1"].map(|name| at(name).display().to_string()));
    assert_eq!(load(&[folder.path().into()], false).unwrap().len(), 1);
}

#[test]
fn utf16_is_read_and_an_unreadable_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = [folder.path().join("a.yaml")];
    let failure = || format!("{:#}", read(&path).unwrap_err());
    assert!(failure().contains("a.yaml: No such file"));
    fs::write(&path[0], "\u{feff}x: é".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .unwrap();
    assert_eq!(read(&path).unwrap()[0].value, json!({"x": "é"}));
    fs::write(&path[0], b"a: 1\nx: \xe9").unwrap();
    assert!(failure().ends_with("a.yaml: line 2 is not valid UTF-8"));
    fs::File::create(&path[0]).unwrap().set_len(513 << 20).unwrap();
    assert!(failure().ends_with("limit of 512 MiB"));
}
