//! `tail`: the stream of a running watcher, for a person.

use std::{
    io::{self, Write},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::http::{Request, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hubside_core::cli::escape;
use hyper::body::Incoming;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use crate::{api::names::list, cli::TailArgs, wake::stream::KEEP_ALIVE_INTERVAL};

const IDLE_TIMEOUT: Duration = KEEP_ALIVE_INTERVAL.saturating_mul(3);
const MAX_LINE_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
#[serde(untagged)]
enum Event {
    Change { cluster: String, reasons: Vec<String>, placements: Vec<String> },
    Lagged { message: String },
}

/// Fails if the first connection does. After that it reconnects, and says that there is a gap.
pub(crate) async fn run(args: &TailArgs) -> Result<()> {
    let mut body = connect(args).await?;
    loop {
        eprintln!("following {}", args.server);
        let why = match follow(body).await {
            // Standard output was closed, as by `head`.
            Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => {
                return Ok(());
            }
            ended => ended?,
        };
        eprintln!("{why:#}; changes are missed until it is back");
        let mut pause = Duration::from_secs(1);
        body = loop {
            sleep(pause).await;
            match connect(args).await {
                Ok(body) => break body,
                Err(error) => eprintln!("{error:#}"),
            }
            pause = (pause * 2).min(KEEP_ALIVE_INTERVAL);
        };
    }
}

async fn connect(args: &TailArgs) -> Result<Incoming> {
    let mut request = Request::get(&args.server);
    if let Some(path) = &args.token_file {
        let token =
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let token = token.trim_start_matches('\u{feff}').trim();
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "{} must hold one token",
            path.display()
        );
        request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
    }
    let exchange = async {
        let client = Client::builder(TokioExecutor::new()).build_http();
        let (head, body) = client.request(request.body(String::new())?).await?.into_parts();
        if head.status != StatusCode::OK {
            let text = Limited::new(body, 4096).collect().await.unwrap_or_default().to_bytes();
            bail!("{} {}", head.status, escape(String::from_utf8_lossy(&text).trim()));
        }
        let kind = head.headers.get(header::CONTENT_TYPE);
        ensure!(
            kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")),
            "it is not an event stream"
        );
        Ok(body)
    };
    let body = timeout(IDLE_TIMEOUT, exchange)
        .await
        .unwrap_or_else(|_| Err(anyhow!("no answer in {IDLE_TIMEOUT:?}")));
    body.with_context(|| format!("cannot follow {}", args.server))
}

/// Prints events, and returns why the stream ended. An error is one that reconnecting would not cure.
async fn follow(mut body: Incoming) -> Result<anyhow::Error> {
    let mut line = Vec::new();
    loop {
        let data = match timeout(IDLE_TIMEOUT, body.frame()).await {
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(Some(Err(error))) => return Ok(anyhow!(error).context("the stream broke")),
            Ok(None) => return Ok(anyhow!("the stream ended")),
            Err(_) => return Ok(anyhow!("the stream was silent for {IDLE_TIMEOUT:?}")),
        };
        for piece in data.split_inclusive(|&byte| byte == b'\n') {
            line.extend_from_slice(piece);
            ensure!(line.len() <= MAX_LINE_BYTES, "an event is longer than {} MiB", MAX_LINE_BYTES >> 20);
            if !line.ends_with(b"\n") {
                continue;
            }
            if let Some(json) = line.strip_prefix(b"data:") {
                let event = serde_json::from_slice(json).context("an event is not a change")?;
                writeln!(io::stdout(), "{:.0}  {}", Timestamp::now(), escape(&describe(event)))?;
            }
            line.clear();
        }
    }
}

fn describe(event: Event) -> String {
    match event {
        Event::Lagged { message } => message,
        Event::Change { cluster, reasons, placements } => {
            let woken = if placements.is_empty() { "nothing".to_owned() } else { list(&placements) };
            format!("{cluster}  {}  wakes {woken}", reasons.join(","))
        }
    }
}
