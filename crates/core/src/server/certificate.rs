//! The serving certificate, reread from its files while connections use it.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::jiff::{Timestamp, civil::DateTime, tz::Offset};
use parking_lot::{Mutex, RwLock};
use prometheus::{IntCounter, IntGauge};
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use yasna::{Tag, tags::TAG_UTCTIME};

use crate::metrics::counter;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// The one certificate that a process serves with.
#[derive(Debug)]
pub struct Certificate {
    files: Files,
    current: RwLock<Arc<CertifiedKey>>,
    /// The error of the last reload, kept so that a lasting one is logged once.
    last_failure: Mutex<Option<String>>,
    reads: IntCounter,
    errors: IntCounter,
    expiry: IntGauge,
    gate: OnceLock<Gate>,
}

struct Gate(Box<dyn Fn() -> bool + Send + Sync>);

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gate")
    }
}

#[derive(Debug)]
struct Files {
    chain: PathBuf,
    key: PathBuf,
}

impl Certificate {
    /// Reads the files now, and again after each `interval`. `expiry` is set to when the certificate ends.
    pub fn watch(chain: &Path, key: &Path, interval: Duration, expiry: IntGauge) -> Result<Arc<Self>> {
        let files = Files { chain: chain.into(), key: key.into() };
        let (pair, ends) = files.read()?;
        let certificate = Arc::new(Self {
            files,
            current: RwLock::new(Arc::new(pair)),
            last_failure: Mutex::default(),
            reads: counter("certwatcher_read_certificate_total", "Reads of the certificate and its key."),
            errors: counter("certwatcher_read_certificate_errors_total", "Reads that gave no usable pair."),
            expiry,
            gate: OnceLock::new(),
        });
        certificate.reads.inc();
        certificate.report_expiry(ends);
        let watched = Arc::clone(&certificate);
        // On a thread of its own, so that a hung volume holds up nothing else.
        let rereading = thread::Builder::new().name("certificate".into()).spawn(move || {
            loop {
                thread::sleep(interval);
                watched.reread();
            }
        });
        rereading.context("starting to reread the certificate")?;
        Ok(certificate)
    }

    /// Asks `may_switch` after each good read, and keeps the pair in use while it says no. Only the first call counts.
    pub fn switch_only_if(&self, may_switch: impl Fn() -> bool + Send + Sync + 'static) {
        self.gate.get_or_init(|| Gate(Box::new(may_switch)));
    }

    /// New connections get what the files hold now. If that is unusable, the last good pair stays.
    fn reread(&self) {
        self.reads.inc();
        // A Secret can be swapped between the reads of its two files.
        let read = self.files.read().or_else(|_| self.files.read());
        let last_failure = self.last_failure.lock().take();
        match read {
            Ok(_) if self.gate.get().is_some_and(|Gate(may_switch)| !may_switch()) => {}
            Ok((pair, expiry)) if last_failure.is_some() || pair.cert != self.current.read().cert => {
                *self.current.write() = Arc::new(pair);
                self.report_expiry(expiry);
            }
            Ok(_) => {}
            Err(error) => {
                self.errors.inc();
                let error = format!("{error:#}");
                if last_failure.as_ref() != Some(&error) {
                    tracing::error!(error, "cannot reload the certificate, so the last good one stays");
                }
                *self.last_failure.lock() = Some(error);
            }
        }
    }

    fn report_expiry(&self, expiry: Timestamp) {
        self.expiry.set(expiry.as_second());
        if expiry < Timestamp::now() {
            tracing::warn!(%expiry, "loaded a certificate that has expired");
        } else {
            tracing::info!(%expiry, "loaded the certificate");
        }
    }

    /// TLS with this certificate, for `protocols` such as `h2`, of which the first is preferred.
    pub fn server_config(self: Arc<Self>, protocols: &[&str]) -> Result<Arc<ServerConfig>> {
        let mut config = ServerConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(self);
        config.alpn_protocols = protocols.iter().map(|&name| name.into()).collect();
        Ok(Arc::new(config))
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(Arc::clone(&self.current.read()))
    }
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that kube links")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

impl Files {
    fn read(&self) -> Result<(CertifiedKey, Timestamp)> {
        let (chain_name, key_name) = (self.chain.display(), self.key.display());
        let chain = fs::read(&self.chain).map_err(Into::into).and_then(|pem| parse_chain(&pem));
        let chain = chain.with_context(|| format!("reading {chain_name}"))?;
        let expiry = expiry(&chain[0]).with_context(|| format!("reading {chain_name}"))?;

        let pem = fs::read(&self.key).with_context(|| format!("reading {key_name}"))?;
        let key = PrivateKeyDer::from_pem_slice(without_bom(&pem))
            .map_err(|_| anyhow!("{key_name} holds no unencrypted private key in PEM form"))?;
        match CertifiedKey::from_der(chain, key, &provider()) {
            Ok(pair) => Ok((pair, expiry)),
            Err(rustls::Error::InconsistentKeys(_)) => {
                Err(anyhow!("the key in {key_name} is not that of the first certificate in {chain_name}"))
            }
            Err(error @ rustls::Error::InvalidCertificate(_)) => {
                Err(anyhow!("reading {chain_name}: {error}"))
            }
            Err(_) => {
                Err(anyhow!("the key in {key_name} is not RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519"))
            }
        }
    }
}

/// The certificates in a PEM file: at least one. Keys and other text in it are skipped.
pub fn parse_chain(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    // The parser's error quotes the bad line, which is a whole key if the file has lost its line breaks.
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(without_bom(pem)).collect();
    let chain =
        chain.map_err(|_| anyhow!("broken PEM: a BEGIN line, an END line or the base64 between them"))?;
    ensure!(!chain.is_empty(), "it holds no certificate in PEM form");
    Ok(chain)
}

fn without_bom(pem: &[u8]) -> &[u8] {
    pem.strip_prefix(BOM).unwrap_or(pem)
}

/// `notAfter`, as RFC 5280 lays it out in section 4.1.
#[expect(clippy::redundant_closure_for_method_calls, reason = "the methods' lifetimes are too narrow")]
fn expiry(certificate: &[u8]) -> Result<Timestamp> {
    let elements = |der: &[u8]| {
        yasna::parse_der(der, |list| list.collect_sequence_of(|element| element.read_der())).ok()
    };
    let tagged = |der: &[u8]| yasna::parse_der(der, |value| value.read_tagged_der()).ok();
    let not_after = || {
        let signed = elements(elements(certificate)?.first()?)?;
        // The version is optional. Then come the serial number, the algorithm and the issuer.
        let has_version = tagged(signed.first()?)?.tag() == Tag::context(0);
        let validity = elements(signed.get(3 + usize::from(has_version))?)?;
        let time = tagged(validity.get(1)?)?;
        let century = match time.value().first() {
            _ if time.tag() != TAG_UTCTIME => "",
            Some(b'5'..=b'9') => "19",
            _ => "20",
        };
        DateTime::strptime("%Y%m%d%H%M%SZ", [century.as_bytes(), time.value()].concat()).ok()
    };
    let not_after = not_after().context("its first certificate is not X.509")?;
    // The last second of 9999, which means "never", is beyond a `Timestamp`.
    Ok(Offset::UTC.to_timestamp(not_after).unwrap_or(Timestamp::MAX))
}
