//! Karmada's `pairs` gives keys in the order in which they were set, and scripts build lists that way.
//! Luau keeps no order, so each table that a script makes is handed to the prelude, which does.

/// Turns `{ a = 1 }` into `(__keep_order({ a = 1 }, "a"))`, which is valid wherever a constructor is, on the
/// same lines. `None` if the script does not use `pairs`.
pub(super) fn rewrite(source: &str) -> Option<String> {
    let mut rewritten = String::from("local __keep_order = ...; ");
    // For each open constructor, its keys as further arguments.
    let mut open: Vec<String> = Vec::new();
    let mut recent = [""; 4];
    let mut uses_pairs = false;
    for token in tokens(source) {
        if token == "{" {
            rewritten.push_str("(__keep_order(");
            open.push(String::new());
        }
        rewritten.push_str(token);
        match (token, recent) {
            ("}", _) => rewritten.extend([&open.pop()?, "))"]),
            ("=", [.., "{" | "," | ";", name]) => {
                if let Some(keys) = open.last_mut() {
                    keys.extend([", \"", name, "\""]);
                }
            }
            ("=", ["{" | "," | ";", "[", text, "]"])
                if text.starts_with(['"', '\'']) && !text.contains('\n') =>
            {
                if let Some(keys) = open.last_mut() {
                    keys.extend([", ", text]);
                }
            }
            ("pairs", _) => uses_pairs = true,
            _ => {}
        }
        if !token.trim().is_empty() && !token.starts_with("--") {
            recent = [recent[1], recent[2], recent[3], token];
        }
    }
    uses_pairs.then_some(rewritten)
}

/// The whole source in pieces, white space and comments included.
pub(super) fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let token;
        (token, rest) = (!rest.is_empty()).then(|| rest.split_at(token_length(rest)))?;
        Some(token)
    })
}

/// Tells names, strings and comments from the rest, which comes a character at a time.
fn token_length(text: &str) -> usize {
    let until = |end: fn(char) -> bool| text.find(end).unwrap_or(text.len());
    if let Some(comment) = text.strip_prefix("--") {
        return long_bracket_length(comment).map_or_else(|| until(|c| c == '\n'), |length| length + 2);
    }
    match text.as_bytes() {
        [quote @ (b'"' | b'\'' | b'`'), rest @ ..] => {
            let mut escaped = false;
            let end = rest.iter().position(|byte| {
                let closes = !escaped && byte == quote;
                escaped = !escaped && *byte == b'\\';
                closes
            });
            end.map_or(text.len(), |end| end + 2)
        }
        [b'=', b'=', ..] => 2,
        [b'[', ..] => long_bracket_length(text).unwrap_or(1),
        _ => until(|c| !c.is_ascii_alphanumeric() && c != '_').max(text.ceil_char_boundary(1)),
    }
}

/// The length of `[[...]]` or `[==[...]==]`, if `text` starts with one.
fn long_bracket_length(text: &str) -> Option<usize> {
    let inside = text.strip_prefix('[')?;
    let level = &inside[..inside.find(|c| c != '=')?];
    let body = inside[level.len()..].strip_prefix('[')?;
    Some(body.find(&format!("]{level}]"))? + 2 * (level.len() + 2))
}
