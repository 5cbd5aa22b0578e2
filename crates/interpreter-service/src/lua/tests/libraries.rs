use super::*;

#[test]
fn a_script_gets_karmadas_libraries_and_nothing_else() {
    let names = |table: &str| {
        let list = format!("local n = {{}} for k in pairs({table}) do n[#n + 1] = k end table.sort(n)");
        status_in(&mut sandbox(), &format!("{list} return {{ table.concat(n, ' ') }}")).unwrap()[0].take()
    };
    let globals = "ReflectStatus _G _VERSION assert collectgarbage dofile error getfenv getmetatable ipairs \
        load loadfile loadstring math module newproxy next os package pairs pcall print rawequal rawget rawset \
        require select setfenv setmetatable string table tonumber tostring type unpack xpcall";
    assert_eq!(names("_G"), globals);
    assert_eq!(names("os"), "date time");
    assert_eq!(names("table"), "concat getn insert maxn remove sort");
    assert_eq!(
        names("string"),
        "byte char dump find format gfind gmatch gsub len lower match rep reverse sub upper"
    );
}

#[test]
fn withdrawn_functions_fail_however_the_compiler_is_told_to_optimize() {
    let calls = [
        "getfenv(1)",
        "getmetatable('')",
        "setmetatable({}, {})",
        "rawget({}, 1)",
        "loadstring('')",
        "('a'):rep(2)",
    ];
    for call in calls {
        let source = format!("--!optimize 2\nfunction ReflectStatus() local got = {call} return {{}} end");
        let failure =
            ask(&mut sandbox(), Operation::InterpretStatus, &source, &json!({}), &Value::Null).unwrap_err();
        assert!(
            failure.starts_with("sample: <string>:2: ") && failure.contains("is not available"),
            "{failure}"
        );
    }
    let rows =
        [("return { io.open('f') }", "attempt to index nil"), ("require('./f')", "module ./f not found")];
    assert_failures(&mut sandbox(), &rows);
}

#[test]
fn nothing_survives_a_call_even_of_the_same_script() {
    let source = "local kube = require('kube')
        function ReflectStatus()
          local seen = { left, string.left, ('').left, table.left, math.left, os.left, kube.left }
          local draw = math.random(1e9)
          local clean = next(seen) == nil and type(1) == 'number'
          left, string.left, table.left, math.left, os.left, kube.left = 1, 1, 1, 1, 1, 1
          type = nil
          math.randomseed(1)
          local seeded = math.random(1e9)
          math.randomseed(1)
          return { clean, ('').left, draw == seeded }
        end";
    let (mut sandbox, scripts) = (sandbox(), [Script::compile("sample", source).unwrap()]);
    let object = to_raw_value(&json!({})).unwrap();
    let request = request(Operation::InterpretStatus, &object);
    for _ in 0..3 {
        let Ok(Answer::Status(status)) = sandbox.answer(&scripts, &request) else { panic!("no status") };
        assert_eq!(status.get(), "[true,1,false]");
    }
}

#[test]
fn strings_numbers_and_dates_behave_as_in_karmada() {
    assert_statuses(&[
        ("return { ('%s %s %v %%v %d'):format(true, nil, 1.5, 2.9) }", json!(["true nil 1.5 %v 2"])),
        ("return { ('%5.1f|%-3s|%d|%s|9%'):format(2, 'a', nil) }", json!(["  2.0|a  |nil|nil|9%"])),
        ("return { ('%x %x'):format(255, 'ab') }", json!(["ff 6162"])),
        ("return { 2 ^ 53 .. '', tostring(0.1 + 0.2) }", json!(["9007199254740992", "0.30000000000000004"])),
        ("return { math.mod(-7, 3), math.fmod(-7, 3), math.huge < 1 / 0 }", json!([2, -1, true])),
        ("function string.twice(s) return s .. s end return { ('a'):twice() }", json!(["aa"])),
        (
            "local p = 'a.' for i = 1, 10 do p = p .. p end return { ('x' .. p .. 'y'):find(p, 1, true) }",
            json!([2, 2049]),
        ),
        (
            "return { os.date('%F %T %Z %a %j %e %P %Q %', 0) }",
            json!(["1970-01-01 00:00:00 UTC Thu 001  1 am %Q %"]),
        ),
        ("return { os.time({ year = 1969, month = 12, day = 31, hour = 0 }) }", json!([-86400])),
        ("return { os.date('*t', -86400).year }", json!([1969])),
        ("return { os.date('%F', os.time({ year = 2024, month = 15, day = 0 })) }", json!(["2025-02-28"])),
    ]);
}

