use std::os::unix::fs::MetadataExt;
use std::process::Command;

use rustix::process::{Signal, kill_process, test_kill_process};

use super::*;

struct Kubectl<'a> {
    program: &'a Path,
    kubeconfig: &'a Path,
}

impl Kubectl<'_> {
    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(self.program);
        command.args(args.split(' ')).arg("--namespace=test").env("KUBECONFIG", self.kubeconfig);
        command.env("KUBECACHEDIR", self.kubeconfig.with_file_name("kubectl-cache"));
        command
    }

    fn run(&self, args: &str) -> String {
        let output = self.command(args).output().unwrap();
        assert!(output.status.success(), "kubectl {args}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Waits until a JSONPath over `what` prints `expected`.
    fn expect(&self, what: &str, path: &str, expected: &str) {
        let started = Instant::now();
        loop {
            let output = self.command(&format!("get {what} -o jsonpath={path}")).output().unwrap();
            let found = String::from_utf8_lossy(&output.stdout);
            if output.status.success() && found == expected {
                return;
            }
            assert!(started.elapsed() < START_TIME, "{what}: {path} is {found:?}, not {expected:?}");
            std::thread::sleep(folder::POLL);
        }
    }
}

fn workloads_run(kubectl: &Kubectl) {
    kubectl.run("create namespace test");
    kubectl.expect("serviceaccount/default", "{.metadata.name}", "default");
    let manifest = kubectl.kubeconfig.with_file_name("workloads.yaml");
    folder::write(&manifest, include_str!("workloads.yaml")).unwrap();
    let created = kubectl.command("create").arg("-f").arg(&manifest).output().unwrap();
    assert!(created.status.success(), "{created:?}");

    kubectl.expect("deployment/web", "{.status.availableReplicas}", "2");
    kubectl.expect("statefulset/db", "{.status.readyReplicas}", "2");
    kubectl.expect("daemonset/agent", "{.status.numberReady}", "1");
    kubectl.expect("pvc", "{.items[*].status.phase}", "Bound Bound");
    kubectl.expect("service/web", "{.status.loadBalancer.ingress[0].ip}", "203.0.113.1");
    kubectl.expect("job/done", r#"{.status.conditions[?(@.type=="Complete")].status}"#, "True");
    kubectl.expect("job/failing", r#"{.status.conditions[?(@.type=="Failed")].status}"#, "True");
    kubectl.expect("pod/crashing", "{.status.containerStatuses[0].state.waiting.reason}", "CrashLoopBackOff");
    kubectl.expect("pods -l job-name=held", "{.items[*].status.phase}", "Running");
}

fn changes_take_effect(kubectl: &Kubectl) {
    let settled = "get node/sandbox deployment/web service/web pvc/data-db-1 \
        -o jsonpath={.items[*].metadata.resourceVersion}";
    let before = kubectl.run(settled);
    assert_eq!(before.split_whitespace().count(), 4, "{before}");

    kubectl.run("annotate pods --all sandbox.davit.dev/simulate-");
    kubectl.expect("job/held", "{.status.succeeded}", "1");
    kubectl.expect("pod/crashing", "{.status.containerStatuses[0].ready}", "true");

    kubectl.run("set image statefulset/db main=none.invalid/b");
    kubectl.expect("pods -l app=db", "{..containerStatuses[*].image}", "none.invalid/b none.invalid/b");
    kubectl.run("rollout status statefulset/db --timeout=120s");

    kubectl.run(r#"patch pvc/data-db-0 -p {"spec":{"resources":{"requests":{"storage":"2Gi"}}}}"#);
    kubectl.expect("pvc/data-db-0", "{.status.capacity.storage}", "2Gi");
    assert_eq!(kubectl.run(settled), before, "a settled object was written to");

    kubectl.run("delete namespace test --timeout=120s");
    kubectl.expect("pv", "{.items[*].metadata.name}", "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_control_plane_runs_workloads_and_leaves_no_process() {
    let programs = Programs::find_or_fetch().await.unwrap();
    // The name is longer than a socket's path may be.
    let dir = tempfile::Builder::new().prefix(&"long name ".repeat(12)).tempdir().unwrap();

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut first = Some(taken.local_addr().unwrap().port());
    let mut ports = || first.take().map_or_else(free_port, Ok);
    let sandbox = Sandbox::start_on(dir.path(), &programs, &Options::default(), &mut ports).await.unwrap();
    assert_eq!(dir.path().metadata().unwrap().mode() & 0o777, 0o700, "others could reach etcd");

    let kubectl = Kubectl { program: &programs.kubectl, kubeconfig: sandbox.kubeconfig() };
    tokio::task::block_in_place(|| {
        workloads_run(&kubectl);
        changes_take_effect(&kubectl);
    });

    let pids = sandbox.group.lock().pids();
    kill_process(pids[2], Signal::KILL).unwrap();
    let error = timeout(START_TIME, sandbox.failed()).await.unwrap();
    assert!(matches!(error, Error::Exited { program: "kube-controller-manager", .. }), "{error}");
    drop(sandbox);
    assert!(pids.into_iter().all(|pid| test_kill_process(pid).is_err()));

    // A second start in the same folder, on another task, which also proves that it is Send and Sync.
    let options = Options { apiserver_flags: vec!["--no-such-flag".into()], ..Options::default() };
    let again = tokio::spawn(async move {
        Sandbox::start(dir.path(), &programs, &options).await.map(std::sync::Arc::new)
    });
    let error = again.await.unwrap().err().unwrap().to_string();
    assert!(error.starts_with("kube-apiserver stopped") && error.contains("--no-such-flag"), "{error}");
}
