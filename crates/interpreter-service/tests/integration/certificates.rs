//! Certificate files as people save them, and their replacement while serving.

use std::path::Path;

use anyhow::ensure;
use base64::{Engine, prelude::BASE64_STANDARD};
use hubside_testhub::{
    Scratch, eventually, eventually_eq,
    tls::{Authority, Identity},
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::{
    rollout::under_load,
    webhook::{Webhook, begin, body, healthy_pod, read_reply, serve},
};

const EXPIRY: &str = "hubside_interpreter_certificate_expiration_timestamp_seconds";

fn authority(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

/// The key that PKCS#8 wraps: PKCS#1 for RSA, SEC 1 for a curve.
#[expect(clippy::redundant_closure_for_method_calls, reason = "the methods' lifetimes are too narrow")]
fn unwrapped(key: &KeyPair, label: &str) -> String {
    let parts =
        yasna::parse_der(key.serialized_der(), |list| list.collect_sequence_of(|part| part.read_der()))
            .unwrap();
    let inner = BASE64_STANDARD.encode(yasna::parse_der(&parts[2], |part| part.read_bytes()).unwrap());
    format!("-----BEGIN {label} PRIVATE KEY-----\n{inner}\n-----END {label} PRIVATE KEY-----\n")
}

#[test]
fn every_usual_form_of_key_and_chain_serves() {
    let root = CertifiedIssuer::self_signed(authority("root"), KeyPair::generate().unwrap()).unwrap();
    let middle =
        CertifiedIssuer::signed_by(authority("middle"), KeyPair::generate().unwrap(), &root).unwrap();
    let chain = |key: &KeyPair| {
        let params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        params.signed_by(key, &middle).unwrap().pem() + &middle.pem()
    };
    let rsa = KeyPair::from_pem(include_str!("../data/throwaway-rsa.key")).unwrap();
    let [p256, p384, ed25519] =
        [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_ECDSA_P384_SHA384, &rcgen::PKCS_ED25519]
            .map(|algorithm| KeyPair::generate_for(algorithm).unwrap());
    let windows = |pem: String| format!("\u{feff}{}", pem.trim_end().replace('\n', "\r\n"));
    let parameters = "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n";
    let both = format!("# issued for a test\n{}\n{}", p384.serialize_pem(), chain(&p384));
    for (name, certificate, key) in [
        ("RSA as PKCS#8", chain(&rsa), rsa.serialize_pem()),
        ("RSA as PKCS#1", chain(&rsa), unwrapped(&rsa, "RSA")),
        ("SEC 1 as openssl writes it", chain(&p256), parameters.to_owned() + &unwrapped(&p256, "EC")),
        ("Ed25519 with BOM and CRLF", windows(chain(&ed25519)), windows(ed25519.serialize_pem())),
        ("one file for both", both.clone(), both),
    ] {
        let files = Scratch::new().unwrap();
        Identity { certificate, key }.write(files.path()).unwrap();
        let webhook = Webhook::start_with(files.path(), &root.pem(), &[]);
        assert_eq!(webhook.ask(&healthy_pod())["healthy"], true, "{name}");
    }
}

#[test]
fn an_unusable_pair_stops_the_start_and_names_the_file() {
    let authority = Authority::new().unwrap();
    let [Identity { certificate, key }, other] = [(); 2].map(|()| authority.issue().unwrap());
    let garbage = |label: &str| format!("-----BEGIN {label}-----\nAAAA\n-----END {label}-----\n");
    for (certificate, key, cause) in [
        (String::new(), key.clone(), "tls.crt: it holds no certificate"),
        (certificate[..200].to_owned(), key.clone(), "tls.crt: broken PEM"),
        (key.replace('\n', " ") + &certificate, key.clone(), "tls.crt: broken PEM: a BEGIN line"),
        (garbage("CERTIFICATE"), key.clone(), "tls.crt: its first certificate is not X.509"),
        (certificate.clone(), garbage("ENCRYPTED PRIVATE KEY"), "tls.key holds no unencrypted private key"),
        (certificate.clone(), garbage("PRIVATE KEY"), "tls.key is not RSA of 2048"),
        (certificate.clone(), other.key, "tls.key is not that of the first certificate"),
        (authority.pem() + &certificate, key, "tls.key is not that of the first certificate"),
    ] {
        let files = Scratch::new().unwrap();
        Identity { certificate, key }.write(files.path()).unwrap();
        let process =
            hubside_testhub::Process::spawn(serve(files.path(), 0).arg("--listen=127.0.0.1:0")).unwrap();
        assert!(!process.wait_for_exit().unwrap().success());
        assert!(process.log().contains(cause), "{cause}: {}", process.log());
        assert!(process.log().len() < 400, "the error quotes the file: {}", process.log());
    }
}

fn mount(volume: &Path, version: &str, identity: &Identity) {
    crate::volume::swap(volume, version, |folder| {
        identity.write(folder).unwrap();
    });
}

#[test]
fn swaps_under_load_fail_no_request_and_a_broken_one_is_ignored() {
    let (volume, authority) = (Scratch::new().unwrap(), Authority::new().unwrap());
    let until = |year| authority.issue_with(|params| params.not_after = date_time_ymd(year, 1, 1)).unwrap();
    mount(volume.path(), "..first", &until(2048));
    let webhook = Webhook::start_with(volume.path(), &authority.pem(), &["--reload-interval=10ms"]);
    let presented = || Ok(webhook.connect()?.conn.peer_certificates().unwrap()[0].clone());
    let leaf = |identity: &Identity| CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap();

    let question = body(&healthy_pod());
    let send = || {
        ensure!(webhook.try_ask(&healthy_pod())?["healthy"] == true, "on a kept connection");
        let mut fresh = webhook.connect()?;
        begin(&mut fresh, question.len(), &question);
        ensure!(read_reply(&mut fresh).contains(r#""healthy":true"#), "on a new connection");
        Ok(())
    };
    under_load(send, |more_requests| {
        // X.509 spells years from 2050 on in another form.
        for (year, expiry) in [(2049, 2_493_072_000), (2050, 2_524_608_000)] {
            let good = until(year);
            mount(volume.path(), &format!("..{year}"), &good);
            eventually_eq("the new certificate is served", &leaf(&good), presented).unwrap();
            eventually_eq("its expiry shows", &expiry, || webhook.count(EXPIRY, &[])).unwrap();

            let errors = || webhook.count("certwatcher_read_certificate_errors_total", &[]);
            let before = errors().unwrap();
            mount(
                volume.path(),
                &format!("..{year}-broken"),
                &Identity { key: good.key.clone(), ..until(2060) },
            );
            eventually("the broken pair is counted", || Ok(errors()? > before + 3)).unwrap();
            more_requests();
            assert_eq!((presented().unwrap(), webhook.count(EXPIRY, &[]).unwrap()), (leaf(&good), expiry));
        }
    });
    assert_eq!(webhook.log().matches("is not that of the first certificate").count(), 2);
}