#[test]
fn pairs_follows_the_order_in_which_a_script_set_the_keys() {
    let rows = [
        ("local t = {} t.z = 1 t.a = 1 t.m = 1 t.b = 1 t.z = 2", "zamb"),
        ("local t = { z = 1, ['a'] = { b = 1 }; 7, 8, m = 1, q = nil } t.b = 1 t.q = 1", "12zambq"),
        ("local t = {} t.z = 1 t.a = 1 t.m = 1 t.z = nil t.a = nil t.z = 1", "zm"),
        ("local t = select(1, unpack{{ z = '}', --[=[ } ]=] a = [[{]], -- {é\n m = \"\\\"{\" }})", "zam"),
        ("local x = 1 local t = { z = function() local a, b = 1 end, x == 1, m = 1, b = nil }", "1zm"),
        ("local t: { number } = { 7, 8 }", "12"),
    ];
    for (setup, want) in rows {
        let body = format!("{setup} local s = '' for k in pairs(t) do s = s .. k end return {{ s }}");
        assert_statuses(&[(&body, json!([want]))]);
    }
    let cleared =
        "local t = { a = 1, b = 2, c = 3 } for k, v in pairs(t) do t.b, t[k] = nil, v * 2 end return t";
    assert_statuses(&[(cleared, json!({"a": 2, "c": 6}))]);
    assert_failures(
        &mut sandbox(),
        &[("local t = {\n a = 1 }\n pairs(nil)", "<string>:3: invalid argument")],
    );
}

#[test]
fn sorting_keeps_the_order_of_equals() {
    let mut random = fastrand::Rng::with_seed(1);
    for length in 1..40 {
        let mut numbers: Vec<_> = (0..length).map(|_| random.u8(..100)).collect();
        let list = format!("{numbers:?}").replace('[', "{").replace(']', "}");
        let by_tens = "function(a, b) return a - a % 10 < b - b % 10 end";
        numbers.sort_by_key(|number| number / 10);
        assert_statuses(&[(&format!("local t = {list} table.sort(t, {by_tens}) return t"), json!(numbers))]);
    }
    let lax = "local t = { 1, 1, 2, 1, 1 } table.sort(t, function(a, b) return a >= b end) return t";
    assert_statuses(&[(lax, json!([2, 1, 1, 1, 1]))]);
}

#[test]
fn the_kube_library_computes_as_the_native_handlers_do() {
    let containers = "{ { resources = { limits = { cpu = 0.5 } } } }";
    let template = format!("{{ Spec = {{ serviceAccountName = 'a', containers = {containers} }} }}");
    let account = |at| json!([{"apiVersion": "v1", "kind": "ServiceAccount", "namespace": at, "name": "a"}]);
    assert_statuses(&[
        ("return { kube.resourceAdd('1Gi', nil, '512Mi'), kube.resourceAdd() }", json!(["1536Mi", "0"])),
        (
            "return { kube.getResourceQuantity('700m'), kube.getResourceQuantity(nil) }",
            json!([0.700_000_000_000_000_1, 0]),
        ),
        (
            &format!("return kube.accuratePodRequirements({template})"),
            json!({"resourceRequest": {"cpu": "500m"}}),
        ),
        (&format!("return kube.getPodDependencies({template}, nil)"), account("default")),
        (&format!("return kube.getPodDependencies({template}, 42)"), account("42")),
        (
            "return { type(kube.accuratePodRequirements({})), type(kube.getPodDependencies({}, 'n')) }",
            json!(["nil", "nil"]),
        ),
        ("return { type(select(2, pcall(kube.resourceAdd, ''))) }", json!(["string"])),
    ]);
}

#[test]
fn an_error_names_the_customization_the_line_and_the_cause() {
    let rows = [
        ("\nerror('no')", "sample: <string>:2: no"),
        ("\n\nerror({})", "sample: <string>:3: the script raised a table"),
        ("\nstring.upper({})", "sample: <string>:2: invalid argument #1 to 'upper'"),
        (
            "\nkube.resourceAdd(1)",
            "sample: <string>:2: resourceAdd: expected a quantity as a string, got number",
        ),
        ("kube.getResourceQuantity('-1')", "the quantity is negative"),
        ("kube.getResourceQuantity('1e400')", "too large"),
        ("kube.getPodDependencies({})", "expected two arguments"),
        ("kube.accuratePodRequirements({ spec = { containers = 1 } })", "template.spec.containers"),
        (
            "local s = 'x' for i = 1, 20 do s = s .. s end return { s:len(), s:upper() }",
            "longer than 1000000 bytes",
        ),
        ("\ngoto out ::out::", "(goto and labels are not supported)"),
    ];
    assert_failures(&mut sandbox(), &rows);
}
