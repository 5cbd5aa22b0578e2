//! Accepts connections, and answers each call by way of the hub or of a fault.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Result, bail};
use bytes::Bytes;
use http::{Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::call::{Call, Verb};
use super::faults::{Fault, State};
use super::reply::{Body, refusal};
use super::watch;
use crate::hub::Setup;
use crate::tls::provider;

/// Each connection to the proxy has its own to the hub, once it needs one.
type Upstream = Mutex<Option<SendRequest<Full<Bytes>>>>;

struct Server {
    state: Arc<State>,
    acceptor: TlsAcceptor,
    connector: TlsConnector,
    hub_port: u16,
}

/// Gives the port.
pub(super) async fn start(hub: &Setup, state: Arc<State>) -> Result<u16> {
    let certificate = CertificateDer::from_pem_slice(hub.identity.certificate.as_bytes())?;
    let key = PrivateKeyDer::from_pem_slice(hub.identity.key.as_bytes())?;
    let serving = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let serving = serving.with_no_client_auth().with_single_cert(vec![certificate], key)?;
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(hub.authority.as_bytes())?)?;
    let calling = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let calling = calling.with_root_certificates(roots).with_no_client_auth();

    let (acceptor, connector) = (Arc::new(serving).into(), Arc::new(calling).into());
    let server = Arc::new(Server { state, acceptor, connector, hub_port: hub.port });
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(Arc::clone(&server).serve(stream));
        }
    });
    Ok(port)
}

impl Server {
    async fn serve(self: Arc<Self>, stream: TcpStream) -> Result<()> {
        stream.set_nodelay(true)?;
        let stream = TokioIo::new(self.acceptor.accept(stream).await?);
        let upstream = Upstream::default();
        let service = service_fn(|request| self.answer(request, &upstream));
        Ok(http1::Builder::new().serve_connection(stream, service).await?)
    }

    async fn answer(&self, request: Request<Incoming>, upstream: &Upstream) -> Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let authorization = head.headers.get(header::AUTHORIZATION).cloned();
        let call = Call { authorization, ..Call::new(&head.method, &head.uri, &body) };
        let is_watch = call.verb == Verb::Watch;
        let entry = self.state.record(call);
        // Events must stay readable, to be cut at the right place.
        head.headers.remove(header::ACCEPT_ENCODING);

        if !is_watch {
            self.state.delay(&entry, Fault::request_delay).await;
        }
        let stale = self.state.take_fault(&entry, |fault| !is_watch && matches!(fault, Fault::StaleList(_)));
        if let Some((_, Fault::StaleList(revision))) = stale {
            let exact = format!("resourceVersion={revision}&resourceVersionMatch=Exact");
            head.uri = head.uri.to_string().replace("resourceVersion=0", &exact).parse()?;
        }
        let on_arrival = |fault| {
            matches!(
                fault,
                Fault::Disconnect | Fault::Hang | Fault::Status(_) | Fault::Throttle(_) | Fault::LoseReply
            )
        };
        let hit = self.state.take_fault(&entry, on_arrival);
        if let Some((id, Fault::Hang)) = hit {
            self.state.until_removed(id).await;
        }
        let fault = hit.map(|(_, fault)| fault);
        let response = match fault {
            Some(Fault::Disconnect) => bail!("disconnected"),
            Some(Fault::Status(code)) => refusal(code, None)?,
            Some(Fault::Throttle(seconds)) => refusal(429, Some(seconds))?,
            _ => self.forward(Request::from_parts(head, Full::new(body)), upstream).await?,
        };
        entry.lock().status = Some(response.status().as_u16());
        if !is_watch {
            self.state.delay(&entry, Fault::reply_delay).await;
        }
        if fault == Some(Fault::LoseReply) {
            bail!("the reply is lost");
        }
        if is_watch && response.status().is_success() {
            return Ok(response.map(|events| watch::relay(events, entry, Arc::clone(&self.state))));
        }
        Ok(response)
    }

    async fn forward(&self, request: Request<Full<Bytes>>, upstream: &Upstream) -> Result<Response<Body>> {
        let mut upstream = upstream.lock().await;
        let is_usable = match upstream.as_mut() {
            Some(sender) => sender.ready().await.is_ok(),
            None => false,
        };
        let sender = match upstream.take() {
            Some(sender) if is_usable => sender,
            _ => self.connect().await?,
        };
        let response = upstream.insert(sender).send_request(request).await?;
        Ok(response.map(|body| body.map_err(Into::into).boxed()))
    }

    async fn connect(&self) -> Result<SendRequest<Full<Bytes>>> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.hub_port)).await?;
        stream.set_nodelay(true)?;
        let stream = self.connector.connect(Ipv4Addr::LOCALHOST.into(), stream).await?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(sender)
    }
}
