//! The download is tested against a file server on loopback, never against its real host.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::*;
use crate::guard::Scratch;

fn executable(folder: &Path, name: &str) -> Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let path = folder.join(name);
    fs::write(&path, name)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
    Ok(path)
}

fn serve_files(folder: PathBuf) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let body = fs::read(folder.join(&head[0].split(' ').nth(1).unwrap()[1..])).unwrap();
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len())
                .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    Ok(url)
}

/// A machine with no programs, and a mirror whose index lists `hash`, or else the right one.
fn bare_machine(scratch: &Scratch, hash: Option<&str>) -> Result<Sources> {
    let root = scratch.path();
    for program in envtest::PROGRAMS {
        executable(&root.join("controller-tools/envtest"), program)?;
    }
    assert!(
        Command::new("tar")
            .args(["-czf", "archive", "controller-tools"])
            .current_dir(root)
            .status()?
            .success()
    );
    let sum = Command::new("sha512sum").arg(root.join("archive")).output()?.stdout;
    let hash = hash.unwrap_or(str::from_utf8(&sum[..128])?);
    let (url, version, name) = (serve_files(root.to_owned())?, envtest::VERSION, envtest::archive_name());
    let index =
        format!("releases:\n  {version}:\n    {name}:\n      hash: {hash}\n      selfLink: {url}/archive\n");
    scratch.write("index", index)?;
    Ok(Sources { search_path: Vec::new(), store: root.join("store"), envtest_index: format!("{url}/index") })
}

#[test]
fn the_archive_is_downloaded_once() -> Result<()> {
    let scratch = Scratch::new()?;
    let sources = bare_machine(&scratch, None)?;
    assert_eq!(fs::read_to_string(sources.provide(ETCD)?)?, "etcd");
    fs::remove_file(scratch.path().join("archive"))?;
    assert_eq!(fs::read_to_string(sources.provide(KUBE_APISERVER)?)?, "kube-apiserver");
    Ok(())
}

#[test]
fn an_archive_with_another_hash_is_never_unpacked() -> Result<()> {
    let scratch = Scratch::new()?;
    let sources = bare_machine(&scratch, Some("abc"))?;
    for _attempt in 0..2 {
        let error = format!("{:#}", sources.provide(ETCD).unwrap_err());
        assert!(error.contains("where abc is listed"), "{error}");
    }
    assert!(!sources.store.join(format!("envtest-{}/etcd", envtest::VERSION)).exists());
    Ok(())
}

#[test]
fn the_first_executable_on_the_search_path_wins() -> Result<()> {
    let scratch = Scratch::new()?;
    let mut sources = bare_machine(&scratch, None)?;
    sources.search_path = [".", "assets", "bin"].map(|name| scratch.path().join(name)).into();
    scratch.write("etcd", "not executable")?;
    let wanted = executable(&sources.search_path[1], "etcd")?;
    executable(&sources.search_path[2], "etcd")?;
    assert_eq!(sources.provide(ETCD)?, wanted);
    assert!(sources.provide(HELM).unwrap_err().to_string().starts_with("helm is missing"));
    Ok(())
}

#[test]
fn helm_3_is_passed_over() -> Result<()> {
    let scratch = Scratch::new()?;
    let mut sources = bare_machine(&scratch, None)?;
    sources.search_path = ["v3.19.0", "v4.2.0"].map(|version| scratch.path().join(version)).into();
    for folder in &sources.search_path {
        // A shell writes it: a file that this process had open cannot be run while another thread forks.
        let script =
            r#"mkdir "$1" && printf '#!/bin/sh\necho %s\n' "${1##*/}" >"$1/helm" && chmod +x "$1/helm""#;
        assert!(Command::new("sh").args(["-c", script, "sh"]).arg(folder).status()?.success());
    }
    assert_eq!(sources.provide(HELM)?, sources.search_path[1].join("helm"));
    Ok(())
}

#[test]
fn of_several_callers_one_installs_and_all_wait_for_it() -> Result<()> {
    let scratch = Scratch::new()?;
    let sources = bare_machine(&scratch, None)?;
    let installs = AtomicUsize::new(0);
    let install = |folder: &Path| {
        installs.fetch_add(1, Ordering::Relaxed);
        thread::sleep(std::time::Duration::from_millis(50));
        executable(folder, "tool").map(drop)
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!(sources.install_once("tool", install).unwrap().join("tool").exists()));
        }
    });
    assert_eq!(installs.into_inner(), 1);
    Ok(())
}
