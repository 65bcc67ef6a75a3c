//! The parsers that this project wrote, on tables and on seeded random input.

use std::cmp::Ordering;

use proptest::prelude::*;
use reconcile::{
    model::{FieldPath, InstanceName, Segment},
    profile::{
        quantity::Quantity,
        version::{is_lower, order},
    },
};

use crate::properties::seeded;

#[test]
fn quantities_compare_exactly() {
    let equal = [
        ("1", "1000m"),
        ("0.50", "500m"),
        (".5", "5e-1"),
        ("2048Mi", "2Gi"),
        ("1.5Gi", "1536Mi"),
        ("1Ei", "1152921504606846976"),
        ("1E", "1e18"),
        ("-0", "0Ki"),
        ("+1.", "1"),
    ];
    for (a, b) in equal {
        assert_eq!(Quantity::parse(a).unwrap(), Quantity::parse(b).unwrap(), "{a} and {b}");
    }
    for (a, b) in [("1G", "1Gi"), ("1m", "1M"), ("1073741825", "1Gi"), ("-1", "1")] {
        assert_ne!(Quantity::parse(a).unwrap(), Quantity::parse(b).unwrap(), "{a} and {b}");
    }
    let ascending =
        ["-1Gi", "-2", "-1.5", "0", "1n", "512m", "1", "1M", "1Mi", "1G", "1073741823", "1Gi", "1e2000000000"];
    for [lower, higher] in ascending.map(|text| Quantity::parse(text).unwrap()).array_windows() {
        assert!(lower < higher && higher.cmp(lower).is_gt(), "{lower:?} and {higher:?}");
    }
    for invalid in
        ["", ".", "Gi", "1K", "1GB", "1 Gi", "1,5", "1.2.3", "1e", "--1", "1e99999999999", "１", "0.0.0", "1.0."]
    {
        assert_eq!(Quantity::parse(invalid), None, "{invalid}");
    }
}

#[test]
fn versions_are_ordered_by_their_numbers() {
    for (lower, higher) in [
        ("9", "10"),
        ("1.9", "1.10"),
        ("14.9.9", "15"),
        ("v1.2", "1.3"),
        ("2.0.0-rc2", "2.0.0-rc10"),
        ("2.0.0-rc1", "2"),
        ("1", "99999999999999999999999"),
        ("repo/postgresql:16.9", "repo/postgresql:17.5"),
        ("registry:5000/pg:9.6", "mirror.example.com:443/team/pg:10.1@sha256:0a1b"),
        ("16.9", "postgres:17.5-bookworm"),
        ("postgis:16-3.4", "postgres:17"),
        ("zalando/spilo-15:3.3-p1", "zalando/spilo-16:3.2-p3"),
        ("spilo-16:3.2-p3", "spilo-16:3.2-p10"),
        ("crunchy:ubi9-15.8-1", "crunchy:ubi8-16.4-0"),
        ("2025-01-02", "2025-04-22"),
        ("20250102", "2025-04-22"),
        ("2024.12.31", "2025.1"),
        ("2025-04-22T09:59:00Z", "2025-04-22T10:00:00Z"),
        ("minio/minio:RELEASE.2025-01-20T14-49-07Z", "minio/minio:RELEASE.2025-04-22T22-12-26Z"),
        ("8.0.36-28.1", "8.0.36-29"),
        ("8.0.36-28", "8.0.36-28.1"),
        ("16.4.0-debian-12-r9", "16.4.0-debian-12-r14"),
        ("16.4-1-bullseye", "16.4-3-bookworm"),
        ("1.2.3+build.9", "1.2.3+build.10"),
        ("v1.30.2+k3s1", "v1.30.2+k3s2"),
        ("1.2.3", "1.2.3-p1"),
        ("17beta2", "17RC1"),
        ("17rc1", "17.0-alpine"),
        ("1.0-SNAPSHOT", "1.0a1"),
        ("1.0.0-alpha", "1.0.0-alpha.1"),
        ("1.2.0-3-g9f2ff36", "1.2.0-12-g0c86b94"),
        ("REL_16_9", "REL_17_5"),
        ("^1.9", "^1.10"),
    ] {
        assert!(is_lower(lower, higher) && !is_lower(higher, lower), "{lower} and {higher}");
    }
    for (a, b) in [("15", "v15.0.0"), ("a/pg:16", "b:5000/pg:16"), ("pg:16", "pg:16@sha256:0a1b")] {
        assert_eq!(order(a, b), Some(Ordering::Equal), "{a} and {b}");
    }
    let unordered = [
        ("latest", "15"),
        ("16-alpine", "16"),
        ("", "1"),
        ("1.2.3-1", "1.2.3"),
        ("9f2ff36", "3a79c62"),
        ("app:main-9f2ff36", "app:main-3a79c62"),
        ("1.2-9f2ff36", "1.2-3a79c62"),
        ("registry:5000/pg", "registry:4000/pg"),
        ("pg@sha256:1111", "pg@sha256:2222"),
        ("sha256:1111", "sha256:2222"),
        ("pg:16@sha256:1111", "pg:16@sha256:2222"),
    ];
    for (a, b) in unordered {
        assert_eq!((order(a, b), order(b, a)), (None, None), "{a} and {b}");
    }
}

