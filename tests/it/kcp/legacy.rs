//! The old installations behave as the old operator's do, and the stand-ins can tell right from wrong.

use super::table::{PROXY, SHARDS, Stage, Table, assert_connected};
use super::*;

#[test]
fn the_old_layouts_accept_and_refuse_as_the_old_operator_has_them() {
    let Some(plane) = Plane::legacy() else { return };
    for layout in [Layout::Separate, Layout::IssuedRoot, Layout::BothCas, Layout::OneCa] {
        let old = plane.before(layout);
        Table::new(layout, old).check(old, Stage::Before);
        assert_connected(old);
    }
}

#[test]
fn a_missing_name_or_another_server_ca_fails_the_handshake() {
    let Some(plane) = Plane::legacy() else { return };
    let old = plane.before(Layout::Separate);
    let user = old.user("alpha-admin-access");
    let shard = old.behind(SHARDS[1])[0];
    assert!(shard.answer(&user).has_group("system:masters"));

    let unnamed = shard.answer(&user.at(&old.url_of(PROXY)));
    assert!(matches!(&unnamed, Answer::NoHandshake(why) if why.contains("NotValidForName")), "{unnamed:?}");
    let distrusted = shard.answer(&Caller { anchors: old.secret("root-client-ca", "tls.crt"), ..user });
    assert_eq!(distrusted, Answer::NoHandshake("UnknownIssuer".into()));
}

#[test]
#[should_panic(expected = "has a CA's key")]
fn the_old_pods_fail_the_check_for_ca_keys() {
    let Some(plane) = Plane::legacy() else { panic!("with no corpus, nothing has a CA's key") };
    let old = plane.before(Layout::Separate);
    table::assert_no_authority_keys(old, &old.pods());
}
