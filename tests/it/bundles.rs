//! Taking bundles in, from repositories, servers and folders that the tests set up.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;

use crate::support::*;

fn object(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  v: é\n")
}

/// The package `pkg`, whose one bundle, `things`, is declared on line 6.
fn declare(tree: &Tree, source: &str) {
    tree.write(
        "pkg/operator.yaml",
        format!(
            "apiVersion: davit.dev/v1\nname: pkg\noperatorVersion: 1.0.0\nclusterResources:\n  groups:\n  \
             - {{name: things, bundle: {{{source}}}}}\n"
        ),
    );
}

fn create(tree: &Tree, flags: &str) -> Ran {
    tree.davit(format!("package create pkg -w {flags}").trim())
}

/// The bundle's file in the archive that this made.
#[track_caller]
fn held(tree: &Tree, created: Ran) -> String {
    let mut package = davit_repository::open(&tree.path(created.ok().trim())).unwrap();
    package.files.remove("bundles/things.yaml").unwrap()
}

#[track_caller]
fn names(tree: &Tree, flags: &str) -> String {
    let objects = davit_package::read_manifests("", &held(tree, create(tree, flags))).unwrap();
    objects.iter().map(|(_, object)| object.name()).collect::<Vec<_>>().join(" ")
}

/// Commits the folder `repo` under this tag, and returns the commit.
fn commit(tree: &Tree, tag: &str) -> String {
    let git = |line: &str| {
        run(&mut tree.command("git", &format!("-C repo -c user.name=a -c user.email=a@example.com {line}")))
            .ok()
    };
    for line in ["init -q", "add -A", "commit -qm a", &format!("tag -fam a {tag}")] {
        git(line);
    }
    git("rev-parse HEAD").trim().into()
}

/// Serves the body under any path that ends in all.yaml, and returns the server's URL.
fn serve(body: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let (head, body) = match request[0].split(' ').nth(1).unwrap() {
                "/moved" => ("302 Found\r\nLocation: /all.yaml", String::new()),
                "/circle" => ("302 Found\r\nLocation: /circle", String::new()),
                "/endless" => ("200 OK", "#".repeat(65 << 20)),
                "/hang-up" => continue,
                path if path.starts_with("/private") => {
                    ("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"a\"", String::new())
                }
                path if path.ends_with("/all.yaml") => ("200 OK", body.clone()),
                _ => ("404 Not Found", String::new()),
            };
            let _ = write!(stream, "HTTP/1.1 {head}\r\nConnection: close\r\n\r\n{body}");
        }
    });
    url
}

fn sha256(tree: &Tree, text: &str) -> String {
    tree.write("hashed", text);
    run(&mut tree.command("sha256sum", "hashed")).ok()[..64].into()
}

