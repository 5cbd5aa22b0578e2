//! `tail`: the stream of a running watcher, for a person.

mod connect;

use std::{
    io::{self, Write},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use http_body_util::BodyExt;
use hubside_core::cli::{self, escape};
use hyper::body::Incoming;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use self::connect::connect;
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
        cli::note(&format!("following {}", args.server));
        let why = match follow(body).await {
            // Standard output was closed, as by `head`.
            Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => {
                return Ok(());
            }
            ended => ended?,
        };
        cli::note(&format!("{why:#}; changes are missed until it is back"));
        let mut pause = Duration::from_secs(1);
        body = loop {
            sleep(pause).await;
            match connect(args).await {
                Ok(body) => break body,
                Err(error) => cli::note(&format!("{error:#}")),
            }
            pause = (pause * 2).min(KEEP_ALIVE_INTERVAL);
        };
    }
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
