//! Throwaway certificates.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::crypto::CryptoProvider;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// A self-signed certificate authority.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A server's certificate and its key (P-256, PKCS#8), as PEM.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The certificate.
    pub certificate: String,
    /// The private key.
    pub key: String,
}

impl Authority {
    /// Makes a new one.
    pub fn new() -> Result<Self> {
        let mut params = CertificateParams::default();
        params
            .distinguished_name
            .push(DnType::CommonName, format!("hubside-test-ca-{:x}", fastrand::u32(..)));
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(Self(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?))
    }

    /// Its certificate, for a client to trust.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// An identity for `localhost` and `127.0.0.1`.
    pub fn issue(&self) -> Result<Identity> {
        self.issue_with(|_| ())
    }

    /// An identity for one DNS name.
    pub fn issue_for(&self, name: &str) -> Result<Identity> {
        let names = CertificateParams::new([name.to_owned()])?.subject_alt_names;
        self.issue_with(|params| params.subject_alt_names = names)
    }

    /// [`Self::issue`], after `adjust` has changed, say, the names or the expiry.
    pub fn issue_with(&self, adjust: impl FnOnce(&mut CertificateParams)) -> Result<Identity> {
        let mut params = CertificateParams::new(["localhost", "127.0.0.1"].map(String::from))?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        adjust(&mut params);
        let key = KeyPair::generate()?;
        Ok(Identity { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }
}

impl Identity {
    /// Writes `tls.crt` and `tls.key` in `folder`, and gives their paths.
    pub fn write(&self, folder: &Path) -> Result<(PathBuf, PathBuf)> {
        let paths = (folder.join("tls.crt"), folder.join("tls.key"));
        fs::write(&paths.0, &self.certificate)?;
        fs::write(&paths.1, &self.key)?;
        Ok(paths)
    }
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the workspace's one provider")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Trusts only `authority`, or else the public roots.
pub(crate) fn client_config(authority: Option<&str>) -> Result<TlsConfig> {
    let roots = match authority {
        Some(pem) => RootCerts::new_with_certs(&[Certificate::from_pem(pem.as_bytes())?]),
        None => RootCerts::WebPki,
    };
    Ok(TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(provider()).build())
}
