use super::*;

fn q(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn prints_as_kubernetes_does() {
    let cases = "1e3=1e3 0.5Gi=512Mi 1000m=1 1000=1k 100n=100n 0.1n=1n -0.1n=-1n 1E=1E 1E3=1e3 1e4=10e3 \
        8Ei=9223372036854775807 -16Ei=-9223372036854775807 9007199254740993=9007199254740993 1.5Gi=1536Mi \
        0.1Ki=102400m 0.5Ki=512 -1Ki=-1Ki 1e-999999999=1e-9 0e999999999=0 1e400=10e399 10e-1=1 1000E=1000E \
        .=0 +=0 -=0 Gi=0 m=0 e3=0 007=7 +1.=1 .5=500m";
    for (text, want) in cases.split_whitespace().map(|case| case.split_once('=').unwrap()) {
        assert_eq!(q(text).to_string(), want, "{text}");
    }
}

#[test]
fn refuses_other_spellings() {
    for text in "| 1|1 |3K|3ki|3MB|3e|3e1.5|3e2k|--3|NaN|Inf|0x10|1.33.2|v1.33.2|1e3Ki|1GiB|é".split('|') {
        assert_eq!(text.parse::<Quantity>(), Err(Error::Malformed(text.into())), "{text:?}");
    }
}

#[test]
fn refuses_what_is_past_the_limits() {
    for text in ["1e1000", "1e999999999", "1e9223372036854775807"] {
        assert_eq!(text.parse::<Quantity>(), Err(Error::TooLarge(text.into())));
    }
    assert_eq!("9".repeat(1 << 20).parse::<Quantity>(), Err(Error::TooLong(1 << 20)));
    assert_eq!(q("0.1e-9223372036854775808"), q("1n"));
}

#[test]
fn compares_by_exact_value() {
    for (a, b) in [("4", "4000m"), ("1Gi", "1073741824000m"), ("1e3", "1k"), ("8Ei", "16Ei"), ("-0", "0")] {
        assert_eq!(q(a), q(b));
    }
    let rising = "-1e400 -1 0 1n 1G 1Gi 9007199254740992 9007199254740993 1e29 1e30 1e400 2e400";
    assert!(rising.split(' ').map(q).is_sorted_by(|a, b| a < b));
}

#[test]
fn a_sum_keeps_the_family_of_its_first_amount() {
    let cases =
        [("1Gi", "512Mi", "1536Mi"), ("1e3", "1k", "2e3"), ("0", "1Ki", "1Ki"), ("1e40", "-1e40", "0")];
    for (first, second, want) in cases {
        let mut sum = q(first);
        sum += &q(second);
        assert_eq!(sum.to_string(), want);
    }
}

#[test]
fn rounds_away_from_zero() {
    assert_eq!(q("1001u").round_to_millis(), q("2m"));
    assert_eq!(q("-1.1").round_to_whole(), q("-2"));
    assert_eq!(q("1e40").round_to_whole(), q("1e40"));
}

#[test]
fn a_double_is_the_digits_times_a_power_of_ten() {
    let got = ["700m", "300m", "0.3", "1Gi", "1.5G", "1e400"].map(|text| q(text).to_f64().to_string());
    assert_eq!(got, ["0.7000000000000001", "0.3", "0.30000000000000004", "1073741824", "1500000000", "inf"]);
}

#[test]
fn json_may_hold_a_string_a_number_or_null() {
    let read: Vec<Quantity> = serde_json::from_str(r#"[" 1Ki ", 2, -3, 0.25, 1e21, null]"#).unwrap();
    assert_eq!(serde_json::to_string(&read).unwrap(), r#"["1Ki","2","-3","250m","1e21","0"]"#);
    assert!(serde_json::from_str::<Quantity>("true").is_err());
}

#[test]
fn printed_and_parsed_again_keeps_its_value() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let mut digits = |most| (0..rng.usize(0..most)).map(|_| rng.digit(10)).collect::<String>();
        let number = format!("{}.{}", digits(40), digits(14));
        let exponent = format!("e{}", rng.i32(-60..400));
        let suffixes = [&DECIMAL_SUFFIXES[..], &BINARY_SUFFIXES, &[&exponent]].concat();
        let text = format!("{}{number}{}", rng.choice(["", "-"]).unwrap(), rng.choice(suffixes).unwrap());
        assert_eq!(q(&q(&text).to_string()), q(&text), "{text}");
    }
}
