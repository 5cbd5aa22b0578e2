//! kube's client with our credentials, which are kept fresh away from the path of a request.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use futures::FutureExt;
use http::{HeaderValue, Request, Response, header::AUTHORIZATION};
use kube::{
    Config,
    client::{AuthError, Body, ConfigExt},
    config::AuthInfo,
};
use parking_lot::Mutex;
use tokio::{
    task::spawn_blocking,
    time::{Instant, sleep, timeout},
};
use tower::{BoxError, Layer, ServiceExt, service_fn};

use super::kubeconfig::Identity;

/// A hub that refuses every request must not make us run a plugin for each.
const MIN_RELOAD_INTERVAL: Duration = Duration::from_secs(1);
/// kube renews a token when it is asked for it in the last minute of its life.
const ASK_FOR_TOKEN_EVERY: Duration = Duration::from_secs(5);
const REREAD_FILES_EVERY: Duration = Duration::from_mins(1);
const PLUGIN_TIMEOUT: Duration = Duration::from_mins(1);

pub(super) struct Connection {
    /// The host and port, for metrics and errors.
    pub(super) host: String,
    pub(super) namespace: String,
    identity: Identity,
    session: Mutex<Arc<Session>>,
    /// When the last reload ended. It is held during one.
    last_reload: tokio::sync::Mutex<Instant>,
}

/// A client with one set of credentials.
struct Session {
    kube: kube::Client,
    authorization: Mutex<Option<HeaderValue>>,
    began: Instant,
}

impl Connection {
    pub(super) async fn open(mut identity: Identity) -> Result<Arc<Self>> {
        let config = identity.config().await?;
        let this = Arc::new(Self {
            host: host(&config),
            namespace: config.default_namespace.clone(),
            identity,
            session: Mutex::new(Session::start(config).await?),
            last_reload: Instant::now().into(),
        });
        if this.identity.has_files {
            let in_use = Arc::downgrade(&this);
            tokio::spawn(async move {
                while let ((), Some(this)) = (sleep(REREAD_FILES_EVERY).await, in_use.upgrade()) {
                    this.reload(Instant::now()).await;
                }
            });
        }
        Ok(this)
    }

    pub(super) async fn send(&self, mut request: Request<Body>) -> kube::Result<Response<Body>> {
        let session = Arc::clone(&self.session.lock());
        let authorization = session.authorization.lock().clone();
        request.headers_mut().extend(authorization.map(|value| (AUTHORIZATION, value)));
        session.kube.send(request).await
    }

    /// Reads the kubeconfig again, and says whether the credentials are newer than `refused`.
    pub(super) async fn reload(self: &Arc<Self>, refused: Instant) -> bool {
        let this = Arc::clone(self);
        // In a task, so that a request which gives up does not lose a slow plugin's answer.
        let reload = tokio::spawn(async move {
            let mut last_reload = this.last_reload.lock().await;
            if *last_reload < refused && last_reload.elapsed() >= MIN_RELOAD_INTERVAL {
                match this.next_session().await {
                    Ok(session) => *this.session.lock() = session,
                    Err(error) => warn_of(&error),
                }
                *last_reload = Instant::now();
            }
        });
        reload.await.is_ok() && self.session.lock().began > refused
    }

    async fn next_session(&self) -> Result<Arc<Session>> {
        let config = self.identity.clone().config().await?;
        ensure!(host(&config) == self.host, "the kubeconfig now names another server: restart to use it");
        Session::start(config).await
    }
}

