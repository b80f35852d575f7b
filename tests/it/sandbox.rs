//! `davit demo` and `davit sandbox`, each with a control plane of its own.

use std::fs;
use std::path::Path;
use std::process::Command;

use davit_sandbox::{Options, Sandbox};

use crate::support::*;

/// The command lines of the processes that mention `dir` or work in it.
fn processes_in(dir: &Path) -> Vec<String> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let line = String::from_utf8_lossy(&fs::read(entry.path().join("cmdline")).ok()?).replace('\0', " ");
        let inside = fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(dir));
        (inside || line.contains(dir.to_str()?)).then_some(line)
    });
    processes.collect()
}

#[test]
fn the_demo_ends_by_itself_and_leaves_nothing() {
    programs();
    let (dir, home) = (scratch(), scratch());
    let kubeconfig = home.path().join("config");
    fs::write(&kubeconfig, "the user's own").unwrap();
    let demo = run(Command::new(DAVIT).arg("demo").env("TMPDIR", dir.path()).env("KUBECONFIG", &kubeconfig));
    assert_has(&demo.stderr, "pods are simulated");
    let results = demo.ok();
    let runs = results.lines().filter(|line| line.contains("Succeeded"));
    let plans: Vec<_> = runs.filter_map(|line| line.split_whitespace().nth(1)).collect();
    assert_eq!(plans, ["deploy", "deploy", "backup"], "{results}");
    assert_has(&results, ".sql.gz");
    assert_eq!(processes_in(dir.path()), [""; 0]);
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
    assert_eq!(fs::read_to_string(&kubeconfig).unwrap(), "the user's own");
}

/// Not on the shared sandbox, where the corpus has an operator of the same name.
#[test]
fn the_demo_tidies_up_on_a_users_cluster() {
    let dir = scratch();
    let sandbox = runtime().block_on(Sandbox::start(dir.path(), programs(), &Options::default())).unwrap();
    let command = |program: &Path, arguments: &[&str]| {
        run(Command::new(program)
            .args(arguments)
            .env("KUBECONFIG", sandbox.kubeconfig())
            .env("KUBECACHEDIR", dir.path().join("cache")))
    };
    let kubectl = |arguments: &[&str]| command(&programs().kubectl, arguments);
    let context = kubectl(&["config", "current-context"]).ok();
    assert_has(&command(DAVIT.as_ref(), &["demo", "--context", context.trim()]).ok(), "config changed");
    assert_eq!(kubectl(&["get", "operators,operatorversions", "-o", "name"]).ok(), "");
    let hooks = "mutatingwebhookconfigurations,validatingwebhookconfigurations,secrets";
    assert_eq!(kubectl(&["get", hooks, "-n", "davit-system", "-o", "name"]).ok(), "");
    let definitions = kubectl(&["get", "crds", "-o", "name"]).ok();
    assert!(!definitions.contains("mysql"), "{definitions}");
    assert!(!kubectl(&["get", "namespaces", "-o", "name"]).ok().contains("mysql"));
    let phase =
        kubectl(&["get", "namespace", "davit-demo", "--ignore-not-found", "-o=jsonpath={.status.phase}"])
            .ok();
    assert!(["", "Terminating"].contains(&phase.as_str()), "{phase}");
}

struct Running<'a>(&'a str);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        offline(&["sandbox", "down", "--dir", self.0]);
    }
}

#[test]
fn a_sandbox_comes_up_with_a_controller_and_goes_down_whole() {
    programs();
    let parent = scratch();
    let dir = parent.path().join("it's here");
    let running = Running(dir.to_str().unwrap());
    let up = offline(&["sandbox", "up", "--dir", running.0]);
    assert_has(&up.stderr, "pods are simulated");
    assert_has(&up.stderr, r"it'\''s here/kubeconfig'");
    let kubeconfig = up.ok();
    offline(&["install", "website", "--wait", "--kubeconfig", kubeconfig.trim_end()]).ok();
    let bad = parent.path().join("bad.yaml");
    let spec = json!({"operator": "website", "arguments": {"nonsense": 1}});
    let instance =
        json!({"apiVersion": "davit.dev/v1", "kind": "Instance", "metadata": {"name": "bad"}, "spec": spec});
    fs::write(&bad, instance.to_string()).unwrap();
    eventually(|| {
        let mut kubectl = Command::new(&programs().kubectl);
        kubectl.args(["create", "--dry-run=server", "--kubeconfig", kubeconfig.trim_end(), "-f"]).arg(&bad);
        let said = run(kubectl.env("KUBECACHEDIR", parent.path().join("cache"))).stderr;
        said.contains("spec.arguments.nonsense").then_some(()).ok_or(said)
    });
    assert_eq!(offline(&["sandbox", "up", "--dir", running.0]).ok(), kubeconfig);
    assert!(processes_in(&dir).len() >= 4 || !cfg!(target_os = "linux"));
    drop(running);
    assert_eq!((processes_in(&dir), dir.exists()), (vec![], false));
}