#[test]
fn field_paths_quote_keys_and_keep_an_annotations_dots() {
    let cases = [
        ("spec.a.b", &["spec", "a", "b"][..]),
        (r#"spec["a.b"].c"#, &["spec", "a.b", "c"]),
        (r#"spec.["a\"]"]"#, &["spec", "a\"]"]),
        ("metadata.annotations.example.com/a.b", &["metadata", "annotations", "example.com/a.b"]),
        (r#"metadata.labels["a.b"]"#, &["metadata", "labels", "a.b"]),
    ];
    for (text, keys) in cases {
        assert_eq!(text.parse::<FieldPath>().unwrap().keys(), keys);
    }
    for invalid in ["", ".spec", "spec.", "[0]", "spec[a]", r#"spec["a""#, r#"spec["a"]b"#, "spec. a"] {
        assert!(invalid.parse::<FieldPath>().is_err(), "{invalid}");
    }
}

#[test]
fn field_paths_name_list_items_by_position_or_by_key() {
    let named = |key: &str, value: &str| Segment::Match { key: key.into(), value: value.into() };
    let cases = [
        ("spec.a[12]", Segment::Index(12)),
        ("spec.a[name=db.example.com]", named("name", "db.example.com")),
        ("spec.a[metadata.name=data]", named("metadata.name", "data")),
        (r#"spec.a[name="x]=y"]"#, named("name", "x]=y")),
        (r#"spec.a[name=""]"#, named("name", "")),
    ];
    for (text, item) in cases {
        let path: FieldPath = text.parse().unwrap();
        assert_eq!((path.segments().last(), path.to_string().as_str()), (Some(&item), text));
    }
    let invalid =
        ["[]", "[*]", "[-1]", "[+1]", "[1", "[=a]", "[a=]", "[a=*]", "[a='b']", "[a==b]", "[a=b,c=d]", "[a = b]"];
    for item in invalid.into_iter().chain(["[99999999999999999999]"]) {
        assert!(format!("spec.a{item}").parse::<FieldPath>().is_err(), "{item}");
    }
}

/// Short texts of these pieces, with now and then any character.
fn text_of(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    let piece = prop_oneof![12 => prop::sample::select(pieces).prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..7).prop_map(|pieces| pieces.concat())
}

const PATH: &[&str] = &[
    "spec",
    "metadata",
    "annotations",
    "labels",
    "a",
    ".",
    ".",
    "[",
    "]",
    "\"",
    "[\"",
    "\"]",
    "\\",
    " ",
    "0",
    "=",
    "[a=",
    "[0]",
];
const AMOUNT: &[&str] =
    &["0", "1", "5", "000", "99999999999999999999", "2147483647", ".", "-", "+", "e", "E", "m", "Ki", "Ei", "n"];
const VERSION: &[&str] = &["0", "1", "2", "10", ".", ".", "-", "v", "rc", "beta", "alpine", "+", " "];
const REFERENCE: &[&str] = &["pg", "/", ":", "@", "2025", "20250422", "1", "2", "-", ".", "ubi8", "9f2ff36", "é"];

proptest! {
    #![proptest_config(seeded(std::env::var("FUZZ_CASES").map_or(3000, |cases| cases.parse().unwrap())))]

    #[test]
    fn any_keys_survive_being_written_as_a_path(keys in prop::collection::vec(text_of(PATH), 1..5), root in 0..3_usize) {
        let root = ["metadata", "annotations"][..root].iter().map(|key| key.to_string());
        let path = FieldPath::of(&root.chain(keys).collect::<Vec<_>>());
        prop_assert_eq!(path.to_string().parse(), Ok(path));
    }

    #[test]
    fn a_path_that_parses_reads_the_same_when_written_out(text in text_of(PATH)) {
        if let Ok(path) = text.parse::<FieldPath>() {
            prop_assert_eq!(path.to_string().parse(), Ok(path));
        }
    }

    #[test]
    fn only_what_kubernetes_calls_a_quantity_is_one(text in text_of(AMOUNT)) {
        static GRAMMAR: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$").unwrap()
        });
        let is_quantity = Quantity::parse(&text).is_some();
        // Only more digits than Kubernetes itself keeps may be turned away.
        let is_huge = text.len() > 10;
        prop_assert!(is_quantity == GRAMMAR.is_match(&text) || (is_huge && !is_quantity));
    }

    #[test]
    fn an_amount_is_equal_in_every_unit_and_to_no_other(amount in 0..u64::MAX, power in 0..6_u32) {
        let scaled = Quantity::parse(&format!("{amount}{}", ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"][power as usize])).unwrap();
        let bytes = u128::from(amount) * 1024_u128.pow(power + 1);
        prop_assert_eq!(Quantity::parse(&format!("{bytes}000m")), Some(scaled));
        prop_assert_ne!(Quantity::parse(&(bytes + 1).to_string()), Some(scaled));
    }

    #[test]
    fn versions_have_a_strict_order([a, b, c] in prop::array::uniform3(text_of(VERSION))) {
        prop_assert!(!(is_lower(&a, &b) && is_lower(&b, &a)));
        prop_assert!(!is_lower(&a, &a));
        prop_assert!(!(is_lower(&a, &b) && is_lower(&b, &c)) || is_lower(&a, &c));
    }

    #[test]
    fn any_two_references_compare_without_a_panic([a, b] in prop::array::uniform2(text_of(REFERENCE))) {
        prop_assert!(order(&a, &b) != Some(Ordering::Greater) || is_lower(&b, &a));
    }

    #[test]
    fn an_instance_name_that_parses_loses_nothing(text in text_of(&["a", "zone", "/", "/", "-", "*", " "])) {
        if let Ok(name) = text.parse::<InstanceName>() {
            prop_assert!(!name.name.is_empty() && !name.name.contains('/'));
            prop_assert_eq!(name.to_string(), text);
        }
    }
}
