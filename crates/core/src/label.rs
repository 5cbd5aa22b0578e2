//! Kubernetes' rules for labels and label selectors.

/// How one requirement of a selector tests its label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operator {
    /// The label has one of the values.
    In,
    /// The label is absent, or has none of the values.
    NotIn,
    /// The label is present.
    Exists,
    /// The label is absent.
    DoesNotExist,
}

/// The operator of a valid requirement, or why the API server would refuse the requirement.
pub fn check<'a>(
    key: &str,
    operator: &str,
    values: impl IntoIterator<Item = &'a str>,
) -> Result<Operator, String> {
    if !is_key(key) {
        return Err(format!("{key:?} is not a valid label key"));
    }
    let mut values = values.into_iter().peekable();
    let has_values = values.peek().is_some();
    if let Some(value) = values.find(|value| !is_value(value)) {
        return Err(format!("{value:?} is not a valid value for label {key}"));
    }
    match (operator, has_values) {
        ("In", true) => Ok(Operator::In),
        ("NotIn", true) => Ok(Operator::NotIn),
        ("Exists", false) => Ok(Operator::Exists),
        ("DoesNotExist", false) => Ok(Operator::DoesNotExist),
        ("In" | "NotIn", false) => Err(format!("{operator} needs values for label {key}")),
        ("Exists" | "DoesNotExist", true) => Err(format!("{operator} takes no values for label {key}")),
        _ => {
            Err(format!("the operator {operator:?} for label {key} is not In, NotIn, Exists or DoesNotExist"))
        }
    }
}

/// Whether `key` is `name` or `domain/name`.
pub fn is_key(key: &str) -> bool {
    match key.split_once('/') {
        Some((domain, name)) => is_domain(domain) && is_name(name),
        None => is_name(key),
    }
}

/// Whether a label may have this value.
pub fn is_value(value: &str) -> bool {
    value.is_empty() || is_name(value)
}

/// Whether `domain` is a DNS subdomain in lower case, as most objects' names must be.
pub fn is_domain(domain: &str) -> bool {
    let letter_or_digit = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    domain.len() <= 253 && domain.split('.').all(|part| is_word(part, letter_or_digit, "-"))
}

fn is_name(name: &str) -> bool {
    name.len() <= 63 && is_word(name, |c| c.is_ascii_alphanumeric(), "-_.")
}

/// Whether `word` starts and ends with a `plain` character, with only those and `joiners` in between.
fn is_word(word: &str, plain: impl Fn(char) -> bool, joiners: &str) -> bool {
    word.starts_with(&plain)
        && word.ends_with(&plain)
        && word.chars().all(|c| plain(c) || joiners.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_is_refused_with_its_cause() {
        assert_eq!(check("example.com/Tier_1", "NotIn", ["", "a.b"]), Ok(Operator::NotIn));
        assert_eq!(check("env", "DoesNotExist", []), Ok(Operator::DoesNotExist));
        let long = "x".repeat(64);
        let cases: [(&str, &str, &[&str], &str); 7] = [
            ("Example.com/a", "Exists", &[], "not a valid label key"),
            ("a/b/c", "Exists", &[], "not a valid label key"),
            ("env", "In", &["-a"], "not a valid value"),
            ("env", "In", &[&long], "not a valid value"),
            ("env", "In", &[], "needs values"),
            ("env", "Exists", &["a"], "takes no values"),
            ("env", "in", &["a"], "is not In, NotIn"),
        ];
        for (key, operator, values, cause) in cases {
            let error = check(key, operator, values.iter().copied()).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
