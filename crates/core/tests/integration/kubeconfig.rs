//! Kubeconfigs as kubectl takes them, and credentials that change.

use std::{fs, path::Path, time::Duration};

use anyhow::{Context, Result};
use clap::Parser;
use hubside_core::{
    cli::block_on,
    client::{Client, Filter, KubeconfigArgs},
    object::{Exists, Kind},
};
use hubside_testhub::{Scratch, rule};
use serde_json::{Value, json};

use crate::{HUB, PROGRAM};

/// Counts its runs in the file `runs`, and prints the file `credential`.
const PLUGIN: &str = r#"cd "$FOLDER" && echo >>runs && cat credential"#;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    kubeconfig: KubeconfigArgs,
}

pub(crate) async fn connect(path: &Path) -> Result<Client> {
    Flags::parse_from(["test", &format!("--kubeconfig={}", path.display())]).kubeconfig.connect(PROGRAM).await
}

pub(crate) async fn list(client: &Client) -> Result<()> {
    Ok(client.list_as::<Exists>(Kind::LEASE, &Filter::default()).await.map(drop)?)
}

/// The hub's kubeconfig, with `user` and with the fields of `cluster` added.
pub(crate) fn kubeconfig(user: &Value, cluster: &Value) -> Result<String> {
    let mut config: Value = serde_json::from_str(&fs::read_to_string(HUB.kubeconfig())?)?;
    config["users"][0]["user"] = user.clone();
    for (name, value) in cluster.as_object().into_iter().flatten() {
        config["clusters"][0]["cluster"][name] = value.clone();
    }
    Ok(format!("{config:#}"))
}

pub(crate) fn reader_token(name: &str) -> Result<String> {
    Ok(HUB.account(name, &[rule("coordination.k8s.io", &["leases"], &["list"])])?.token)
}

fn exec(folder: &Scratch, script: &str) -> Value {
    json!({
        "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never",
        "command": "sh", "args": ["-c", script], "env": [{"name": "FOLDER", "value": folder.path()}],
    })
}

fn credential(status: &Value) -> String {
    json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status})
        .to_string()
}

fn runs(folder: &Scratch) -> Result<usize> {
    Ok(fs::read_to_string(folder.path().join("runs"))?.lines().count())
}

#[test]
fn forms_that_kubectl_takes_reach_the_hub() -> Result<()> {
    let (folder, token) = (Scratch::new()?, reader_token("forms")?);
    folder.write("token", format!("{token}\n"))?;
    folder.write("credential", credential(&json!({"token": token})))?;
    let plain: Value = serde_json::from_str(&kubeconfig(&Value::Null, &Value::Null)?)?;
    let field = |name: &str| plain["clusters"][0]["cluster"][name].as_str().context("a field is missing");
    let (head, tail) = field("certificate-authority-data")?.split_at(64);
    let cases = [
        ("a token file with a newline", json!({"tokenFile": "token"}), Value::Null),
        ("a token file beside an old token", json!({"token": "old", "tokenFile": "token"}), Value::Null),
        ("an empty token beside a plugin", json!({"token": "", "exec": exec(&folder, PLUGIN)}), Value::Null),
        ("empty paths", json!({"token": token, "tokenFile": "", "client-key": ""}), json!({"proxy-url": ""})),
        (
            "wrapped base64",
            json!({"token": token}),
            json!({"certificate-authority-data": format!("{head}\n{tail}\n")}),
        ),
    ];
    let mut failures = Vec::new();
    for (name, user, cluster) in cases {
        let path = folder.write("kubeconfig", kubeconfig(&user, &cluster)?)?;
        if let Err(error) = block_on(async { list(&connect(&path).await?).await }) {
            failures.push(format!("{name}: {error:#}"));
        }
    }
    assert_eq!(failures, [""; 0]);
    assert_eq!(runs(&folder)?, 1);
    Ok(())
}

