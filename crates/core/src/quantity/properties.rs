//! Holds the parser and the arithmetic against a slow and plain model.

use num_bigint::BigInt;
use proptest::{prelude::*, test_runner::RngSeed};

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

/// Quantities of each family, from below a nano to the largest that is taken.
const VALID: &str =
    "[+-]?[0-9]{1,30}(\\.[0-9]{0,12})?([numkMGTPE]|[KMGTPE]i|[eE][+-]?([0-9]{1,2}|9[0-6][0-9]))?";
/// Mostly no quantities, and some that are too large.
const NEARLY_VALID: &str = "[-+. ]{0,2}[0-9.]{0,4}([eE]-?[0-9]{3,22}|[-+.0-9eEnumkKMPi é]{0,3})";

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn only_a_quantity_parses(text in prop_oneof![VALID, NEARLY_VALID]) {
        let got = text.parse::<Quantity>().ok().map(|quantity| quantity_nanos(&quantity.to_string()).unwrap());
        prop_assert_eq!(got, quantity_nanos(&text));
    }

    #[test]
    fn a_quantity_survives_printing_and_is_near_its_double(text in VALID) {
        let got: Quantity = text.parse().unwrap();
        prop_assert_eq!(&got.to_string().parse::<Quantity>().unwrap(), &got);
        let float: f64 = format!("{}e-9", quantity_nanos(&text).unwrap()).parse().unwrap();
        prop_assert!(got.is_zero() || float.abs() > 1e290 || (got.to_f64() / float - 1.0).abs() < 1e-14);
    }

    #[test]
    fn quantities_compare_and_add_exactly(a in VALID, b in VALID) {
        let [first, second] = [&a, &b].map(|text| text.parse::<Quantity>().unwrap());
        let [a, b] = [&a, &b].map(|text| quantity_nanos(text).unwrap());
        prop_assert_eq!(first.cmp(&second), a.cmp(&b));
        let mut sum = first.in_family(Family::Exponent);
        sum += &second;
        prop_assert_eq!(quantity_nanos(&sum.to_string()), Some(a + b));
    }
}
