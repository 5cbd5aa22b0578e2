//! No service's peak memory at a small fixed size passes its ceiling.

use std::process::Command;

use anyhow::{Result, ensure};
use hubside_e2e::program::output;

/// Arguments of `cargo xtask bench`, and the ceiling in MiB: about twice what was measured.
const CEILINGS: [(&[&str], f64); 4] = [
    (&["taint-controller", "--clusters=1000"], 9.0),
    (&["addon-indexer", "--clusters=500", "--addons=10"], 13.0),
    (&["scheduler-watcher", "--clusters=500", "--placements=500"], 9.0),
    (&["interpreter-service", "--lua", "--object-kib=32"], 9.0),
];

#[test]
fn no_service_passes_its_ceiling() -> Result<()> {
    let mut too_large = Vec::new();
    for (arguments, ceiling) in CEILINGS {
        let printed = output(Command::new(env!("CARGO_BIN_EXE_bench")).args(arguments).arg("--peak-heap"))?;
        let peak: f64 = printed.trim().parse()?;
        println!("{}: {peak:.1} MiB of heap and stacks, with a ceiling of {ceiling}", arguments.join(" "));
        too_large.extend((peak > ceiling).then_some(arguments[0]));
    }
    ensure!(too_large.is_empty(), "these pass their ceiling: {too_large:?}");
    Ok(())
}
