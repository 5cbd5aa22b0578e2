//! A running webhook, and a client that is as strict as Karmada's.

use std::{
    io::{Read, Write},
    net::TcpStream,
    ops::Deref,
    path::Path,
    process::Command,
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use hubside_testhub::{Http, Reply, Scratch, Service, command, free_port, tls::Authority};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::{Value, json};

use crate::BINARY;

pub(crate) type Connection = StreamOwned<ClientConnection, TcpStream>;

/// Derefs to its [`Service`], for metrics, the log and signals.
pub(crate) struct Webhook {
    service: Service,
    pub(crate) port: u16,
    pub(crate) client: Http,
    authority: String,
    _files: Option<Scratch>,
}

impl Webhook {
    /// Runs `serve` with a new certificate and these further arguments.
    pub(crate) fn start(arguments: &[&str]) -> Self {
        let (files, authority) = (Scratch::new().unwrap(), Authority::new().unwrap());
        authority.issue().unwrap().write(files.path()).unwrap();
        let webhook = Self::start_with(files.path(), &authority.pem(), arguments);
        Self { _files: Some(files), ..webhook }
    }

    /// Runs `serve` on `tls.crt` and `tls.key` in `folder`.
    pub(crate) fn start_with(folder: &Path, authority: &str, arguments: &[&str]) -> Self {
        let webhook = Self::spawn_with(folder, authority, arguments);
        webhook.wait_until_ready().unwrap();
        webhook
    }

    /// [`Self::start_with`], without waiting until it is ready.
    pub(crate) fn spawn_with(folder: &Path, authority: &str, arguments: &[&str]) -> Self {
        let port = free_port().unwrap();
        let service = Service::spawn(serve(folder, port).args(arguments)).unwrap();
        let client = Http::tls(port, authority).unwrap();
        Self { service, port, client, authority: authority.into(), _files: None }
    }

    pub(crate) fn post(&self, body: &[u8]) -> Result<Reply> {
        self.client.send("POST", "/interpret?timeout=10s", "application/json", body)
    }

    /// The `response` to a `request`, after the checks that Karmada makes on every reply.
    pub(crate) fn try_ask(&self, request: &Value) -> Result<Value> {
        let reply = self.post(body(request).as_bytes())?;
        ensure!(reply.status == 200, "{} {}", reply.status, reply.body);
        let response = reply.json()?["response"].take();
        ensure!(response["uid"] == UID, "{response}");
        Ok(response)
    }

    pub(crate) fn ask(&self, request: &Value) -> Value {
        self.try_ask(request).unwrap()
    }

    /// The request's object, with the answer's patch applied.
    pub(crate) fn patched(&self, request: &Value) -> Value {
        apply(&request["object"], &self.ask(request))
    }

    #[expect(deprecated, reason = "the one provider that is linked will do")]
    pub(crate) fn client_config(&self, protocol: &str) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(self.authority.as_bytes()).unwrap()).unwrap();
        let mut config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        config.alpn_protocols = vec![protocol.into()];
        config.into()
    }

    pub(crate) fn dial(&self) -> Result<TcpStream> {
        let socket = TcpStream::connect(("127.0.0.1", self.port))?;
        socket.set_read_timeout(Some(Duration::from_mins(1)))?;
        Ok(socket)
    }

    /// A new HTTP/1.1 connection, with its handshake done.
    pub(crate) fn connect(&self) -> Result<Connection> {
        let mut socket = self.dial()?;
        let mut tls = ClientConnection::new(self.client_config("http/1.1"), "localhost".try_into()?)?;
        tls.complete_io(&mut socket)?;
        Ok(StreamOwned::new(tls, socket))
    }
}

impl Deref for Webhook {
    type Target = Service;

    fn deref(&self) -> &Service {
        &self.service
    }
}

pub(crate) fn serve(folder: &Path, port: u16) -> Command {
    let mut serve = command(BINARY);
    serve.args(["serve", &format!("--webhook-listen=127.0.0.1:{port}")]);
    serve.arg("--tls-cert-file").arg(folder.join("tls.crt"));
    serve.arg("--tls-private-key-file").arg(folder.join("tls.key"));
    serve
}

const UID: &str = "3f2c";

/// A request for the kind that `object` states.
pub(crate) fn request(operation: &str, object: &Value) -> Value {
    let api_version = object["apiVersion"].as_str().unwrap();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let kind = json!({"group": group, "version": version, "kind": object["kind"]});
    json!({"operation": operation, "kind": kind, "object": object})
}

/// A small request whose answer is `healthy: true`.
pub(crate) fn healthy_pod() -> Value {
    request("InterpretHealth", &json!({"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Succeeded"}}))
}

pub(crate) fn body(request: &Value) -> String {
    let mut request = request.clone();
    request["uid"] = UID.into();
    json!({"apiVersion": "config.karmada.io/v1alpha1", "kind": "ResourceInterpreterContext", "request": request})
        .to_string()
}

pub(crate) fn apply(object: &Value, response: &Value) -> Value {
    assert_eq!(response["successful"], true, "{response}");
    let mut object = object.clone();
    assert_eq!(response["patch"].is_string(), response["patchType"] == "JSONPatch", "{response}");
    if let Some(patch) = response["patch"].as_str() {
        let patch: json_patch::Patch =
            serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
        json_patch::patch(&mut object, &patch).unwrap();
    }
    object
}

/// Sends the headers of a request whose body has `length` bytes, and the `start` of that body.
pub(crate) fn begin(connection: &mut Connection, length: usize, start: &str) {
    let request =
        format!("POST /interpret HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n{start}");
    connection.write_all(request.as_bytes()).unwrap();
}

/// One HTTP/1.1 reply as text, headers included.
pub(crate) fn read_reply(connection: &mut Connection) -> String {
    let mut text = Vec::new();
    while !text.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        connection.read_exact(&mut byte).unwrap();
        text.extend(byte);
    }
    let mut text = String::from_utf8(text).unwrap();
    let length = text.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    connection.take(length.unwrap_or(0)).read_to_string(&mut text).unwrap();
    text
}
