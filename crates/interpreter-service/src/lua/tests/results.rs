use Operation::*;

use super::*;

fn result(operation: Operation, returned: &str, other: &Value) -> Result<Value, String> {
    let function = script::function_name(operation);
    let source = format!("function {function}(obj, other) return {returned} end");
    ask(&mut sandbox(), operation, &source, &json!({"kind": "K"}), other)
}

#[test]
fn each_operation_takes_its_result_as_karmada_does() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "name": "a"});
    let selected =
        json!({"apiVersion": "v1", "kind": "Pod", "labelSelector": {"matchLabels": {"Name": "b"}}});
    let by_name = "{ APIVersion = 'v1', kind = 'Secret', name = 'a' }";
    let by_label = "{ apiVersion = 'v1', kind = 'Pod', labelSelector = { MatchLabels = { Name = 'b' } } }";
    let rows = [
        (InterpretReplica, "2.9", json!([2, null])),
        (InterpretReplica, "1, {}", json!([1, {}])),
        (
            InterpretReplica,
            "1, { ResourceRequest = { CPU = '1000m' }, x = 1 }",
            json!([1, {"resourceRequest": {"CPU": "1"}}]),
        ),
        (InterpretComponent, "nil", json!([])),
        (
            InterpretComponent,
            "{ { replicaRequirements = { namespace = 'n' } } }",
            json!([{"name": "", "replicas": 0, "replicaRequirements": {}}]),
        ),
        (ReviseReplica, "{ kind = 'K', count = other }", json!({"kind": "K", "count": 7})),
        (AggregateStatus, "{ kind = 'K', items = type(other) }", json!({"kind": "K", "items": "table"})),
        (InterpretHealth, "false, 'why'", json!(false)),
        (InterpretDependency, "{}", json!([])),
        (
            InterpretDependency,
            &format!("{{ {by_name}, {by_label}, {by_name}, {by_label} }}"),
            json!([selected, selected, secret]),
        ),
    ];
    for (operation, returned, want) in rows {
        assert_eq!(result(operation, returned, &json!([])), Ok(want), "{operation}: {returned}");
    }
}

#[test]
fn a_result_of_another_form_fails() {
    let rows = [
        (InterpretReplica, "'3'", "expected a number of replicas, got string"),
        (InterpretReplica, "2 ^ 31", "does not fit"),
        (InterpretReplica, "0 / 0", "does not fit"),
        (InterpretReplica, "1, false", "expected a table"),
        (
            InterpretReplica,
            "1, { nodeClaim = { nodeSelector = { rack = 7 } } }",
            "requirements.nodeClaim.nodeSelector.rack",
        ),
        (InterpretComponent, "{ { replicas = 1.5 } }", "components[0].replicas"),
        (InterpretComponent, "{ { name = 'a', Name = 'b' } }", "duplicate field `name`"),
        (Retain, "nil", "expected a table as the result, got nil"),
        (ReviseReplica, "{ 1 }", "has no kind"),
        (AggregateStatus, "{}", "has no kind"),
        (InterpretHealth, "1", "expected a boolean as the result, got number"),
        (InterpretDependency, "nil", "expected a table"),
        (InterpretDependency, "{ { kind = 'Secret', name = 'a' } }", "needs an apiVersion"),
    ];
    for (operation, returned, want) in rows {
        let failure = result(operation, returned, &json!({})).unwrap_err();
        assert!(failure.contains(want), "{operation}: {returned}: {failure}");
    }
    let missing = ask(&mut sandbox(), InterpretHealth, "InterpretHealth = 1", &json!({}), &Value::Null);
    assert_eq!(missing.unwrap_err(), "sample: the script defines no function InterpretHealth");
}
