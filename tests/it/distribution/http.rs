//! KUDO's repositories.

use super::{cached, package};
use crate::support::web::Web;
use crate::support::*;

fn published(name: &str) -> (Tree, Web) {
    let tree = Tree::new();
    for version in ["1.9.0", "1.10.0"] {
        tree.add("source", &package(name, version)).davit("package create source -d repo").ok();
    }
    tree.davit("repo index repo").ok();
    let web = Web::serve(tree.path("repo"));
    (tree, web)
}

#[test]
fn a_package_is_created_indexed_served_found_and_installed() {
    let (lab, (tree, web)) = (Lab::idle("served"), published("served"));
    lab.start_for(&["served", "served-parent"]);
    let davit = |line: &str| tree.davit_in(&lab, &format!("{line} --home home"));
    tree.write(
        "home/repository/repositories.yaml",
        "\u{feff}repoVersion: v1\r\ncontext: old\r\nrepositories:\r\n- {name: old, url: 'file:/none'}",
    );
    davit(&format!("repo add team {}/broken/", web.url)).fails_with("--skip-check");
    davit(&format!("repo add team {}/moved", web.url)).ok();
    davit("repo add team file:repo").fails_with("already");
    davit("repo context taem").fails_with("did you mean team?");
    davit("repo context team").ok();
    davit("repo rm old").ok();
    assert_eq!(
        davit("repo list").ok().split_whitespace().collect::<Vec<_>>(),
        ["NAME", "URL", "*team", &format!("{}/moved", web.url)]
    );

    assert_eq!(davit("search erve").ok().lines().count(), 2);
    let versions = davit("search -a -o json").json();
    assert_eq!([&versions[0]["operatorVersion"], &versions[1]["operatorVersion"]], ["1.10.0", "1.9.0"]);
    davit("install serve").fails_with("has no package serve; did you mean served?");
    davit("install served --operator-version 1.9.0 --instance a --wait").ok();
    assert_eq!(lab.get("ConfigMap", "a-page")["data"]["v"], "1.9.0");
    davit("upgrade served --instance a --wait").ok();
    assert_eq!(lab.get("ConfigMap", "a-page")["data"]["v"], "1.10.0");

    // A dependency by name comes from the repository too, and its archive from the cache.
    let parent = Package::new("served-parent", "1.0.0").task(
        "child",
        "KudoOperator",
        json!({"package": "served", "instanceName": "kid"}),
    );
    tree.add("parent", &parent.plan("deploy", &["child"]));
    web.requests();
    davit("install ./parent --wait").ok();
    assert_eq!(lab.get("ConfigMap", "kid-page")["data"]["v"], "1.10.0");
    assert_eq!(web.requests(), ["/moved/index.yaml", "/index.yaml"]);

    // A later version in the repository does not move what is installed.
    tree.add("source", &package("served", "2.0.0")).davit("package create source -d repo").ok();
    tree.davit("repo index repo").fails_with("--overwrite");
    tree.davit("repo index repo -w").ok();
    assert_has(&davit("install ./parent --skip-instance").stderr, "keeps the versions of its dependencies");
}

#[test]
fn an_index_is_reproducible_and_may_take_in_another() {
    let (tree, web) = published("page");
    tree.add("other", &package("other", "1.0.0").key("appVersion", json!("3.1")))
        .davit("package create other -d more")
        .ok();
    let line = format!("repo index more -w --url http://me:pw@pages.test/v1/ --merge {}", web.url);
    let index = || {
        run(tree.command(DAVIT, &line).env("SOURCE_DATE_EPOCH", "60"))
            .success
            .then(|| tree.read("more/index.yaml"))
            .unwrap()
    };
    assert_eq!(index(), index());
    let index = davit_yaml::from_str(&String::from_utf8(index()).unwrap()).unwrap();
    assert_eq!([&index["apiVersion"], &index["generated"]], ["v1", "1970-01-01T00:01:00Z"]);
    assert_eq!(index["entries"]["other"][0]["urls"], json!(["http://pages.test/v1/other-3.1_1.0.0.tgz"]));
    assert_eq!(index["entries"]["page"][0]["urls"], json!([format!("{}/page-1.10.0.tgz", web.url)]));
    let digest = run(&mut tree.command("sha256sum", "more/other-3.1_1.0.0.tgz")).ok();
    assert_eq!(index["entries"]["other"][0]["digest"], digest[..64]);

    for source in [
        format!("page --repo file://{}", tree.path("repo").display()),
        format!("{}/page-1.10.0.tgz", web.url),
    ] {
        assert_has(&tree.davit(&format!("render {source}")).ok(), "v: 1.10.0");
    }
    web.requests();
    run(tree.command(DAVIT, "pull page --repo http://pages.invalid -d got").env("http_proxy", &web.url)).ok();
    assert_eq!(web.requests(), ["http://pages.invalid/index.yaml", "http://pages.invalid/page-1.10.0.tgz"]);
    assert_eq!(tree.read("got/page-1.10.0.tgz"), tree.read("repo/page-1.10.0.tgz"));
}

#[test]
fn a_bad_mirror_is_named_and_passed_over_and_leaves_the_cache_sound() {
    let (tree, web) = published("page");
    let mut index = davit_yaml::from_str(&String::from_utf8(tree.read("repo/index.yaml")).unwrap()).unwrap();
    let mut render = |urls: &[&str]| {
        index["entries"]["page"][0]["urls"] = json!(urls);
        tree.write("repo/index.yaml", index.to_string())
            .davit(&format!("render page --repo {} --request-timeout 2", web.url))
    };
    let local = format!("file://{}", tree.path("repo/page-1.10.0.tgz").display());
    let bad = ["cut/page-1.10.0.tgz", "page-1.9.0.tgz", "broken/x.tgz", "silent/x.tgz", &local];
    let refusal = render(&bad).fails_with("page 1.10.0: the repository");
    for cause in ["cut short after", "its SHA-256 digest is", "503", "timed out", "is not on the web"] {
        assert_has(&refusal, cause);
    }
    assert_eq!(cached(&tree).len(), 0);

    assert_has(&render(&[bad[0], bad[1], "page-1.10.0.tgz"]).ok(), "v: 1.10.0");
    render(&["broken/x.tgz"]).ok();
    let [entry] = &cached(&tree)[..] else { panic!("{:?}", cached(&tree)) };
    std::fs::write(entry, tree.read("repo/page-1.9.0.tgz")).unwrap();
    render(&["broken/x.tgz"]).fails_with("503");
    assert_has(&render(&["page-1.10.0.tgz"]).ok(), "v: 1.10.0");
    assert_eq!(std::fs::read(entry).unwrap(), tree.read("repo/page-1.10.0.tgz"));
}

#[test]
fn a_package_from_the_web_cannot_name_a_file_of_this_machine() {
    let (tree, web) = published("page");
    let source = tree.path("source").display().to_string();
    for (needed, fault) in [
        (source.clone(), "the archive does not hold it"),
        (format!("file://{source}"), "may not name a file"),
    ] {
        let parent =
            Package::new("parent", "1.0.0").task("child", "KudoOperator", json!({"package": needed}));
        tree.add("parent", &parent.plan("deploy", &["child"]));
        run(&mut tree.command("tar", "-czf repo/parent.tgz parent")).ok();
        tree.davit(&format!("package manifest {}/parent.tgz", web.url)).fails_with(fault);
    }
}
