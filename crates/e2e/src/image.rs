//! OCI archives without a daemon, laid out as `deploy/Dockerfile` lays them out.

use std::env::consts::ARCH;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use hubside_testhub::{Scratch, With, workspace};
use serde_json::{Value, json};

use crate::program::output;

const USER: &str = "65532:65532";
/// A kubelet passes on only the user's id. Without this line, the group would be 0.
const PASSWD: &str = "hubside:x:65532:65532::/:/sbin/nologin\n";
/// For a hub whose kubeconfig names no CA.
const PUBLIC_CAS: &str = "/etc/ssl/certs/ca-certificates.crt";
const MEDIA_TYPE: &str = "application/vnd.oci.image";

/// The files and settings of an image with one layer.
pub struct Image {
    root: Scratch,
    config: Value,
}

impl Image {
    /// An image without files. `config` is OCI's, with members such as `Entrypoint`.
    pub fn new(config: Value) -> Result<Self> {
        Ok(Self { root: Scratch::new()?, config: json!({ "User": USER }).with(config) })
    }

    /// The image of the service `name`.
    pub fn of_service(name: &str, binary: &Path) -> Result<Self> {
        let image = Self::new(json!({
            "Entrypoint": [format!("/{name}")],
            "Labels": {
                "org.opencontainers.image.title": format!("hubside-{name}"),
                "org.opencontainers.image.licenses": "Apache-2.0",
            },
        }))?;
        image.add_program(binary, name)?;
        image.add(PUBLIC_CAS.as_ref(), PUBLIC_CAS)?;
        fs::write(image.root().join("etc/passwd"), PASSWD)?;
        for legal in ["LICENSE", "NOTICE"] {
            image.add(&workspace::root().join(legal), legal)?;
        }
        Ok(image)
    }

    /// The folder that becomes `/`.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// Copies a file in.
    pub fn add(&self, source: &Path, place: &str) -> Result<()> {
        let copy = self.root().join(place.trim_start_matches('/'));
        copy.parent().map(fs::create_dir_all).transpose()?;
        fs::copy(source, copy).map(drop).with_context(|| format!("cannot copy {}", source.display()))
    }

    /// Copies an executable in, with the libraries that it loads.
    pub fn add_program(&self, source: &Path, place: &str) -> Result<()> {
        self.add(source, place)?;
        let libraries = output(Command::new("ldd").arg(source))?;
        let mut libraries = libraries.split_whitespace().filter(|word| word.starts_with('/'));
        libraries.try_for_each(|library| self.add(library.as_ref(), library))
    }

    /// Writes the archive. Its layer is not compressed: whatever pushes it does that.
    pub fn write(&self, repository: &str, tag: &str, archive: &Path) -> Result<()> {
        let layout = Scratch::new()?;
        let blobs = layout.path().join("blobs/sha256");
        fs::create_dir_all(&blobs)?;
        let describe = |file: &Path, kind: &str| -> Result<Value> {
            let (sum, size) = (output(Command::new("sha256sum").arg(file))?, file.metadata()?.len());
            let hash = sum.split(' ').next().unwrap_or_default();
            fs::rename(file, blobs.join(hash))?;
            Ok(
                json!({ "mediaType": format!("{MEDIA_TYPE}.{kind}"), "digest": format!("sha256:{hash}"), "size": size }),
            )
        };
        let store = |document: Value, kind| describe(&layout.write("blob", document.to_string())?, kind);

        let layer = layout.path().join("layer");
        tar(self.root(), &layer)?;
        let layer = describe(&layer, "layer.v1.tar")?;
        let architecture = ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
        let rootfs = json!({ "type": "layers", "diff_ids": [layer["digest"]] });
        let config =
            json!({ "os": "linux", "architecture": architecture, "config": self.config, "rootfs": rootfs });
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": format!("{MEDIA_TYPE}.manifest.v1+json"),
            "config": store(config, "config.v1+json")?,
            "layers": [layer],
        });
        let names = json!({ "annotations": {
            "org.opencontainers.image.ref.name": tag,
            "io.containerd.image.name": format!("{}:{tag}", in_full(repository)),
        }});
        let index =
            json!({ "schemaVersion": 2, "manifests": [store(manifest, "manifest.v1+json")?.with(names)] });
        layout.write("index.json", index.to_string())?;
        layout.write("oci-layout", r#"{"imageLayoutVersion":"1.0.0"}"#)?;
        tar(layout.path(), archive)
    }
}

/// The name under which a kubelet looks for a repository that names no registry.
fn in_full(repository: &str) -> String {
    format!("docker.io/{}{repository}", if repository.contains('/') { "" } else { "library/" })
}

/// Whatever the umask, the image's user may read everything.
fn tar(folder: &Path, archive: &Path) -> Result<()> {
    let mut tar = Command::new("tar");
    tar.args(["--owner=0", "--group=0", "--numeric-owner", "--mode=a+rX", "--create", "--file"]);
    output(tar.arg(archive).arg("--directory").arg(folder).arg(".")).map(drop)
}