#[test]
fn an_error_names_its_cause_and_quotes_no_secret() -> Result<()> {
    let folder = Scratch::new()?;
    let with_user = |user: Value| kubeconfig(&user, &Value::Null);
    let absent = json!({"command": "hubside-test-absent-plugin", "installHint": "Ask your admin"});
    let cases = [
        ("users:\n- name: a\n  user:\n    as: b\n   token: hunter2\n".to_owned(), "kubeconfig:5: "),
        (
            "users:\n- name: a\n  user:\n    token: a\n    token: hunter2\n".to_owned(),
            "kubeconfig:5: this key is repeated",
        ),
        ("users:\n- name: a\n  user: hunter2\n".to_owned(), "kubeconfig:3: "),
        (with_user(json!({"token": "hunter2\nmore"}))?, "the token has a line break"),
        (
            with_user(json!({"exec": absent}))?,
            "hubside-test-absent-plugin: No such file or directory (os error 2). Ask your admin",
        ),
        (
            with_user(json!({"exec": exec(&folder, "echo hunter2; exit 3")}))?,
            "plugin sh failed (exit status: 3)",
        ),
        (
            with_user(json!({"exec": exec(&folder, "echo '{hunter2'")}))?,
            "plugin sh printed no ExecCredential",
        ),
        (with_user(json!({"client-certificate": "v1.pem", "client-key": "v1.pem"}))?, "X.509 version 1"),
        (
            kubeconfig(&Value::Null, &json!({"proxy-url": "ftp://me:hunter2@127.0.0.1"}))?,
            "the proxy's address must start with",
        ),
        (
            kubeconfig(&Value::Null, &json!({"server": "127.0.0.1:6443"}))?,
            "is not an address such as https://",
        ),
        (
            kubeconfig(&json!({"token": "hunter2"}), &json!({"insecure-skip-tls-verify": true}))?,
            "both insecure-skip-tls-verify and a certificate-authority",
        ),
        (with_user(json!({"exec": exec(&folder, PLUGIN)}))?, "gave neither a token nor a certificate"),
    ];
    folder.write("credential", credential(&json!({})))?;
    folder.write("v1.pem", include_str!("../data/throwaway-v1.pem"))?;
    for (text, cause) in cases {
        let path = folder.write("kubeconfig", text)?;
        let error = format!("{:#}", block_on(connect(&path)).err().context(cause)?);
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
    Ok(())
}

#[test]
fn credentials_are_loaded_again_after_a_401() -> Result<()> {
    let (folder, token) = (Scratch::new()?, reader_token("renewed")?);
    let oidc = |token: &str| json!({"auth-provider": {"name": "oidc", "config": {"id-token": token}}});
    let users = [
        ("plugin", json!({"exec": exec(&folder, PLUGIN)})),
        ("file", json!({"tokenFile": "token"})),
        ("oidc", oidc("revoked")),
    ];
    folder.write("credential", credential(&json!({"token": "revoked"})))?;
    folder.write("token", "revoked")?;
    block_on(async {
        let mut clients = Vec::new();
        for (name, user) in &users {
            clients.push((name, connect(&folder.write(name, kubeconfig(user, &Value::Null)?)?).await?));
        }
        folder.write("credential", credential(&json!({"token": token})))?;
        folder.write("token", &token)?;
        folder.write("oidc", kubeconfig(&oidc(&token), &Value::Null)?)?;
        // Reloads are a second apart.
        tokio::time::sleep(Duration::from_millis(1100)).await;
        for (name, client) in &clients {
            list(client).await.context(**name)?;
        }
        assert_eq!(runs(&folder)?, 2);
        Ok(())
    })
}

#[test]
fn a_token_is_renewed_before_it_expires_and_no_request_waits_for_the_plugin() -> Result<()> {
    let (folder, token) = (Scratch::new()?, reader_token("slow-plugin")?);
    let soon = k8s_openapi::jiff::Timestamp::now() + Duration::from_secs(62);
    folder
        .write("credential", credential(&json!({"token": token, "expirationTimestamp": soon.to_string()})))?;
    let hangs = r#"cd "$FOLDER" && echo >>runs && while [ -e hang ]; do sleep 0.2; done; cat credential"#;
    let path =
        folder.write("kubeconfig", kubeconfig(&json!({"exec": exec(&folder, hangs)}), &Value::Null)?)?;
    block_on(async {
        let client = connect(&path).await?;
        let at_start = runs(&folder)?;
        folder.write("hang", "")?;
        for _ in 0..300 {
            if runs(&folder)? > at_start {
                return list(&client).await;
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        anyhow::bail!("the plugin did not run again")
    })
}