impl Session {
    /// Inside kube's client, every request would wait while a plugin runs, and a slow one would cost the Lease.
    /// So a task asks kube for the token, and requests use the last one.
    async fn start(mut config: Config) -> Result<Arc<Self>> {
        let plugin = config.auth_info.exec.clone();
        let describe = move |error| describe(error, plugin.as_ref());
        let (kube, tokens) = timeout(PLUGIN_TIMEOUT, {
            let describe = describe.clone();
            spawn_blocking(move || {
                let tokens = config.auth_layer().map_err(&describe)?;
                let user = &mut config.auth_info;
                if tokens.is_some() {
                    let AuthInfo { exec, auth_provider, token, token_file, username, .. } = user;
                    (*exec, *auth_provider, *token, *token_file, *username) = (None, None, None, None, None);
                } else if user.exec.is_some() {
                    let tls = config.rustls_client_config().map_err(&describe)?;
                    ensure!(
                        tls.client_auth_cert_resolver.has_certs(),
                        "the credential plugin gave neither a token nor a certificate"
                    );
                }
                Ok((kube::Client::try_from(config).map_err(describe)?, tokens))
            })
        })
        .await
        .context("the credential plugin hangs")???;

        let session = Arc::new(Self { kube, authorization: Mutex::default(), began: Instant::now() });
        let Some(tokens) = tokens else { return Ok(session) };
        let ask = move || {
            let header = service_fn(|mut request: Request<Body>| {
                std::future::ready(Ok::<_, BoxError>(Response::new(
                    request.headers_mut().remove(AUTHORIZATION),
                )))
            });
            let asked = FutureExt::boxed(tokens.layer(header).oneshot(Request::new(Body::empty())));
            let describe = describe.clone();
            async move {
                let answer = timeout(PLUGIN_TIMEOUT, asked).await.context("the credential plugin hangs")?;
                answer.map(Response::into_body).map_err(|error| match error.downcast() {
                    Ok(error) => describe(kube::Error::Auth(*error)),
                    Err(other) => anyhow::Error::from_boxed(other),
                })
            }
        };
        *session.authorization.lock() = ask().await?;
        let in_use = Arc::downgrade(&session);
        tokio::spawn(async move {
            while let ((), Some(session)) = (sleep(ASK_FOR_TOKEN_EVERY).await, in_use.upgrade()) {
                match ask().await {
                    Ok(authorization) => *session.authorization.lock() = authorization,
                    Err(error) => warn_of(&error),
                }
            }
        });
        Ok(session)
    }
}

fn host(config: &Config) -> String {
    let port = config.cluster_url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}{port}", config.cluster_url.host().unwrap_or_default())
}

fn warn_of(error: &anyhow::Error) {
    tracing::warn!(error = format!("{error:#}"), "cannot renew the credentials");
}

/// kube's error in words that name the cause, and quote no key, token or password.
fn describe(error: kube::Error, plugin: Option<&kube::config::ExecConfig>) -> anyhow::Error {
    use kube::client::RustlsTlsError::{InvalidIdentityPem, InvalidPrivateKey};

    let program = plugin.and_then(|plugin| plugin.command.as_deref()).unwrap_or_default();
    match error {
        kube::Error::RustlsTls(InvalidPrivateKey(cause))
            if format!("{cause:?}").contains("UnsupportedCertVersion") =>
        {
            anyhow!(
                "the client certificate is X.509 version 1: issue it again with an extension, as version 3"
            )
        }
        kube::Error::RustlsTls(InvalidPrivateKey(cause)) => {
            anyhow!("the client key must be RSA, P-256, P-384 or Ed25519, and match its certificate: {cause}")
        }
        kube::Error::RustlsTls(InvalidIdentityPem(_)) => {
            anyhow!("the client certificate or its key is not valid PEM")
        }
        kube::Error::ProxyProtocolUnsupported { .. } => {
            anyhow!("the proxy's address must start with http://, https:// or socks5://")
        }
        kube::Error::Auth(AuthError::AuthExecStart(cause)) => {
            let hint = plugin.and_then(|plugin| plugin.install_hint.as_deref());
            let hint = hint.map(|hint| format!(". {}", hint.trim())).unwrap_or_default();
            anyhow!("cannot run the credential plugin {program}: {cause}{hint}")
        }
        // Its standard output may hold a token. Its standard error is for the user, as with kubectl.
        kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => {
            let said = String::from_utf8_lossy(&out.stderr);
            let said = said.trim().lines().last().map(|line| format!(": {line}")).unwrap_or_default();
            anyhow!("the credential plugin {cmd} failed ({}){said}", out.status)
        }
        kube::Error::Auth(AuthError::AuthExecParse(_) | AuthError::ExecPluginFailed) => {
            anyhow!("the credential plugin {program} printed no ExecCredential")
        }
        // Its message already has those of its causes.
        other => anyhow!("{other}"),
    }
}
