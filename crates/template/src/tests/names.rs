use std::collections::HashMap;

use super::{data, environment};
use crate::{Budget, Functions, Template, object_name};

#[test]
fn both_dialects_name_objects_alike() {
    for functions in [Functions::Kudo, Functions::Davit] {
        let call = |arguments: &str| {
            let template =
                Template::parse("t", &format!("{{{{objectName {arguments}}}}}"), functions).unwrap();
            let rendered = template.render(&data(), &environment(), &mut Budget::default());
            rendered.map_or_else(|error| error.message, |rendered| rendered.text)
        };
        assert_eq!(call(r#""RootShard" "server" "a-b""#), "rootshard-server-a-b");
        assert_eq!(call(r#""Db" "main" "a.b""#), "db-main-a-b-e5a1384986d7");
        assert_eq!(call(r#""Db" "main" (repeat 55 "a")"#).len(), 63);
        assert_eq!(call(r#""Db" "main" (repeat 45 "a") "StatefulSet""#).len(), 52);
        for (arguments, cause) in [
            (r#""a-b" "c" "d""#, "the kind must"),
            (r#""a" "b-c" "d""#, "the role must"),
            (r#""a" "b" """#, "the name is empty"),
            (r#""a" "b" "c" "d" "e""#, "3 or 4 arguments"),
        ] {
            assert!(call(arguments).contains(cause), "{arguments}");
        }
    }
}

#[test]
fn no_two_triples_share_a_name_and_every_name_is_valid() {
    let mut state = 6_u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    let long = "a".repeat(45);
    let words = ["a", "b", "ab", "ca", "client", "deadbeef0123", &long];
    let pieces = ["a", "b", "-", "-", ".", "A", "é", "client", "ca", "deadbeef0123", &long];
    let mut seen = HashMap::new();
    for _ in 0..30_000 {
        let (kind, role) = (words[below(words.len())], words[below(words.len())]);
        let mut name: String = (0..=below(6)).map(|_| pieces[below(pieces.len())]).collect();
        let (object_kind, limit) = [("", 63), ("Service", 63), ("CronJob", 52)][below(3)];
        // The second round takes the first one's result for a name, which is how to aim at a hash.
        for _ in 0..2 {
            let made = object_name(kind, role, &name, object_kind).unwrap();
            assert!(made.len() <= limit && !made.ends_with('-') && made.starts_with(&kind[..1]), "{made}");
            assert!(made.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-')), "{made}");
            let triple = (kind, role, name);
            assert_eq!(*seen.entry(made.clone()).or_insert(triple.clone()), triple, "{made}");
            name = made.splitn(3, '-').last().unwrap().into();
        }
    }
    assert!(seen.len() > 20_000);
}
