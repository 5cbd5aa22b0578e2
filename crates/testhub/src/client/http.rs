//! A blocking HTTP client for one server.

use std::io::{BufRead, BufReader};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::{HeaderMap, Request, Response};
use serde_json::Value;
use ureq::{Agent, Body};

use crate::tls;

const TIMEOUT: Duration = Duration::from_mins(2);

/// Calls one base URL, over connections that its clones share. Any status is a [`Reply`], not an error.
#[derive(Clone)]
pub struct Http {
    agent: Agent,
    url: String,
    token: Option<String>,
}

/// A whole response.
#[derive(Debug)]
pub struct Reply {
    /// The status code.
    pub status: u16,
    /// The headers.
    pub headers: HeaderMap,
    /// The body.
    pub body: String,
}

/// The lines of a streaming response, as they arrive.
pub type Lines = mpsc::Receiver<String>;

impl Http {
    /// For plain HTTP on a loopback port.
    pub fn plain(port: u16) -> Result<Self> {
        Self::new(format!("http://127.0.0.1:{port}"), None)
    }

    /// For HTTPS on a loopback port, trusting only `authority`, which is PEM.
    pub fn tls(port: u16, authority: &str) -> Result<Self> {
        Self::new(format!("https://127.0.0.1:{port}"), Some(authority))
    }

    fn new(url: String, authority: Option<&str>) -> Result<Self> {
        let config = Agent::config_builder()
            .tls_config(tls::client_config(authority)?)
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections(32)
            .max_idle_connections_per_host(32)
            .max_idle_age(Duration::from_secs(3))
            .timeout_connect(Some(TIMEOUT))
            .timeout_recv_response(Some(TIMEOUT));
        Ok(Self { agent: config.build().new_agent(), url, token: None })
    }

    /// The same client, sending this bearer token.
    #[must_use]
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.to_owned()), ..self.clone() }
    }

    /// The base URL, without a slash at the end.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Sends a GET.
    pub fn get(&self, path: &str) -> Result<Reply> {
        self.send("GET", path, "application/json", b"")
    }

    /// Sends a POST of JSON.
    pub fn post(&self, path: &str, body: &Value) -> Result<Reply> {
        self.send("POST", path, "application/json", body.to_string().as_bytes())
    }

    /// Sends any request.
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: &[u8]) -> Result<Reply> {
        let (head, mut body) = self.open(method, path, content_type, body)?.into_parts();
        let body = body.with_config().read_to_string().with_context(|| format!("{method} {path}"))?;
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
    }

    /// Opens an event stream or a watch. The channel closes when the stream ends.
    pub fn lines(&self, path: &str) -> Result<Lines> {
        self.stream("GET", path, b"")
    }

    pub(crate) fn post_for_lines(&self, path: &str, body: &Value) -> Result<Lines> {
        self.stream("POST", path, body.to_string().as_bytes())
    }

    fn stream(&self, method: &str, path: &str, body: &[u8]) -> Result<Lines> {
        let response = self.open(method, path, "application/json", body)?;
        ensure!(response.status().is_success(), "{method} {path}: {}", response.status());
        let lines = BufReader::new(response.into_body().into_reader()).lines();
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Ok(receiver)
    }

    fn open(&self, method: &str, path: &str, content_type: &str, body: &[u8]) -> Result<Response<Body>> {
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let response = if body.is_empty() && matches!(method, "GET" | "HEAD" | "DELETE") {
            self.agent.run(request.body(())?)
        } else {
            self.agent.run(request.header("content-type", content_type).body(body)?)
        };
        response.with_context(|| format!("{method} {}{path}", self.url))
    }
}

impl Reply {
    /// The body as JSON.
    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.body)
            .with_context(|| format!("not JSON: {} {:.400}", self.status, self.body))
    }

    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}
