//! The kube client in use. It is replaced when its credentials expire or the hub refuses them.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use http::{HeaderValue, Uri, header};
use kube::{Config, client::AuthError};
use parking_lot::Mutex;
use tokio::{
    task::spawn_blocking,
    time::{Instant, timeout},
};

use super::{credentials, kubeconfig, stack};

/// A hub that refuses every request must not make us run a plugin for each.
const MIN_RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
const RENEWAL_TIMEOUT: Duration = Duration::from_mins(1);

/// Where the hub's address and our credentials come from.
#[derive(Clone)]
pub(super) enum Identity {
    ServiceAccount,
    Kubeconfig { paths: Vec<PathBuf>, context: Option<String> },
}

/// A client with one set of credentials.
pub(super) struct Session {
    pub(super) kube: kube::Client,
    server: Uri,
    expires: Option<Instant>,
}

pub(super) struct Connection {
    identity: Identity,
    user_agent: HeaderValue,
    /// The host and port, for metrics and errors.
    pub(super) host: String,
    pub(super) namespace: String,
    session: Mutex<Arc<Session>>,
    /// Held during a renewal.
    last_renewal: tokio::sync::Mutex<Instant>,
}

impl Connection {
    pub(super) fn open(mut identity: Identity, user_agent: HeaderValue) -> Result<Self> {
        let session = identity.start_session(&user_agent)?;
        let port = session.server.port().map(|port| format!(":{port}")).unwrap_or_default();
        Ok(Self {
            identity,
            user_agent,
            host: format!("{}{port}", session.server.host().unwrap_or_default()),
            namespace: session.kube.default_namespace().to_owned(),
            session: Mutex::new(Arc::new(session)),
            last_renewal: Instant::now().into(),
        })
    }

    /// The session to send a request with, renewed first if it has expired.
    pub(super) async fn session(self: &Arc<Self>) -> Arc<Session> {
        let session = self.current();
        let expired = session.expires.is_some_and(|expires| expires <= Instant::now());
        if expired && self.renew(&session).await { self.current() } else { session }
    }

    /// Loads the credentials again, and says whether there is now a later session than `stale`.
    pub(super) async fn renew(self: &Arc<Self>, stale: &Arc<Session>) -> bool {
        let (connection, replaced) = (Arc::clone(self), Arc::clone(stale));
        // In a task, so that a request which gives up does not lose a slow plugin's answer.
        tokio::spawn(async move { connection.replace(&replaced).await }).await.ok();
        !Arc::ptr_eq(stale, &self.current())
    }

    fn current(&self) -> Arc<Session> {
        Arc::clone(&self.session.lock())
    }

    async fn replace(&self, stale: &Arc<Session>) {
        let mut last_renewal = self.last_renewal.lock().await;
        if !Arc::ptr_eq(stale, &self.current()) || last_renewal.elapsed() < MIN_RENEWAL_INTERVAL {
            return;
        }
        let (mut identity, user_agent) = (self.identity.clone(), self.user_agent.clone());
        let renewed = async {
            let loading = spawn_blocking(move || identity.start_session(&user_agent));
            let session =
                timeout(RENEWAL_TIMEOUT, loading).await.context("the credential plugin hangs")???;
            ensure!(
                session.server == stale.server,
                "the kubeconfig now names another server: restart to use it"
            );
            Ok(session)
        };
        match renewed.await {
            Ok(session) => *self.session.lock() = Arc::new(session),
            Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot renew the credentials"),
        }
        *last_renewal = Instant::now();
    }
}

impl Identity {
    /// Blocks while a plugin runs. The context that it picks is kept for the next time, even if the
    /// kubeconfig's current one changes.
    fn start_session(&mut self, user_agent: &HeaderValue) -> Result<Session> {
        let (mut config, lifetime) = match self {
            // kube itself rereads the pod's token and CA.
            Self::ServiceAccount => (Config::incluster().context("loading the pod's service account")?, None),
            Self::Kubeconfig { paths, context } => {
                let selected = kubeconfig::select(paths, context.as_deref())?;
                let mut config = selected.config()?;
                let (user, lifetime) = credentials::resolve(selected.user, &selected.cluster)?;
                (config.auth_info, *context) = (user, Some(selected.context));
                (config, lifetime)
            }
        };
        config.headers.push((header::USER_AGENT, user_agent.clone()));
        let (server, expires) =
            (config.cluster_url.clone(), lifetime.map(|lifetime| Instant::now() + lifetime));
        let kube =
            stack::client(&config).map_err(describe).context("setting up the connection to the hub")?;
        Ok(Session { kube, server, expires })
    }
}

/// kube's error in words that name the cause, and quote no key or token.
fn describe(error: kube::Error) -> anyhow::Error {
    use kube::client::RustlsTlsError::{InvalidIdentityPem, InvalidPrivateKey};

    match error {
        kube::Error::RustlsTls(InvalidPrivateKey(cause))
            if format!("{cause:?}").contains("UnsupportedCertVersion") =>
        {
            anyhow!(
                "the client certificate is X.509 version 1: issue it again with an extension, as version 3"
            )
        }
        kube::Error::RustlsTls(InvalidIdentityPem(_)) => {
            anyhow!("the client certificate or its key is not valid PEM")
        }
        kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => anyhow!("{cmd} failed ({})", out.status),
        // Its message already has those of its causes.
        other => anyhow!("{other}"),
    }
}
