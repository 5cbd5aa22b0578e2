//! The limit on how deep a request nests, which keeps whatever recurses over it within its stack.

use crate::api::error::Error;

/// The deepest nesting of the whole body. An object in it starts at the third level.
pub(super) const MAX_DEPTH: usize = 128;

/// `json` must be valid.
pub(super) fn check(json: &str) -> Result<(), Error> {
    // Most requests have too few brackets to need a closer look. Counting in bytes vectorises.
    let openings = |chunk: &[u8]| chunk.iter().map(|byte| u8::from(matches!(byte, b'{' | b'['))).sum::<u8>();
    if json.as_bytes().chunks(128).map(|chunk| usize::from(openings(chunk))).sum::<usize>() <= MAX_DEPTH {
        return Ok(());
    }
    let (mut bytes, mut depth, mut in_string) = (json.bytes(), 0, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            _ if in_string => {}
            b'{' | b'[' if depth == MAX_DEPTH => {
                return Err(Error::Invalid(format!("the request is nested more than {MAX_DEPTH} deep")));
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
    Ok(())
}
