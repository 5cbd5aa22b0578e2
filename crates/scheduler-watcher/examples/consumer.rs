//! A consumer of the queue: claims a placement, works on it and reports back.
//!
//! Where this one sleeps, a scheduler would run a cycle. It rides out a change of leader by
//! trying again, since a new leader queues every placement that may need a cycle.

use std::{fs, net::IpAddr, path::PathBuf, sync::Arc, thread::sleep, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use hubside_core::cli::duration;
use serde_json::{Value, json};
use ureq::{
    http::Uri,
    tls::{Certificate, RootCerts, TlsConfig},
};

const WAIT: Duration = Duration::from_secs(20);

#[derive(Parser)]
struct Args {
    /// The watcher's Service, or repeated, each of its replicas
    #[arg(long, value_name = "URL", required = true)]
    server: Vec<String>,
    /// A file with a bearer token, reread for each request
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A file with the CA of an https server, as PEM
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// How long the work on one placement takes
    #[arg(long, default_value = "100ms", value_parser = duration)]
    work: Duration,
    /// How long others must wait for a placement if this process dies with it
    #[arg(long, default_value = "30s", value_parser = duration)]
    ttl: Duration,
}

struct Consumer {
    args: Args,
    agent: ureq::Agent,
}

fn main() -> Result<()> {
    let args = Args::parse();
    for server in args.server.iter().filter(|_| args.token_file.is_some()) {
        ensure!(is_private(&server.parse()?), "the token would go to {server} in the clear; use https");
    }
    let config = ureq::Agent::config_builder().http_status_as_error(false).timeout_global(Some(WAIT * 2));
    let agent = config.proxy(None).max_redirects(0).tls_config(tls(&args)?).build().into();
    let consumer = Consumer { args, agent };
    for server in consumer.args.server.iter().cycle() {
        let Err(error) = consumer.consume(server.trim_end_matches('/'));
        eprintln!("{server}: {error:#}");
        sleep(Duration::from_secs(1));
    }
    Ok(())
}

fn is_private(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    server.scheme_str() == Some("https")
        || host == "localhost"
        || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the workspace's one provider")]
fn tls(args: &Args) -> Result<TlsConfig> {
    let config = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let Some(path) = &args.ca_file else { return Ok(config.build()) };
    let unreadable = || format!("cannot read a certificate from {}", path.display());
    let pem = fs::read_to_string(path).with_context(unreadable)?;
    let ca =
        Certificate::from_pem(pem.trim_start_matches('\u{feff}').as_bytes()).ok().with_context(unreadable)?;
    Ok(config.root_certs(RootCerts::new_with_certs(&[ca])).build())
}

impl Consumer {
    fn consume(&self, server: &str) -> Result<std::convert::Infallible> {
        let request = json!({"max": 1, "ttl": self.args.ttl.as_secs_f64(), "wait": WAIT.as_secs()});
        loop {
            let reply = self.post(&format!("{server}/v1/claims"), &request)?.unwrap_or_default();
            for claim in reply["claims"].as_array().context("the reply has no claims")? {
                let placement = claim["placement"].as_str().context("a claim has no placement")?;
                let url =
                    format!("{server}/v1/claims/{}", claim["id"].as_str().context("a claim has no id")?);
                let (version, triggers) = (&claim["resourceVersion"], &claim["triggers"]);
                println!("claimed {placement} at {version} for {triggers} {}", claim["clusters"]);
                let finished = self.work(&url)? && self.post(&format!("{url}/done"), &json!({}))?.is_some();
                println!("{} {placement}", if finished { "done" } else { "lost" });
            }
        }
    }

    /// Returns whether the claim held to the end. A scheduler would first let its cache of clusters
    /// reach the claim's `resourceVersion`, and would answer `retry` if its cycle failed.
    fn work(&self, claim_url: &str) -> Result<bool> {
        let (mut left, step) = (self.args.work, self.args.ttl / 3);
        while left > step {
            sleep(step);
            left = left.saturating_sub(step);
            let request = json!({"ttl": self.args.ttl.as_secs_f64()});
            if self.post(&format!("{claim_url}/extend"), &request)?.is_none() {
                return Ok(false);
            }
        }
        sleep(left);
        Ok(true)
    }

    /// `None` if the claim is no longer ours. A standby's 503 is an error like any other.
    fn post(&self, url: &str, body: &Value) -> Result<Option<Value>> {
        let mut request = self.agent.post(url);
        if let Some(path) = &self.args.token_file {
            let token =
                fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            request = request.header("Authorization", format!("Bearer {}", token.trim()));
        }
        let mut response = request.send_json(body)?;
        let text = response.body_mut().read_to_string()?;
        match response.status().as_u16() {
            200 => Ok(Some(serde_json::from_str(&text)?)),
            204 => Ok(Some(Value::Null)),
            410 => Ok(None),
            status => bail!("{status} {}", text.trim()),
        }
    }
}