#[test]
fn every_source_gives_the_same_bytes_however_its_files_were_saved() {
    let tree = Tree::new();
    let all = ["d", "c", "b", "a"].map(object).join("---\n");
    let expected: String = ["a", "b", "c", "d"]
        .map(|name| {
            format!("---\napiVersion: v1\ndata:\n  v: é\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
        })
        .concat();

    let json = |name| davit_yaml::from_str(&object(name)).unwrap();
    let mut dumped = json("c");
    dumped.set(&["metadata", "uid"], "1");
    dumped.set(&["metadata", "creationTimestamp"], "2020-01-01T00:00:00Z");
    let utf16 =
        format!("\u{feff}{}", object("b")).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [dumped, json("d")]});
    tree.write(
        "pkg/saved/z.YML",
        format!("\u{feff}# A note.\n---\n{}---\n", object("a")).replace('\n', "\r\n"),
    )
    .write("pkg/saved/deep/b.yaml", utf16)
    .write("pkg/saved/list.json", format!("{list:#}").replace("  ", "\t"))
    .write("pkg/saved/README.md", "# No manifest")
    .write("pkg/saved/.hidden.yaml", "[");
    symlink("..", tree.path("pkg/saved/deep/up")).unwrap();
    declare(&tree, "folder: saved");
    assert_eq!(held(&tree, create(&tree, "")), expected);

    let (url, sum) = (serve(all.clone()), sha256(&tree, &all));
    declare(&tree, &format!("url: '{url}/moved', sha256: '{sum}'"));
    assert_eq!(held(&tree, create(&tree, "")), expected);
    // This server has nothing, so only the proxy can have answered.
    declare(&tree, &format!("url: '{}/all.yaml', sha256: '{sum}'", serve(String::new())));
    assert_eq!(
        held(&tree, run(tree.command(DAVIT, "package create pkg -w").env("HTTP_PROXY", &url))),
        expected
    );

    tree.write("repo/a.yaml", object("a"))
        .write("repo/plain/b.yaml", object("b"))
        .write("repo/overlay/kustomization.yaml", "resources: [../base, d.yaml]")
        .write("repo/overlay/d.yaml", object("d"))
        .write("repo/base/kustomization.yaml", "resources: [c.yaml]")
        .write("repo/base/c.yaml", object("c"))
        .write("repo/things/other.yaml", object("other"));
    let first = commit(&tree, "v1");
    tree.write("repo/plain/later.yaml", object("later"));
    commit(&tree, "v2");
    for pin in ["tag: v1".into(), format!("commit: '{first}'"), format!("tag: v1, commit: '{first}'")] {
        declare(&tree, &format!("git: ../repo, {pin}, paths: [a.yaml, plain, overlay]"));
        assert_eq!(held(&tree, create(&tree, "")), expected, "{pin}");
    }

    let from_git = tree.read("pkg-1.0.0.tgz");
    tree.write("copy/all.yaml", all);
    tree.davit_alone("package create pkg -w --bundle-from copy").ok();
    assert!(tree.read("pkg-1.0.0.tgz") == from_git);
    assert_eq!(
        names(&tree, "--bundle-from repo"),
        "a b c d later",
        "a checkout, whose `things` is no bundle"
    );
    // The archive holds the bundle, so it needs no git.
    let manifest = tree.davit_alone("package manifest pkg-1.0.0.tgz").ok();
    assert_eq!(manifest, tree.davit("package manifest pkg --bundle-from repo").ok());
}

#[test]
fn a_bad_url_names_itself_and_leaves_no_archive() {
    let (tree, text) = (Tree::new(), object("a"));
    let (url, wrong) = (serve(text.clone()), "0".repeat(64));
    let mismatch =
        format!("checksum mismatch: its SHA-256 is {}, and {wrong} is pinned", sha256(&tree, &text));
    for (path, cause) in [
        ("all.yaml", mismatch.as_str()),
        ("absent", "404 Not Found"),
        ("circle", "too many redirects"),
        ("hang-up", "give --bundle-from DIR"),
        ("endless", "it is longer than"),
    ] {
        declare(&tree, &format!("url: '{url}/{path}', sha256: '{wrong}'"));
        let place = format!("operator.yaml:6: cannot take in the bundle things from {url}/{path}: ");
        assert_has(&create(&tree, "").fails_with(&place), cause);
    }
    assert!(!tree.path("pkg-1.0.0.tgz").exists());
}

