//! Real pods, on the one-node cluster of ../shared/lab.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::support::*;

struct Node {
    script: PathBuf,
    dir: tempfile::TempDir,
}

impl Node {
    fn up() -> Option<Self> {
        let node = Self { script: shared("lab/real-node")?, dir: scratch() };
        let check = "[ \"$(id -u)\" = 0 ] && [ -d /sys/fs/cgroup/memory ] && command -v kubelet && command -v containerd";
        if !run(Command::new("sh").args(["-c", check])).success {
            skip("real pods need root, cgroup v1, and the programs that .ci/run installs");
            return None;
        }
        run(&mut node.command("up")).ok();
        Some(node)
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(&self.script);
        command.arg(verb).arg(self.dir.path());
        command
    }

    fn exec(&self, arguments: &[&str]) -> Ran {
        run(self.command("exec").arg("--").args(arguments))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if self.dir.path().join("node.pid").exists() {
            run(&mut self.command("down"));
        }
    }
}

#[test]
fn packages_serve_http_from_real_pods() {
    let Some(package) = shared("corpus/packages/first-operator") else { return };
    let Some(node) = Node::up() else { return };
    // No image can be pulled, and a lab image starts `sleep`. This one's `sleep` is a web server.
    let server = node.dir.path().join("sleep");
    fs::write(&server, "#!/bin/sh\nmkdir /www && hostname >/www/index.html && exec httpd -f -p 80 -h /www\n")
        .unwrap();
    fs::set_permissions(&server, fs::Permissions::from_mode(0o755)).unwrap();
    run(node.command("image").arg("nginx:1.7.9").arg(&server)).ok();

    node.exec(&[DAVIT, "init", "--crd-only"]).ok();
    // It ends with the node, as all processes inside do.
    let mut controller =
        node.command("exec").args(["--", DAVIT, "controller"]).stderr(Stdio::null()).spawn().unwrap();
    let fetch = |address: &str, expected: &str| {
        eventually(|| {
            let page = node.exec(&["curl", "-fsS", "-m", "5", &format!("http://{address}/")]);
            (page.stdout.trim() == expected).then_some(()).ok_or(format!("{page:?}"))
        });
    };

    node.exec(&[DAVIT, "install", package.to_str().unwrap(), "--instance", "web", "--wait"]).ok();
    let pods = node.exec(&["kubectl", "get", "pods", "-l", "kudo.dev/instance=web", "-o", "json"]).json();
    assert_eq!(pods.items(&["items"]).len(), 2);
    for pod in pods.items(&["items"]) {
        fetch(pod.text(&["status", "podIP"]), pod.name());
    }

    // The demo's package works for real too: its Job reaches the Service, and a new page is served.
    node.exec(&[
        DAVIT,
        "install",
        "website",
        "--instance",
        "site",
        "-p",
        "IMAGE=lab.invalid/busybox:1",
        "--wait",
    ])
    .ok();
    node.exec(&[DAVIT, "update", "--instance", "site", "-p", "GREETING=\"a\": <b>", "--wait"]).ok();
    let service = node.exec(&["kubectl", "get", "service", "site", "-o", "json"]).json();
    fetch(service.text(&["spec", "clusterIP"]), "<h1>&#34;a&#34;: &lt;b&gt;</h1>");

    drop(node);
    controller.wait().unwrap();
}
