//! Packages in KUDO's dialect that serve a page.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::node::{BUSYBOX, Site};
use crate::support::*;

fn serves(site: &Site, address: &str, expected: &str) {
    eventually(|| {
        let page = site.exec(&["curl", "-fsS", "-m", "5", &format!("http://{address}/")]);
        (page.stdout.trim() == expected).then_some(()).ok_or(format!("{page:?}"))
    });
}

/// No image can be pulled, and a lab image starts `sleep`. This one's `sleep` serves what is mounted, or its name.
fn import_nginx(site: &Site) {
    let server = site.path("sleep");
    let script =
        "#!/bin/sh\ncd /usr/share/nginx/html || hostname >index.html\necho serving\nexec httpd -f -p 80\n";
    fs::write(&server, script).unwrap();
    fs::set_permissions(&server, fs::Permissions::from_mode(0o755)).unwrap();
    site.image("nginx:1.7.9", &[server]);
}

#[test]
fn kudos_first_operator_serves_http() {
    let Some(package) = shared("corpus/packages/first-operator") else { return };
    let Some(site) = Site::new("first-operator") else { return };
    import_nginx(&site);
    site.davit(&["install", package.to_str().unwrap(), "--instance", "web", "--wait"]).ok();
    let pods = site.kubectl(&["get", "pods", "-l", "kudo.dev/instance=web", "-o", "json"]).json();
    assert_eq!(pods.items(&["items"]).len(), 2);
    for pod in pods.items(&["items"]) {
        serves(&site, pod.text(&["status", "podIP"]), pod.name());
    }
}

/// Its pod gets two more lines: it pulls no image, and finds the cow's web site in a pod beside it.
#[test]
fn cowsay_serves_what_its_pipe_has_fetched() {
    let Some(original) = shared("corpus/packages/cowsay") else { return };
    let Some(site) = Site::new("cowsay") else { return };
    import_nginx(&site);
    site.image("busybox:latest", &[] as &[&str]);
    let script = "printf 'moo \\377\\n' >say && exec httpd -f -p 80";
    let container = json!({"name": "cow", "image": BUSYBOX, "command": ["sh", "-c", script], "readinessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 1}});
    site.until("serviceaccount", "default", |_| true);
    site.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "cow"}, "spec": {"containers": [container]}}));
    let cow = site.until("pod", "cow", |pod| pod.holds("Ready").is_some());

    let package = site.path("cowsay");
    run(std::process::Command::new("cp").args(["-r", "--no-preserve=mode"]).args([&original, &package])).ok();
    let pod = fs::read_to_string(package.join("templates/pipe-pod.yaml")).unwrap();
    let aliases = json!([{"ip": cow["status"]["podIP"], "hostnames": ["cowsay.morecode.org"]}]);
    let pod = format!("{}\n      imagePullPolicy: Never\n  hostAliases: {aliases}\n", pod.trim_end());
    fs::write(package.join("templates/pipe-pod.yaml"), pod).unwrap();

    site.davit(&["install", package.to_str().unwrap(), "--instance", "say", "--wait"]).ok();
    let result = site.get("configmap", "say.deploy.main.genfiles.genwww.indexhtml");
    assert_eq!(result["binaryData"], json!({"index.html": "bW9vIP8K"}));
    let pods = site.list("pods");
    let [_, server] = &pods[..] else { panic!("the Pipe's pod has not gone: {pods:?}") };
    serves(&site, server.text(&["status", "podIP"]), "moo \u{fffd}");

    // With the web site gone, a Pipe that ran again could not end.
    site.kubectl(&["delete", "pod", "cow", "--grace-period=1"]).ok();
    site.davit(&["plan", "trigger", "--instance", "say", "--name", "deploy", "--wait", "--wait-time=60"])
        .ok();
    assert_eq!(site.get("configmap", result.name()).resource_version(), result.resource_version());
    assert_eq!(site.list("pods").iter().map(Object::uid).collect::<Vec<_>>(), [server.uid()]);

    let folder = site.path("diag");
    site.davit(&["diagnostics", "collect", "--instance", "say", "-O", folder.to_str().unwrap()]).ok();
    let log = folder.join(format!("operator_cowsay/instance_say/logs/{}/nginx.log", server.name()));
    assert_eq!(fs::read_to_string(log).unwrap(), "serving\n");
}

/// Its Job reaches the Service, and a new page is served.
#[test]
fn the_website_serves_its_greeting() {
    let Some(site) = Site::new("website") else { return };
    site.davit(&["install", "website", "--instance", "site", "-p", &format!("IMAGE={BUSYBOX}"), "--wait"])
        .ok();
    site.davit(&["update", "--instance", "site", "-p", "GREETING=\"a\": <b>", "--wait"]).ok();
    serves(
        &site,
        site.get("service", "site").text(&["spec", "clusterIP"]),
        "<h1>&#34;a&#34;: &lt;b&gt;</h1>",
    );
}
