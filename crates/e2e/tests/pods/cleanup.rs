//! Nothing of a node is left, however its test ends.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Result, ensure};
use hubside_e2e::Node;
use hubside_e2e::program::output;
use hubside_testhub::{Process, Signal, With};
use serde_json::json;

use crate::hub::{POD, wait};

const RUNNING: &str = "a pod runs in ";

/// Which of a process, a mount, a cgroup and a folder the node has on the machine.
fn traces(folder: &Path) -> Result<Vec<&'static str>> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_named_in = |file: &str| {
        let mut processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        processes.any(|process| {
            fs::read(process.path().join(file))
                .is_ok_and(|text| String::from_utf8_lossy(&text).contains(&*name))
        })
    };
    // Other nodes' cgroups may go while find reads them, which makes it fail.
    let cgroups = Command::new("find").args(["/sys/fs/cgroup", "-name", &name]).output()?.stdout;
    let traces = [
        ("process", is_named_in("cgroup") || is_named_in("cmdline")),
        ("mount", is_named_in("mountinfo")),
        ("cgroup", !cgroups.is_empty()),
        ("folder", folder.exists()),
    ];
    Ok(traces.into_iter().filter_map(|(trace, exists)| exists.then_some(trace)).collect())
}

fn node_with_a_pod() -> Result<Node> {
    let node = Node::start()?;
    let spec = json!({ "spec": { "containers": [{ "name": "sleep", "image": "pause:local" }] } });
    node.create(&POD.named("default/sleep").with(spec))?;
    wait("the pod runs", || Ok(node.object(POD, "default/sleep")?["status"]["phase"] == "Running"))?;
    ensure!(traces(node.folder())? == ["process", "mount", "cgroup", "folder"], "a trace goes unseen");
    Ok(node)
}

#[test]
fn a_node_has_no_link_and_leaves_nothing() -> Result<()> {
    let node = node_with_a_pod()?;
    let links = output(node.command("ip")?.args(["-brief", "link"]))?;
    let is_inner = |link: &str| ["lo ", "node0 ", "veth"].iter().any(|start| link.starts_with(start));
    ensure!(links.lines().all(is_inner), "the node has these links:\n{links}");
    for id in node.processes("kubelet")? {
        let status = fs::read_to_string(format!("/proc/{id}/status"))?;
        ensure!(status.contains("Uid:\t1000000\t"), "the kubelet has another user:\n{status}");
    }

    let folder = node.folder().to_owned();
    drop(node);
    wait("the relays have ended", || Ok(traces(&folder)?.iter().all(|trace| *trace != "process")))?;
    ensure!(traces(&folder)?.is_empty(), "this is left: {:?}", traces(&folder)?);
    Ok(())
}

#[test]
fn ctrl_c_leaves_nothing() -> Result<()> {
    let only_that = ["--ignored", "--exact", "--nocapture", "cleanup::run_until_interrupted"];
    let test = Process::spawn(Command::new(env::current_exe()?).args(only_that))?;
    let folder = wait("its node runs", || {
        Ok(test.log().lines().find_map(|line| Some(PathBuf::from(line.split_once(RUNNING)?.1))))
    })?;
    test.signal(Signal::INT)?;
    test.wait_for_exit()?;
    // This also kills its process group, as an impatient user would.
    drop(test);
    wait("nothing is left", || Ok(traces(&folder)?.is_empty()))
}

#[test]
#[ignore = "ctrl_c_leaves_nothing runs it, as a process to interrupt"]
fn run_until_interrupted() -> Result<()> {
    let node = node_with_a_pod()?;
    println!("{RUNNING}{}", node.folder().display());
    loop {
        thread::park();
    }
}
