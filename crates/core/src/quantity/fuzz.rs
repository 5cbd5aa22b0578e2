//! Fuzzes the parser and the arithmetic against a slow and plain model.

use hubside_testhub::fuzz;
use num_bigint::BigInt;

use super::{Family, Quantity};

/// `12.5` as 125 and the 1 place of its fraction. No digits at all are zero.
fn decimal(text: &str) -> Option<(BigInt, u32)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = format!("0{whole}{fraction}");
    let places = fraction.len().try_into().unwrap();
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| (digits.parse().unwrap(), places))
}

fn ten_to(power: u32) -> BigInt {
    BigInt::from(10).pow(power)
}

/// The value of a quantity in nanos, or `None` if the text is not one.
fn quantity_nanos(text: &str) -> Option<BigInt> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let (digits, places) = decimal(unsigned.strip_suffix(suffix)?).filter(|_| !text.is_empty())?;
    let binary = (1..).zip(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).find(|(_, name)| *name == suffix);
    let tens =
        match (-3..).zip(["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).find(|(_, name)| *name == suffix)
        {
            Some((step, _)) => step * 3,
            None if binary.is_some() => 0,
            None => suffix.strip_prefix(['e', 'E'])?.parse::<i64>().ok()?.clamp(-3000, 3000),
        };
    let digits = digits << binary.map_or(0_u32, |(step, _)| step * 10);
    let divisor = ten_to(places + u32::try_from(-tens).unwrap_or(0));
    let mut nanos: BigInt = (digits * ten_to(9 + u32::try_from(tens).unwrap_or(0)) + &divisor - 1) / divisor;
    if binary.is_some() {
        nanos = nanos.min(ten_to(9) * i64::MAX);
    }
    (nanos < ten_to(1009)).then(|| if text.starts_with('-') { -nanos } else { nanos })
}

#[test]
fn quantity() {
    let samples = ["250m", "1.5Gi", "-12e3", "0.1n", "9223372036854775807", "7Ei", "1e-9", "99e990"];
    let tokens =
        ["+", "-", ".", "e", "E", "n", "u", "m", "k", "M", "P", "Ki", "Ti", "Ei", "000", "999999999", " "];
    let mut previous = (Quantity::default(), BigInt::ZERO);
    let check = |text: &str| {
        let (got, want) = (text.parse::<Quantity>(), quantity_nanos(text).filter(|_| text.len() <= 1024));
        assert_eq!(got.is_ok(), want.is_some(), "{got:?}");
        let (Ok(got), Some(want)) = (got, want) else { return false };
        assert_eq!(quantity_nanos(&got.to_string()).as_ref(), Some(&want), "printed as {got}");
        assert_eq!(got.to_string().parse().as_ref(), Ok(&got));

        let float: f64 = format!("{want}e-9").parse().unwrap();
        let error = (got.to_f64() / float - 1.0).abs();
        assert!(got.is_zero() || float.abs() > 1e290 || error < 1e-14, "{} as a double", got.to_f64());

        assert_eq!(got.cmp(&previous.0), want.cmp(&previous.1), "compared with {}", previous.0);
        let (mut sum, total) = (got.clone().in_family(Family::Exponent), &want + &previous.1);
        sum += &previous.0;
        if total.magnitude() < ten_to(1009).magnitude() {
            assert_eq!(quantity_nanos(&sum.to_string()), Some(total), "added to {}", previous.0);
        }
        previous = (got, want);
        true
    };
    fuzz::text(&samples, &tokens, check).unwrap();
}
