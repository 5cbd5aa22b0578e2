//! No service's peak memory at a small fixed size passes its ceiling.

use anyhow::{Result, ensure};

use crate::bench;
use crate::cargo::Binaries;

/// Arguments of `cargo xtask bench`, and the ceiling in MiB: about twice what was measured.
const CEILINGS: [(&[&str], f64); 4] = [
    (&["taint-controller", "--clusters=1000"], 9.0),
    (&["addon-indexer", "--clusters=500", "--addons=10"], 13.0),
    (&["scheduler-watcher", "--clusters=500", "--placements=500"], 9.0),
    (&["interpreter-service", "--lua", "--object-kib=32"], 9.0),
];

pub(super) fn check() -> Result<()> {
    let (binaries, mut too_large) = (Binaries::debug()?, Vec::new());
    for (arguments, ceiling) in CEILINGS {
        let peak = bench::peak_heap_mib(arguments, &binaries)?;
        println!("{}: {peak:.1} MiB of heap and stacks, with a ceiling of {ceiling}", arguments.join(" "));
        too_large.extend((peak > ceiling).then_some(arguments[0]));
    }
    ensure!(too_large.is_empty(), "these pass their ceiling: {too_large:?}");
    Ok(())
}
