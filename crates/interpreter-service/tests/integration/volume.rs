//! A mounted `ConfigMap` or Secret.

use std::{fs, os::unix::fs::symlink, path::Path};

/// Swaps in the files that `write` puts in a folder, in the kubelet's steps.
pub(crate) fn swap(volume: &Path, version: &str, write: impl FnOnce(&Path)) {
    let (data, previous) = (volume.join("..data"), fs::read_link(volume.join("..data")));
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    fs::create_dir(volume.join(version)).unwrap();
    write(&volume.join(version));
    symlink(version, volume.join("..data_tmp")).unwrap();
    fs::rename(volume.join("..data_tmp"), &data).unwrap();
    for name in entries(&data).filter(|name| !volume.join(name).exists()) {
        symlink(Path::new("..data").join(&name), volume.join(&name)).unwrap();
    }
    for name in entries(volume).filter(|name| !volume.join(name).exists()) {
        fs::remove_file(volume.join(name)).unwrap();
    }
    if let Ok(previous) = previous {
        fs::remove_dir_all(volume.join(previous)).unwrap();
    }
}
