//! The `openssl` program reads what is made here, and the other way round.

use std::process::Command;

use jiff::{SignedDuration, Timestamp};

use super::*;

struct Openssl(tempfile::TempDir);

impl Openssl {
    fn new() -> Openssl {
        Openssl(tempfile::tempdir().unwrap())
    }

    fn run(&self, line: &str) -> String {
        let output = Command::new("openssl").args(line.split(' ')).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn authority(&self, key: &str, more: &str) -> Pair {
        self.run(&format!("req -x509 -nodes -newkey {key} -keyout ca.key -out ca.crt -days 9 {more}"));
        Pair::read(&self.read("ca.crt"), &self.read("ca.key")).unwrap()
    }
}

const KINDS: [(Algorithm, u32, &str); 7] = [
    (Algorithm::Rsa, 2048, "rsa:2048"),
    (Algorithm::Rsa, 3072, "rsa:3072"),
    (Algorithm::Rsa, 4096, "rsa:4096"),
    (Algorithm::Ecdsa, 256, P256),
    (Algorithm::Ecdsa, 384, "ec -pkeyopt ec_paramgen_curve:P-384"),
    (Algorithm::Ecdsa, 521, "ec -pkeyopt ec_paramgen_curve:P-521"),
    (Algorithm::Ed25519, 256, "ed25519"),
];
const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";

fn days(days: i64) -> Period {
    let not_before = Timestamp::from_second(Timestamp::now().as_second() - 60).unwrap();
    Period { not_before, not_after: not_before + SignedDuration::from_hours(24 * days) }
}

fn named(name: &str, is_ca: bool) -> Request {
    Request {
        subject: Subject { common_name: Some(name.into()), ..Subject::default() },
        is_ca,
        ..Request::default()
    }
}

fn key() -> Key {
    KeyKind::new(Algorithm::Ecdsa, None).unwrap().generate().unwrap()
}

fn pair(request: &Request, key: Key, signer: Option<&Pair>) -> Pair {
    Pair::new(vec![issue(request, &key, signer, days(9)).unwrap()], key).unwrap()
}

fn server() -> Request {
    let mut request = named("zoë", false);
    request.subject.organizations = vec!["system:b".into(), "a_team".into()];
    request.dns_names = vec!["db.example".into(), "*.db.example".into()];
    request.ip_addresses = vec!["10.0.0.1".parse().unwrap(), "fd00::1".parse().unwrap()];
    request.uris = vec!["spiffe://example/db".into()];
    request.email_addresses = vec!["db@example.com".into()];
    request.usages = vec![Usage::DigitalSignature, Usage::ServerAuth, Usage::ClientAuth];
    request
}

#[test]
fn openssl_accepts_chains_and_keys_of_every_kind() {
    let openssl = Openssl::new();
    for (algorithm, size, _) in KINDS {
        let kind = KeyKind::new(algorithm, Some(size)).unwrap();
        let root = pair(&named("root", true), kind.generate().unwrap(), None);
        let middle = pair(&named("middle", true), key(), Some(&root));
        let leaf = pair(&server(), key(), Some(&middle));
        for (name, pair) in [("root", &root), ("middle", &middle), ("leaf", &leaf)] {
            openssl.write(name, &pair.certificate().pem());
        }
        openssl.run(
            "verify -x509_strict -check_ss_sig -CAfile root -untrusted middle -purpose sslserver \
             -verify_hostname a.db.example -verify_ip fd00::1 -verify_email db@example.com leaf",
        );
        assert!(root.certificate().is_self_signed() && middle.certificate().is_signed_by(root.certificate()));
        assert!(!leaf.certificate().is_signed_by(root.certificate()));
        assert_eq!(leaf.certificate().request(), server());
        for encoding in [Encoding::Pkcs1, Encoding::Pkcs8] {
            let text = root.key().encode(encoding).unwrap();
            let label = match (encoding, algorithm) {
                (Encoding::Pkcs1, Algorithm::Rsa) => "RSA ",
                (Encoding::Pkcs1, Algorithm::Ecdsa) => "EC ",
                _ => "",
            };
            assert!(text.starts_with(&format!("-----BEGIN {label}PRIVATE KEY-----\n")), "{kind}");
            openssl.write("key", &text);
            assert_eq!(openssl.run("pkey -in key -pubout"), openssl.run("x509 -in root -noout -pubkey"));
            assert_eq!(Key::read(&text).unwrap().kind(), Some(kind));
        }
    }
    let subject = openssl.run("x509 -in leaf -noout -subject -nameopt utf8,sep_comma_plus");
    assert_eq!(subject.trim(), "subject=O=system:b,O=a_team,CN=zoë");
}

#[test]
fn authorities_of_every_kind_from_openssl_sign_and_verify() {
    let openssl = Openssl::new();
    for (algorithm, size, spec) in KINDS {
        let ca = openssl.authority(spec, "-subj /DC=example/O=x+O=y/CN=theirs");
        assert_eq!(ca.key().kind(), KeyKind::new(algorithm, Some(size)).ok());
        assert_eq!(ca.certificate().pem(), openssl.read("ca.crt"));
        assert_eq!(ca.certificate().subject().organizations, ["x", "y"]);
        assert_eq!(ca.certificate().key_fingerprint(), ca.key().fingerprint());
        let printed = openssl.run("x509 -in ca.crt -noout -sha256 -fingerprint");
        assert!(printed.replace(':', "").to_lowercase().contains(&ca.certificate().fingerprint()));
        assert!(ca.certificate().is_ca() && ca.certificate().is_self_signed(), "{spec}");
        if algorithm != Algorithm::Ed25519 {
            let old_form = openssl.run("pkey -in ca.key -traditional").replace('\n', "\r\n");
            assert_eq!(&Key::read(&old_form).unwrap(), ca.key());
        }
        openssl.write("leaf", &pair(&server(), key(), Some(&ca)).certificate().pem());
        openssl.run("verify -CAfile ca.crt -purpose sslclient leaf");
    }
    assert!(Key::read(&openssl.run("ecparam -name secp384r1 -genkey")).is_ok());
    let pss = openssl
        .authority("rsa:2048", "-subj /CN=pss -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest");
    assert!(pss.certificate().is_self_signed());
}

#[test]
fn what_an_authority_signed_outlives_its_reissue() {
    let openssl = Openssl::new();
    let old = openssl.authority(P256, "-subj /DC=example/CN=theirs");
    let leaf = pair(&server(), key(), Some(&old));
    openssl.write("leaf", &leaf.certificate().pem());
    let period = days(40 * 365);
    let new = reissue(old.certificate(), old.key(), None, period).unwrap();
    assert_eq!((new.not_before(), new.not_after()), (period.not_before, period.not_after));
    assert!(leaf.certificate().is_signed_by(&new));
    openssl.write("new", &new.pem());
    openssl.run("verify -check_ss_sig -CAfile new leaf");

    let root = pair(&named("root", true), key(), None);
    openssl.write("root", &root.certificate().pem());
    openssl.write("new", &reissue(&new, old.key(), Some(&root), period).unwrap().pem());
    openssl.run("verify -CAfile root -untrusted new leaf");
    assert!(reissue(&new, &key(), None, period).unwrap_err().to_string().contains("does not match"));
}

#[test]
fn a_certificate_answers_only_its_own_request() {
    let root = pair(&named("root", true), key(), None);
    assert!(root.certificate().answers(&named("root", true)));
    let leaf = pair(&server(), key(), Some(&root));
    let answers = |change: fn(&mut Request)| {
        let mut request = server();
        change(&mut request);
        leaf.certificate().answers(&request)
    };
    assert!(answers(|r| r.subject.organizations.reverse()));
    assert!(answers(|r| r.dns_names.insert(0, "*.DB.example".into())));
    assert!(!answers(|r| r.subject.organizations.truncate(1)));
    assert!(!answers(|r| r.dns_names.push("more.example".into())));
    assert!(!answers(|r| r.ip_addresses.clear()));
    assert!(!answers(|r| r.usages.truncate(2)));
    assert!(!answers(|r| r.is_ca = true));

    let nameless = Request { subject: Subject::default(), usages: Usage::ALL[6..].to_vec(), ..server() };
    let leaf = pair(&nameless, key(), Some(&root));
    assert_eq!(leaf.certificate().request(), nameless);
    let openssl = Openssl::new();
    openssl.write("leaf", &leaf.certificate().pem());
    assert!(openssl.run("x509 -in leaf -noout -ext subjectAltName").contains("critical"));
}

#[test]
fn bad_requests_signers_and_keys_are_refused_with_a_cause() {
    let dns = |name: &str| Request { dns_names: vec![name.into()], ..Request::default() };
    for (request, cause) in [
        (Request::default(), "needs a common name"),
        (named(&"é".repeat(33), false), "66 bytes"),
        (named("", false), "is empty"),
        (dns("a..b"), "empty label"),
        (dns("a.*.b"), "has a *"),
        (dns("a:443"), "more than letters"),
        (dns("10.0.0.1"), "is an IP address"),
        (Request { is_ca: true, ..dns("a") }, "needs a subject"),
        (Request { uris: vec!["/path".into()], ..dns("a") }, "not a URI"),
        (Request { email_addresses: vec!["é@b".into()], ..dns("a") }, "not an email"),
    ] {
        assert!(request.check().unwrap_err().to_string().contains(cause), "{cause}");
    }
    let openssl = Openssl::new();
    let leaf = pair(&named("leaf", false), key(), None);
    let last = openssl.authority(P256, "-subj /CN=last -addext basicConstraints=critical,CA:true,pathlen:0");
    let locked = openssl.run("pkey -in ca.key -aes128 -passout pass:secret");
    let text = leaf.certificate().pem();
    for (error, cause) in [
        (issue(&server(), &key(), Some(&leaf), days(1)).err(), "\"CN=leaf\" is no CA"),
        (issue(&named("ca", true), &key(), Some(&last), days(1)).err(), "path length"),
        (issue(&server(), &key(), None, days(0)).err(), "cannot be valid"),
        (Pair::read(&text, &openssl.read("ca.key")).err(), "does not match"),
        (Pair::read(&text, &locked).err(), "encrypted"),
        (Pair::read(&text, &text).err(), "no private key"),
        (Certificate::read_all("").err(), "no certificate"),
        (Certificate::read_all(&format!("{text}{}", &text[..99])).err(), "has no end"),
        (KeyKind::new(Algorithm::Rsa, Some(1024)).err(), "not 1024"),
        ("serverauth".parse::<Usage>().err(), "server auth"),
    ] {
        assert!(error.as_ref().is_some_and(|error| error.to_string().contains(cause)), "{cause}: {error:?}");
    }
}

#[test]
fn a_damaged_certificate_is_refused_or_fails_to_verify() {
    let root = pair(&named("root", true), key(), None);
    let leaf = pair(&server(), key(), Some(&root));
    let der = pem::parse(leaf.certificate().pem()).unwrap().into_contents();
    let body = 4..8 + usize::from(u16::from_be_bytes([der[6], der[7]]));
    for (place, bits) in (0..der.len()).flat_map(|place| [(place, 1), (place, 0x80)]) {
        let mut damaged = der.clone();
        damaged[place] ^= bits;
        let verified = Certificate::from_der(damaged).is_ok_and(|read| read.is_signed_by(root.certificate()));
        assert!(!(verified && body.contains(&place)), "byte {place}");
    }
}
