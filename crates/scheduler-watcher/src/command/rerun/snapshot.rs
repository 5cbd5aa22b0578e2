//! Starts one cycle on an unmodified hub agent.
//!
//! KubeFleet has no API for that. But its scheduler reruns a placement when the text of the generation
//! annotation on its latest policy snapshot changes, while its placement controller compares the number.
//! So respelling `7` as `07` starts one cycle, and is not reverted.

use anyhow::{Context, Result, bail};
use hubside_core::{
    client::{Client, Patch},
    object::Key,
};
use serde_json::json;

use crate::{
    api::{Kinds, binding::GENERATION_ANNOTATION},
    command::{
        input,
        related::{filter_for, latest_snapshots},
    },
};

/// The scheduler writes the snapshot's status, which can make a patch conflict.
const PATCH_ATTEMPTS: usize = 5;

/// Returns the name of the snapshot.
pub(super) async fn respell_generation(client: &Client, placement: &Key, dry_run: bool) -> Result<Key> {
    let kinds = Kinds::of(placement);
    for _ in 0..PATCH_ATTEMPTS {
        let snapshots = latest_snapshots(client, kinds, &filter_for(placement)).await?;
        let [snapshot] = &*snapshots else {
            bail!("{placement} must have one latest policy snapshot, and has {}", snapshots.len());
        };
        let key = snapshot.key.clone();
        let respelled = input::view(snapshot)?.generation.as_deref().and_then(respell);
        let respelled =
            respelled.with_context(|| format!("{key} has no number in {GENERATION_ANNOTATION}"))?;
        if dry_run {
            return Ok(key);
        }
        let patch =
            Patch::merge(snapshot, json!({"metadata": {"annotations": {GENERATION_ANNOTATION: respelled}}}));
        match client.patch(kinds.snapshot, &patch).await {
            Err(error) if error.is_conflict() => {}
            written => return written.with_context(|| format!("patching {key}")).map(|_| key),
        }
    }
    bail!("the policy snapshot of {placement} changed during each of {PATCH_ATTEMPTS} attempts")
}

/// The same number in other text.
fn respell(generation: &str) -> Option<String> {
    let plain = generation.parse::<u64>().ok()?.to_string();
    Some(if plain == generation { format!("0{plain}") } else { plain })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn respelling_keeps_the_number_and_never_grows() {
        let cases = [
            ("1", Some("01")),
            ("01", Some("1")),
            ("007", Some("7")),
            ("0", Some("00")),
            ("+3", Some("3")),
            ("", None),
            ("x", None),
            ("-1", None),
        ];
        for (text, want) in cases {
            assert_eq!(respell(text).as_deref(), want, "{text}");
        }
    }
}
