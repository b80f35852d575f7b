//! What is made from the seed and the time. If a pinned value changes, so do users' passwords and keys.

use super::{data, environment, parse, text};
use crate::{Budget, Environment, Functions, Template};

#[test]
fn the_random_stream_is_pinned() {
    assert_eq!(
        text(
            r#"{{randAlphaNum 12}} {{randAlpha 4}} {{randNumeric 4}} {{randAscii 4}} {{shuffle "abcdef"}} {{uuidv4}}"#
        ),
        "WHWmsUYsSPBL CKly 1456 ,uW3 fdbace 58fd28a7-8cf8-4a46-8f6e-f2c0c731301b"
    );
}

#[test]
fn keys_and_certificates_are_pinned() {
    for (source, digest) in [
        (r#"genPrivateKey "ecdsa""#, "98b06290f406a820"),
        (r#"genPrivateKey "dsa""#, "d9e790f45baf4067"),
        (r#"genPrivateKey "rsa""#, "2b511475e7213ff1"),
        (r#"genSelfSignedCert "é" (list "::1") nil 36500"#, "ced92b4530d04132"),
        (r#"genSignedCert "db" (list "10.0.0.1") (list "db.svc") 30 (genCA "root" 365)"#, "863eef6ba1bdeb6b"),
        (r#"encryptAES "key" "text""#, "1f9cb0fbc55ae485"),
    ] {
        assert_eq!(text(&format!("{{{{{source} | toString | sha1sum | trunc 16}}}}")), digest, "{source}");
    }
}

#[test]
fn an_authority_survives_a_trip_through_base64_but_not_another_key() {
    let rebuilt = |key: &str| {
        super::render(&format!(
            r#"{{{{$a := genCA "a" 1}}}}{{{{$b := buildCustomCert (b64enc $a.Cert) (b64enc {key}.Key)}}}}
            {{{{- eq $a $b}}}} {{{{(genSignedCert "c" nil nil 1 $b).Cert | contains "BEGIN CERTIFICATE"}}}}"#
        ))
    };
    assert_eq!(rebuilt("$a").unwrap().text, "true true");
    assert!(rebuilt("(genCA \"b\" 1)").unwrap_err().message.contains("does not belong"));
}

#[test]
fn the_seed_and_the_name_select_the_stream() {
    let draw = |name, seed| {
        let template = Template::parse(name, "{{randAlpha 20}}", Functions::Kudo).unwrap();
        template.render(&data(), &Environment { seed, ..environment() }, &mut Budget::default()).unwrap().text
    };
    assert_eq!(draw("a", [1; 32]), draw("a", [1; 32]));
    assert_ne!(draw("a", [1; 32]), draw("b", [1; 32]));
    assert_ne!(draw("a", [1; 32]), draw("a", [2; 32]));
}

#[test]
fn randomness_is_seen_without_running() {
    assert!(
        parse(r#"{{define "unused"}}{{if false}}{{(genCA "a" 1).Cert}}{{end}}{{end}}"#)
            .unwrap()
            .uses_randomness()
    );
    assert!(!parse("uuidv4 {{now}} {{.uuidv4}}").unwrap().uses_randomness());
}

#[test]
fn now_is_the_time_that_was_given() {
    assert_eq!(
        text(r#"{{now}}|{{date "15:04" "not a time"}}|{{now | dateModify "-90m" | ago}}"#),
        "2026-03-04 05:06:07 +0000 UTC|05:06|1h30m0s"
    );
}
