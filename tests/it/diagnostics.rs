//! `davit diagnostics collect`.

use base64::prelude::*;

use crate::support::*;

#[test]
fn a_dump_has_the_instances_objects_and_none_of_its_secrets() {
    let (lab, tree) = (Lab::new("dumped"), Tree::new());
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: own}\nstringData: {a: {{ .Params.code | quote }}, b: {{ .Params.drawn | quote }}}\n";
    let env = "args: ['--login={{ .Params.DB_PASSWORD }}', '{{ .Params.colour }}'], envFrom: [{secretRef: {name: theirs}}]";
    let package =
        (lab.package("1.0.0").parameter("name: code, secret: true").parameter("name: drawn, generate: true"))
            .parameter("name: DB_PASSWORD, default: first-pass")
            .parameter("name: colour")
            .parameter("name: REPLICAS, default: 1")
            .template("secret", secret)
            .template("app", &deployment("app", "ok", env, ""))
            .plan("deploy", &["secret", "app"]);
    lab.kubectl(&["create", "secret", "generic", "theirs", "--from-literal=k=their-value"]).ok();
    lab.install(&package);
    lab.apply(
        &lab.manifest(
            "a",
            json!({"code": "inline-code", "colour": "blue their-value", "dbPassword": "second-pass"}),
        )
        .to_string(),
    )
    .ok();
    lab.ready("a");
    lab.davit(&["update", "--instance", "a", "-p", "DB_PASSWORD=third-pass", "--wait"]).ok();

    tree.davit_in(&lab, "diagnostics collect --instance a --log-since 1h").ok();
    tree.davit_in(&lab, "diagnostics collect --instance a").fails_with("diag exists");
    lab.kubectl(&[
        "create",
        "role",
        "see",
        "--verb=get,list",
        "--resource=dumpeds.dumped.davit.dev,deployments,pods",
    ])
    .ok();
    lab.kubectl(&["create", "rolebinding", "see", "--role=see", "--group=viewers"]).ok();
    lab.kubectl(&[
        "create",
        "clusterrolebinding",
        "dumped",
        "--clusterrole=davit:dumped:catalog",
        "--group=viewers",
    ])
    .ok();
    let viewer = format!(
        "diagnostics collect --instance a -O diag/blind --kubeconfig {}",
        lab.kubeconfig_of("v", "viewers")
    );
    eventually(|| {
        Some(tree.davit_in(&lab, &viewer))
            .filter(|ran| ran.success)
            .ok_or("the roles do not count yet".into())
    });
    assert_has(
        &String::from_utf8(tree.read("diag/blind/missing.txt")).unwrap(),
        "a Secret that could not be read",
    );

    let files = run(&mut tree.command("find", "diag -type f")).ok();
    for part in [
        "/deployment.apps/a-app.yaml",
        "/pod/a-app-",
        "/planexecution.davit.dev/",
        "/secret/own.yaml",
        "/events.yaml",
        "version.yaml",
    ] {
        assert_has(&files, part);
    }
    let all: String = files.lines().map(|file| String::from_utf8(tree.read(file)).unwrap()).collect();
    assert_has(&all, "blue ***");
    for secret in
        ["inline-code", "first-pass", "second-pass", "third-pass", "their-value", &lab.secret("own", "b")]
    {
        for form in [secret.to_owned(), BASE64_STANDARD.encode(secret)] {
            assert!(
                !all.contains(&form),
                "{secret} shows in {:?}",
                run(tree.command("grep", "-r").args([&form, "diag"]))
            );
        }
    }
}