#[test]
fn a_git_source_gives_what_is_pinned_or_nothing() {
    let tree = Tree::new();
    tree.write("repo/a.yaml", object("a"));
    let first = commit(&tree, "v1");
    let outside = tree.path("outside");
    tree.write("outside/kustomization.yaml", "resources: [o.yaml]")
        .write("outside/o.yaml", object("o"))
        .write("repo/base/kustomization.yaml", "resources: [../away]")
        .write("repo/linked/b.yaml", object("b"));
    symlink(&outside, tree.path("repo/away")).unwrap();
    symlink(outside.join("o.yaml"), tree.path("repo/linked/o.yaml")).unwrap();
    let moved = commit(&tree, "v1");

    let (url, proof) = (serve(String::new()), tree.path("ran"));
    let (outside, proof_text) = (outside.display(), proof.display());
    for (source, cause) in [
        (
            format!("git: ../repo, tag: v1, commit: '{first}'"),
            &*format!("v1 is commit {moved}, and {first} is"),
        ),
        ("git: ../repo, tag: v9".into(), "refs/tags/v9"),
        ("git: ../absent, tag: v1".into(), "give --bundle-from DIR"),
        (format!("git: '{url}/private', tag: v1"), "terminal prompts disabled"),
        ("git: ../repo, tag: v1, paths: [absent]".into(), "cannot read absent: No such file"),
        ("git: ../repo, tag: v1, paths: [../x]".into(), "../x in paths leads out of the repository"),
        (format!("git: ../repo, tag: v1, paths: ['{outside}']"), "in paths leads out of the repository"),
        ("git: ../repo, tag: v1, paths: [away]".into(), "away leads out of the repository"),
        ("git: ../repo, tag: v1, paths: [linked]".into(), "linked/o.yaml leads out of the repository"),
        ("git: ../repo, tag: v1, paths: [base]".into(), "base/kustomization.yaml:1: base/../away leads out"),
        ("git: ../repo, tag: 'v1:refs/heads/x'".into(), "cannot be the name of a tag"),
        (format!("git: '--upload-pack=touch {proof_text}', tag: v1"), "git must be a repository's URL"),
        (format!("git: 'ext::touch {proof_text}', tag: v1"), "git must be a repository's URL"),
    ] {
        declare(&tree, &source);
        assert_has(&create(&tree, "").fails_with("cannot take in the bundle things from"), cause);
    }
    assert!(!proof.exists());

    declare(&tree, "git: ../repo, tag: v1, paths: [a.yaml]");
    tree.davit_alone("package create pkg").fails_with("needs git, which is not on PATH");
    // As in a hook of the user's own repository.
    run(tree.command(DAVIT, "package create pkg").env("GIT_DIR", tree.path("own"))).ok();
    assert!(!tree.path("own").exists());
}

#[test]
fn a_kustomizations_remote_base_must_name_a_commit() {
    let tree = Tree::new();
    tree.write("repo/kustomization.yaml", "resources: [a.yaml]").write("repo/a.yaml", object("a"));
    let (pinned, url) = (commit(&tree, "v1"), format!("file://{}", tree.path("repo").display()));
    declare(&tree, "folder: top");
    tree.write("pkg/top/kustomization.yaml", "namePrefix: my-\nresources: [../base]");
    for remote in [url.clone(), format!("{url}?ref=v1"), format!("{}/all.yaml", serve(object("a")))] {
        tree.write("pkg/base/kustomization.yaml", format!("resources:\n- {remote}"));
        create(&tree, "")
            .fails_with(&format!("base/kustomization.yaml:2: {remote} is remote and names no commit"));
    }
    tree.write("pkg/base/kustomization.yaml", format!("resources:\n- {url}?ref={pinned}"));
    assert_eq!(names(&tree, ""), "my-a");

    tree.davit_alone("package create pkg").fails_with("`kubectl kustomize top` needs kubectl, which is not");
    tree.write("pkg/base/kustomization.yaml", "resources: [absent.yaml]");
    assert_has(&create(&tree, "").fails_with("`kubectl kustomize top` failed"), "absent.yaml");
}

#[test]
fn bad_manifests_are_named_with_their_lines() {
    let tree = Tree::new();
    declare(&tree, "folder: m");
    create(&tree, "").fails_with("from the folder m: cannot read m: No such file");
    tree.write("pkg/m/a.yaml", format!("# First.\n{}", object("a")));
    for (text, fault) in [
        (format!("{}---\n{}", object("b"), object("a")), "m/b.yaml:8: ConfigMap/a is at m/a.yaml:2 too"),
        (format!("{0}---\n{0}", object("b")), "m/b.yaml:8: ConfigMap/b is on line 1 too"),
        (object("b") + &object("c"), "m/b.yaml:7: apiVersion is on line 1 too; put --- between"),
        ("\n<html>".into(), "m/b.yaml:2: this is not a Kubernetes object"),
        ("apiVersion: v1\nkind: Secret\n".into(), "m/b.yaml:1: this object has no metadata.name"),
        ("a: [\n".into(), "m/b.yaml:1: `[` is never closed"),
    ] {
        tree.write("pkg/m/b.yaml", text);
        create(&tree, "").fails_with(fault);
    }
}

