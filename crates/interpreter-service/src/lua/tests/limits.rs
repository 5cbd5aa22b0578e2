use super::*;

/// Makes `s` half a mebibyte long.
const LONG: &str = "local s = 'a' for i = 1, 19 do s = s .. s end";

fn with_mebibytes(mebibytes: u16) -> Sandbox {
    Sandbox::new(LuaLimits { mebibytes: mebibytes.try_into().unwrap(), ..LIMITS }, Print::Nowhere).unwrap()
}

#[test]
fn every_runaway_is_stopped_at_the_deadline() {
    let mut sandbox =
        Sandbox::new(LuaLimits { time: Duration::from_millis(100), ..LIMITS }, Print::Nowhere).unwrap();
    let bodies = [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "pcall(function() while true do end end) return {}",
        "xpcall(error, function() while true do end end) return {}",
        "('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa'):find('a*a*a*a*a*a*a*a*a*a*a*a*a*a*b')",
        &format!("{LONG} string.find(s .. s:sub(50000), s:sub(50000) .. 'b', 1, true)"),
        &format!("{LONG} local t = {{ s, s .. 'b' }} for i = 3, 1e5 do t[i] = t[i - 2] end table.sort(t)"),
        "local t = { {} } for i = 1, 100 do t = { t, t } end return t",
    ];
    assert_failures(
        &mut sandbox,
        &bodies.map(|body| (body, "sample: the script did not finish within 100ms")),
    );
}

#[test]
fn a_bomb_fails_its_own_call_only() {
    let mut sandbox = with_mebibytes(16);
    let rows = [
        ("local function down() return 1 + down() end down()", "stack overflow"),
        ("local function down() table.sort({ 1, 2 }, down) end down()", "stack overflow"),
        (
            &format!("{LONG} local t = {{}} for i = 1, 100 do t[i] = s end return t"),
            "over 8388608 bytes as JSON",
        ),
        ("local s = 'x' while true do s = s .. s end", "not enough memory (the limit is 16 MiB)"),
        ("local t = {} while true do t = { t } end", "not enough memory (the limit is 16 MiB)"),
    ];
    for row in rows {
        assert_failures(&mut sandbox, &[row]);
        if !sandbox.is_worth_keeping() {
            sandbox = with_mebibytes(16);
        }
        assert_eq!(status_in(&mut sandbox, "return { 1 }"), Ok(json!([1])), "after {}", row.0);
    }
}

#[test]
fn an_object_too_large_for_the_memory_limit_is_refused() {
    let object = json!({"items": vec![json!({"a": 1}); 20_000]});
    let failure =
        ask(&mut with_mebibytes(1), Operation::InterpretHealth, "", &object, &Value::Null).unwrap_err();
    assert!(failure.contains("not enough memory") && failure.contains("1 MiB"), "{failure}");
}

#[test]
fn two_of_the_densest_objects_that_etcd_stores_fit_in_the_default_memory() {
    let fields = json!({".": {}, "f:name": {}, "f:value": {}});
    let object = json!({"kind": "K", "managedFields": vec![fields; 48_000]});
    assert!(object.to_string().len() > 3 << 19);
    let source = "function Retain(obj, observed) return { kind = 'K', count = #observed.managedFields } end";
    let retained = ask(&mut sandbox(), Operation::Retain, source, &object, &object);
    assert_eq!(retained, Ok(json!({"kind": "K", "count": 48_000})));
}

#[test]
fn a_long_message_is_cut_and_a_deeply_nested_script_does_not_compile() {
    assert_eq!(
        status_in(&mut sandbox(), &format!("{LONG} error(s)")).unwrap_err().len(),
        "sample: ".len() + 1000
    );
    for source in [format!("x = {}", "(".repeat(100_000)), format!("x = 1{}", " + 1".repeat(100_000))] {
        assert!(Script::compile("sample", &source).err().unwrap().contains("recursion"));
    }
}

#[test]
fn a_patch_that_would_outgrow_the_memory_limit_is_refused() {
    let (mut sandbox, long) = (with_mebibytes(8), "k".repeat(100_000));
    let members = |value: Value| (0..2000).map(|index| (index.to_string(), value.clone())).collect::<Value>();
    let rows = [
        ("removes", json!(1), "for name in pairs(big) do big[name] = name == '0' or nil end"),
        ("replaces", json!(1), "for name in pairs(big) do big[name] = 2 end"),
        ("adds", json!(1), "for i = 1, 2000 do big['n' .. i] = 1 end"),
    ];
    for (name, member, edit) in rows {
        let object = json!({"kind": "K", "spec": {&long: members(member)}});
        let source =
            format!("function AggregateStatus(obj) local _, big = next(obj.spec) {edit} return obj end");
        let failure = ask(&mut sandbox, Operation::AggregateStatus, &source, &object, &Value::Null).err();
        assert_eq!(failure.as_deref(), Some("sample: the patch is over 4194304 bytes"), "{name}");
    }
    let object = json!({"kind": "K", long: members(json!({}))});
    let failure = ask(&mut sandbox, Operation::Retain, "", &object, &object).unwrap_err();
    assert!(failure.contains("too many empty members"), "{failure}");
}

#[test]
fn a_pattern_that_could_not_be_interrupted_is_refused() {
    let setup = format!("{LONG} local wide = s:upper():sub(1, 200)");
    let calls = [
        "s:find('[' .. wide .. 'a]*$')",
        "s:match('%b[]?[^' .. wide .. ']+')",
        "s:gmatch('%[[]%]' .. wide .. 'a]*')",
        "s:gfind('[a][' .. wide .. 'a]+')",
    ];
    let bodies = calls.map(|call| format!("{setup} {call}"));
    assert_failures(
        &mut sandbox(),
        &bodies.each_ref().map(|body| (&**body, "is too long for a text of 524288")),
    );
    assert_statuses(&[
        (&format!("{setup} return {{ s:find('^[' .. wide .. 'a][a-z]*') }}"), json!([1, 524_288])),
        (&format!("{setup} return {{ s:find('[' .. wide .. ']*', 1, true) == nil }}"), json!([true])),
        (&format!("{setup} return {{ s:find('^%[' .. wide .. ']+') == nil }}"), json!([true])),
    ]);
}

#[test]
fn the_dependency_scripts_of_a_request_share_its_time() {
    let mut sandbox =
        Sandbox::new(LuaLimits { time: Duration::from_millis(1500), ..LIMITS }, Print::Nowhere).unwrap();
    // Each ends at the next full second, so none needs 1.5 s, but four need over 3 s.
    let source = "function GetDependencies() local t = os.time() while os.time() == t do end return {} end";
    let scripts = [(); 4].map(|()| Script::compile("sample", source).unwrap());
    let object = to_raw_value(&json!({})).unwrap();
    let failure = sandbox.answer(&scripts, &request(Operation::InterpretDependency, &object)).err();
    assert_eq!(failure.unwrap().to_string(), "sample: the script did not finish within 1.5s");
}
