//! An old installation that cannot be moved safely is named, and left as it is.

use super::openssl::{self, Pair};
use super::*;

#[track_caller]
fn assert_stalls(site: Site, object: &str, cause: &str) {
    let root = site.condition("RootShard", "root", "Stalled", object);
    assert_has(current(&root, "Stalled").unwrap(), cause);
}

/// Once each member has been looked at.
#[track_caller]
fn at_rest(site: Site) -> Snapshot {
    site.until("each member has been looked at", |now| {
        let seen =
            |it: &&Value| ["Stalled", "Reconciling"].iter().any(|condition| current(it, condition).is_some());
        now.instances().iter().all(seen).then_some(())
    });
    assert!(
        !site.davit(&["plan", "approve", "--instance", "root"]).success,
        "there was something to approve"
    );
    site.settled()
}

#[test]
fn an_unknown_layout_is_refused_before_any_write() {
    let Some(plane) = Plane::installed() else { return };
    let site = plane.site(Layout::UnknownTrust);
    assert_stalls(site, "alpha-shard-kcp", "unknown layout");
    at_rest(site).assert_untouched_since(plane.before(Layout::UnknownTrust));
}

/// Each fault comes before the last is mended, so the installation is never sound.
#[test]
fn a_missing_mismatched_or_expired_ca_and_a_bundle_are_refused_before_any_write() {
    let Some(plane) = Plane::installed() else { return };
    let (site, old) = (plane.site(Layout::MissingCa), plane.before(Layout::MissingCa));
    let root = Pair::authority("root-ca", None);
    let mut expected = old.clone();
    let mut mine = |object: Value| {
        expected.objects.insert((object.text(&["kind"]).into(), object.name().into()), object.into());
    };
    let mend = |name: &str| site.patch("Secret", name, json!({"data": old.get("Secret", name)["data"]}));
    assert_stalls(site, "root-service-account-ca", "is missing");

    site.patch("Secret", "root-server-ca", json!({"stringData": {"tls.key": openssl::key("company-ca")}}));
    mine(
        site.create(
            Pair::authority("root-service-account-ca", Some(&root)).secret("root-service-account-ca"),
        ),
    );
    assert_stalls(site, "root-server-ca", "match");

    let expired = Pair::expired("root-client-ca", &root).chain;
    site.patch("Secret", "root-client-ca", json!({"stringData": {"tls.crt": expired}}));
    mine(mend("root-server-ca"));
    assert_stalls(site, "root-client-ca", "expired");

    let bundle = "[{kind: Bundle, name: alpha-bundle, spec: {target: {shardRef: {name: alpha}}}}]";
    mine(site.create(instances(bundle).remove(0)));
    mine(mend("root-client-ca"));
    assert_stalls(site, "Bundle/alpha-bundle", "not served");
    at_rest(site).assert_untouched_since(&expected);
}