#[test]
fn an_empty_bundle_needs_the_flag_once() {
    let tree = Tree::new();
    declare(&tree, "folder: m");
    tree.write("pkg/m/a.yaml", "# Nothing.\n---\n{apiVersion: v1, kind: List, items: []}\n");
    for command in ["package create", "package manifest", "install"] {
        assert_has(
            &tree.davit(&format!("{command} pkg")).fails_with("has no objects"),
            "--allow-empty-bundle",
        );
    }
    assert_eq!(
        held(&tree, create(&tree, "--allow-empty-bundle")).trim(),
        davit_package::Bundle::EMPTY_ON_PURPOSE
    );
    tree.davit("package manifest pkg-1.0.0.tgz").ok();

    tree.write("pkg/m/a.yaml", object("a"));
    assert_eq!(held(&tree, create(&tree, "--allow-empty-bundle")), held(&tree, create(&tree, "")));
    declare(&tree, "git: ../absent, tag: v1");
    tree.write("pkg/bundles/things.yaml", "");
    create(&tree, "").fails_with("from bundles/things.yaml: it has no objects");
}

#[test]
fn bundle_from_finds_each_bundle_and_labels_fill_in() {
    let tree = Tree::new();
    declare(&tree, "git: ../absent, tag: v1.2, paths: [x, z], labels: {release: 1.20}");
    for (path, name) in [
        ("file/things.yaml", "own"),
        ("file/other.yaml", "other"),
        ("folder/things/a.yaml", "own"),
        ("folder/other.yaml", "other"),
        ("assets/a-v1.2.yaml", "a"),
        ("assets/b-v1.2.yaml", "b"),
        ("assets/a-v1.20.yaml", "a"),
        ("assets/crds.yaml", "other"),
        ("partial/x/a.yaml", "a"),
    ] {
        tree.write(path, object(name));
    }
    for (dir, expected) in
        [("file", "own"), ("folder", "own"), ("assets", "a b"), ("file/other.yaml", "other")]
    {
        assert_eq!(names(&tree, &format!("--bundle-from {dir}")), expected, "{dir}");
    }
    create(&tree, "--bundle-from partial").fails_with("from partial: cannot read z: No such file");
    create(&tree, "--bundle-from absent").fails_with("from absent: cannot read absent: No such file");

    tree.write("assets/b-v1.2.yaml", object("b").replace("name: b", "name: b\n  labels: {release: mine}"));
    let text = held(&tree, create(&tree, "--bundle-from assets"));
    let objects = davit_package::read_manifests("", &text).unwrap();
    assert_eq!(
        objects.iter().map(|(_, o)| o.label("release")).collect::<Vec<_>>(),
        [Some("1.20"), Some("mine")]
    );

    let two = String::from_utf8(tree.read("pkg/operator.yaml")).unwrap()
        + "  - {name: other, bundle: {folder: x}}\n";
    tree.write("pkg/operator.yaml", two);
    assert_eq!(names(&tree, "--bundle-from folder"), "own");
    create(&tree, "--bundle-from assets").fails_with("it has neither things.yaml nor a folder things");
}

#[test]
fn an_instances_templates_render_without_the_bundle() {
    let package = (Package::new("unfetched", "1.0.0").template("config", &config_map("config", "a")))
        .plan("deploy", &["config"])
        .with("clusterResources: {groups: [{name: things, bundle: {git: ../absent, tag: v1}}]}");
    assert_has(&offline(&["render", package.path()]).ok(), "unfetched-instance-config");
    offline(&["package", "manifest", package.path()]).fails_with("cannot take in the bundle things");
}
