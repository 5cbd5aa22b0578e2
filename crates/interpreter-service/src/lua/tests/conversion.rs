use super::*;

fn retain(body: &str, desired: &Value, observed: &Value) -> Value {
    let source = format!("function Retain(obj, observed) local spec = obj.spec {body} return obj end");
    let [desired, observed] = [desired, observed].map(|spec| json!({"kind": "K", "spec": spec}));
    ask(&mut sandbox(), Operation::Retain, &source, &desired, &observed).unwrap()["spec"].take()
}

#[test]
fn tables_become_lists_and_objects() {
    assert_statuses(&[
        ("return {}", json!({})),
        ("local l = {} l[3] = 3 l[2] = 2 l[1] = 1 return l", json!([1, 2, 3])),
        ("return { {}, 1, {}, {}, 2, {} }", json!([1, 2])),
        ("return { a = {}, b = { c = {} }, d = { {} } }", json!({"b": {}, "d": []})),
        ("local t = { 1 } return { a = t, b = t }", json!({"a": [1], "b": [1]})),
        ("return { 6 / 2, 0.5, -0, 1e21, 1e-7 }", json!([3, 0.5, 0, 1e21, 1e-7])),
        ("return { 2 ^ 60 }", json!([1_152_921_504_606_847_000_i64])),
        (r#"return { 'a\240\159b', '\0"\n' }"#, json!(["a\u{fffd}\u{fffd}b", "\0\"\n"])),
    ]);
}

#[test]
fn what_json_cannot_hold_is_named_with_its_place() {
    let rows = [
        ("return { a = { b = 0 / 0 } }", "NaN, found at .a.b"),
        ("return { 1 / 0 }", "inf, found at the top level"),
        ("return { f = type }", "a function, found at .f"),
        ("return { 1, nil, 3 }", "a list with a hole"),
        ("return { [1] = 1, [3] = 3 }", "neither all strings nor 1 to n"),
        ("return { [0] = 0, 1 }", "neither all strings nor 1 to n"),
        ("return { 1, a = 1 }", "neither all strings nor 1 to n"),
        ("return { [true] = 1 }", "neither all strings nor 1 to n"),
        ("local t = {} t.a = { t } return t", "contains itself, found at .a"),
        ("local t = { 1 } for i = 1, 1e4 do t = { t } end return t", "nested more than 200 deep"),
    ];
    assert_failures(&mut sandbox(), &rows);
}

#[test]
fn an_empty_table_takes_the_form_that_the_references_have_at_its_path() {
    let desired = json!({"map": {}, "list": [], "both": [], "full": [1], "rules": [{"m": {}}, {"n": 1}]});
    let observed = json!({"both": {}, "theirs": []});
    let body = "spec.theirs, spec.new, spec.full, spec.rules[2].m = {}, {}, {}, {}";
    let want =
        json!({"map": {}, "list": [], "both": {}, "theirs": [], "rules": [{"m": {}}, {"m": {}, "n": 1}]});
    assert_eq!(retain(body, &desired, &observed), want);
}

#[test]
fn a_script_sees_no_nulls_and_the_patch_leaves_untouched_members_alone() {
    let desired = json!({"null": null, "big": 9_007_199_254_740_993_i64, "whole": 1.0, "list": [null, "x"]});
    let mut want = desired.clone();
    want["list"] = json!(["x"]);
    want["seen"] = json!("nil x");
    assert_eq!(retain("spec.seen = type(spec.null) .. ' ' .. spec.list[1]", &desired, &json!({})), want);
}

#[test]
fn the_patch_escapes_names_and_follows_lists() {
    let desired = json!({"a/b": {"~": 1, "": 2}, "same": [1, {"k": 1}], "longer": [1], "type": "1"});
    let body = "spec['a/b'] = { ['~'] = 3 } spec.same[2].k = 2 table.insert(spec.longer, 1, 0) spec.type = 1";
    let want = json!({"a/b": {"~": 3}, "same": [1, {"k": 2}], "longer": [0, 1], "type": 1});
    assert_eq!(retain(body, &desired, &json!({})), want);
}
