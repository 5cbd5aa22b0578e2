//! A service's own routes: who may call them, and what a caller can make us hold.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use anyhow::Result;
use hubside_testhub::{
    Http, Metrics, eventually,
    proxy::{Calls, Fault},
    url_rule,
};

use crate::{HUB, RUNNING};

const MEBIBYTE: usize = 1 << 20;

/// The token of a new account that may call every route.
fn token(name: &str) -> Result<String> {
    HUB.token(&HUB.account(name, &[url_rule(&["/v1/*"], &["get", "post"])])?.key, &["hubside"])
}

/// Announces a body of `length` bytes, and sends `sent` of them.
fn post(path: &str, token: &str, length: usize, sent: usize) -> Result<TcpStream> {
    let mut client = TcpStream::connect(("127.0.0.1", RUNNING.port))?;
    client.set_read_timeout(Some(Duration::from_mins(1)))?;
    write!(
        client,
        "POST {path} HTTP/1.1\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}\r\n\r\n"
    )?;
    // A refusal may close the connection before all is sent.
    client.write_all(&vec![b'x'; sent]).ok();
    Ok(client)
}

fn status(mut client: &TcpStream) -> Result<String> {
    let mut line = [0; 12];
    client.read_exact(&mut line)?;
    Ok(String::from_utf8_lossy(&line[9..]).into_owned())
}

#[test]
fn both_sets_of_routes_are_served() -> Result<()> {
    let http = Http::plain(RUNNING.port)?.with_token(&token("both")?);
    assert_eq!([http.get("/v1/first")?.body, http.post("/v1/length/a", &7.into())?.body], ["first", "1"]);
    Ok(())
}

#[test]
fn whole_headers_just_over_the_limit_are_refused_too() -> Result<()> {
    for (kibibytes, want) in [(63, "200"), (65, "431"), (100, "431")] {
        let mut client = TcpStream::connect(("127.0.0.1", RUNNING.port))?;
        // A refusal may close the connection before all is sent.
        client
            .write_all(
                format!("GET /healthz HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(kibibytes << 10)).as_bytes(),
            )
            .ok();
        assert_eq!(status(&client)?, want, "{kibibytes} KiB");
    }
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn cpu_time_is_counted_in_fractions_of_a_second() -> Result<()> {
    let http = Http::plain(RUNNING.port)?;
    let used =
        || Ok::<_, anyhow::Error>(Metrics(http.get("/metrics")?.body).sum("process_cpu_seconds_total", &[]));
    let (before, after) = (used()?.unwrap(), used()?.unwrap());
    assert!(before < after && before.fract() + after.fract() > 0.0, "{before}, then {after}");
    Ok(())
}

#[test]
fn a_body_is_read_only_for_a_known_caller_and_within_a_shared_budget() -> Result<()> {
    assert_eq!(status(&post("/v1/length/a", "", MEBIBYTE, 1)?)?, "401");

    let token = token("bodies")?;
    let whole = |length| status(&post("/v1/length/a", &token, length, length)?);
    assert_eq!(whole(MEBIBYTE)?, "200");
    let unfinished = (0..12).map(|_| post("/v1/length/a", &token, MEBIBYTE, MEBIBYTE - 1));
    let unfinished = unfinished.collect::<Result<Vec<_>>>()?;
    assert_eq!(whole(100)?, "200");
    // The others got 503, or were reset before they could read it.
    let held = unfinished.iter().filter(|client| status(client).is_ok_and(|status| status == "408")).count();
    assert!((1..=8).contains(&held), "{held} MiB were held until the timeout");
    assert_eq!(whole(MEBIBYTE)?, "200");
    Ok(())
}

#[test]
fn a_crowd_with_one_token_costs_one_token_review_and_is_served_whole() -> Result<()> {
    let token = token("crowd")?;
    let reviews = || {
        RUNNING
            .proxy
            .calls(&Calls::to("tokenreviews"))
            .iter()
            .filter(|call| call.body.contains(&token))
            .count()
    };
    let hang = RUNNING.proxy.inject(Calls::to("tokenreviews"), Fault::Hang);
    // Fewer paths than there are places for reviews: a wait for one would run out on a busy machine.
    let crowd = (0..200).map(|number| post(&format!("/v1/length/{}", number % 50), &token, 0, 0));
    let crowd = crowd.collect::<Result<Vec<_>>>()?;
    eventually("the review is under way", || Ok(reviews() > 0))?;
    RUNNING.proxy.remove(hang);
    assert_eq!(crowd.iter().map(status).collect::<Result<Vec<_>>>()?, ["200"; 200]);
    assert_eq!(reviews(), 1);
    Ok(())
}
