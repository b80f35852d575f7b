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

#[test]
fn kudos_first_operator_serves_http() {
    let Some(package) = shared("corpus/packages/first-operator") else { return };
    let Some(site) = Site::new("first-operator") else { return };
    // No image can be pulled, and a lab image starts `sleep`. This one's `sleep` is a web server.
    let server = site.path("sleep");
    fs::write(&server, "#!/bin/sh\nmkdir /www && hostname >/www/index.html && exec httpd -f -p 80 -h /www\n")
        .unwrap();
    fs::set_permissions(&server, fs::Permissions::from_mode(0o755)).unwrap();
    site.image("nginx:1.7.9", &[server]);

    site.davit(&["install", package.to_str().unwrap(), "--instance", "web", "--wait"]).ok();
    let pods = site.kubectl(&["get", "pods", "-l", "kudo.dev/instance=web", "-o", "json"]).json();
    assert_eq!(pods.items(&["items"]).len(), 2);
    for pod in pods.items(&["items"]) {
        serves(&site, pod.text(&["status", "podIP"]), pod.name());
    }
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
