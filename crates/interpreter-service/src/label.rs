//! Kubernetes' syntax for label keys and values.

/// `name` or `domain/name`.
pub(crate) fn is_key(key: &str) -> bool {
    match key.split_once('/') {
        Some((domain, name)) => is_domain(domain) && is_name(name),
        None => is_name(key),
    }
}

pub(crate) fn is_value(value: &str) -> bool {
    value.is_empty() || is_name(value)
}

/// A DNS subdomain, in lower case.
pub(crate) fn is_domain(domain: &str) -> bool {
    let letter_or_digit = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    domain.len() <= 253 && domain.split('.').all(|part| is_word(part, letter_or_digit, "-"))
}

fn is_name(name: &str) -> bool {
    name.len() <= 63 && is_word(name, |c| c.is_ascii_alphanumeric(), "-_.")
}

/// Starts and ends with a `plain` character, and may have `joiners` in between.
fn is_word(word: &str, plain: impl Fn(char) -> bool, joiners: &str) -> bool {
    word.starts_with(&plain)
        && word.ends_with(&plain)
        && word.chars().all(|c| plain(c) || joiners.contains(c))
}
