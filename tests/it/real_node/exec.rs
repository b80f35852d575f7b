//! The tasks that need a kubelet: Exec, and Restart with a check between pods.

use crate::support::node::{BUSYBOX, Site};
use crate::support::*;

const PODS: [&str; 3] = ["box-0", "box-1", "box-2"];
const TOKEN: &str = "correct-horse-battery";

const SET: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ .Name }}}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: {{ .Name }}}}
  template:
    metadata: {labels: {app: {{ .Name }}}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: main, image: IMAGE}]
";

/// Notes that it has started, then waits for the test.
const GATE: &str = "echo started >>/tmp/starts; until [ -e /tmp/go ]; do sleep 0.1; done";

/// Each operation is a step of the same name, and outputs the result of its task of that name.
fn package(name: &str) -> Package {
    let first = "{{ .Name }}-0";
    let all = json!({"app": "{{ .Name }}"});
    let text = "{{ .Operation.Params.text }}";
    let token = "{{ .Params.token }}";
    let commands = [
        // Descriptor 3 holds stdout open: containerd cuts stdin off as soon as either output closes.
        (
            "echo",
            json!({"pod": first, "command": ["sh", "-c", r#"printf '%s|' "$#" "$1"; cat 3>&1 >&2"#, "sh", text], "stdin": text}),
            json!({}),
        ),
        (
            "refuse",
            json!({"pod": first, "command": ["sh", "-c", "echo out of cheese >&2; exit 3"]}),
            json!({}),
        ),
        ("absent", json!({"pod": first, "command": ["no-such-program"]}), json!({})),
        ("all", json!({"selector": all, "command": ["sh", "-c", "echo all >>/tmp/marks"]}), json!({})),
        (
            "one",
            json!({"selector": all, "pods": "one", "command": ["sh", "-c", "echo one >>/tmp/marks"]}),
            json!({}),
        ),
        ("tell", json!({"pod": first, "command": ["tee", "/tmp/told"], "stdin": token}), json!({})),
        (
            "blurt",
            json!({"pod": first, "command": ["sh", "-c", r#"echo "bad token $(cat)" >&2; exit 1"#], "stdin": token}),
            json!({}),
        ),
        ("hang", json!({"pod": first, "command": ["sleep", "inf"]}), json!({"timeout": "2s"})),
        ("gate", json!({"pod": first, "command": ["sh", "-c", GATE]}), json!({})),
        (
            "roll",
            json!({"pod": "{{ .Item }}", "command": ["sh", "-c", GATE]}),
            json!({"tasks": ["restart", "roll"], "forEach": {"statefulSet": "{{ .Name }}"}}),
        ),
    ];
    let plan = |step: Value| json!({"phases": [{"name": "main", "steps": [step]}]});
    let mut package = Package::new(name, "1.0.0")
        .key("apiVersion", json!("davit.dev/v1"))
        .parameter("name: token, secret: true")
        .template("set", &SET.replace("IMAGE", BUSYBOX))
        .task("restart", "Restart", json!({"pod": "{{ .Item }}"}));
    let mut plans = json!({"deploy": plan(json!({"name": "set", "tasks": ["set"]}))});
    let mut operations = json!({});
    for (name, spec, mut step) in commands {
        package = package.task(name, "Exec", spec);
        step.set(&["name"], name);
        step.set_default(&["tasks"], json!([name]));
        plans[name] = plan(step);
        operations[name] = json!({
            "parameters": [{"name": "text", "default": ""}],
            "outputs": {
                "pod": {"value": format!("results['{name}'].pod")},
                "stdout": {"value": format!("results['{name}'].stdout")},
                "stderr": {"value": format!("results['{name}'].stderr")},
                "exitCode": {"type": "integer", "value": format!("results['{name}'].exitCode")},
            },
        });
    }
    package.key("plans", plans).key("operations", operations)
}

/// The instance `box`, whose operator has the site's one-word name.
struct Boxes(Site);

impl Boxes {
    fn new(name: &str) -> Option<Self> {
        let site = Site::new(name)?;
        site.davit(&["install", package(name).path(), "--skip-instance"]).ok();
        site.kubectl(&["create", "secret", "generic", "token", &format!("--from-literal=v={TOKEN}")]).ok();
        let from = json!([{"name": "token", "secretKeyRef": {"name": "token", "key": "v"}}]);
        let boxes = Self(site);
        boxes.make("", "box", json!({"davit": {"argumentsFrom": from}}));
        boxes.0.until(name, "box", |instance| instance.holds("Ready").is_some());
        Some(boxes)
    }

    fn kind(&self, operation: &str) -> String {
        let capital = |word: &str| {
            word.chars()
                .take(1)
                .map(|c| c.to_ascii_uppercase())
                .chain(word.chars().skip(1))
                .collect::<String>()
        };
        capital(&self.0.name) + &capital(operation)
    }

    fn make(&self, operation: &str, name: &str, spec: Value) {
        let api = format!("{}.davit.dev/v1", self.0.name);
        self.0.apply(&json!({"apiVersion": api, "kind": self.kind(operation), "metadata": {"name": name}, "spec": spec}));
    }

    fn start(&self, operation: &str) {
        self.make(operation, "it", json!({"instance": "box"}));
    }

    #[track_caller]
    fn ended(&self, operation: &str, state: &str) -> Value {
        self.0.ended(&self.kind(operation), "it", state)
    }

    #[track_caller]
    fn run(&self, operation: &str, state: &str) -> Value {
        self.start(operation);
        self.ended(operation, state)
    }

    /// Empty if there is no such file, or no such pod.
    fn read(&self, pod: &str, file: &str) -> String {
        self.0.kubectl(&["exec", pod, "--", "cat", file]).stdout
    }

    #[track_caller]
    fn at_the_gate(&self, pod: &str, times: usize) {
        eventually(|| {
            let starts = self.read(pod, "/tmp/starts");
            (starts.lines().count() == times).then_some(()).ok_or(format!("{pod} has {starts:?}"))
        });
    }

    fn open_gate(&self, pod: &str) {
        self.0.kubectl(&["exec", pod, "--", "touch", "/tmp/go"]).ok();
    }
}

#[test]
fn commands_take_data_and_give_results() {
    let Some(boxes) = Boxes::new("commands") else { return };

    let text = "a b; touch /tmp/x `id` $(id) $HOME \"q\" 'q' \\ * &c=d %41 é\n{{ .Name }}: [";
    boxes.make("echo", "it", json!({"instance": "box", "text": text}));
    let expected = json!({"pod": "box-0", "exitCode": 0, "stdout": format!("1|{text}|"), "stderr": text});
    assert_eq!(boxes.ended("echo", "Succeeded")["outputs"], expected);

    let failed = boxes.run("refuse", "Failed");
    for part in ["box-0", "3", "out of cheese"] {
        assert_has(failed.text(&["message"]), part);
    }
    assert_has(boxes.run("absent", "Failed").text(&["message"]), "no-such-program");
    assert_has(boxes.run("hang", "Failed").text(&["message"]), "2s");

    // None of these failures holds up what follows.
    boxes.run("all", "Succeeded");
    let chosen = boxes.run("one", "Succeeded");
    for pod in PODS {
        let expected = if chosen["outputs"]["pod"] == pod { "all\none\n" } else { "all\n" };
        assert_eq!(boxes.read(pod, "/tmp/marks"), expected, "{pod}, {chosen}");
    }

    assert_ne!(boxes.run("tell", "Succeeded").text(&["outputs", "stdout"]), "");
    assert_eq!(boxes.read("box-0", "/tmp/told"), TOKEN);
    assert_has(boxes.run("blurt", "Failed").text(&["message"]), "bad token");
    boxes.0.assert_hides("commands,commandstell,commandsblurt", &[TOKEN]);
}

#[test]
fn a_command_that_a_crash_cuts_short_runs_again() {
    let Some(boxes) = Boxes::new("crash") else { return };
    boxes.start("gate");
    boxes.at_the_gate("box-0", 1);
    boxes.0.kill();
    boxes.0.start();
    boxes.at_the_gate("box-0", 2);
    boxes.open_gate("box-0");
    boxes.ended("gate", "Succeeded");
    assert_eq!(boxes.read("box-0", "/tmp/starts").lines().count(), 2);
}

#[test]
fn a_rolling_restart_takes_one_pod_at_a_time() {
    let Some(boxes) = Boxes::new("rolling") else { return };
    let pods = || PODS.map(|pod| boxes.0.get("pod", pod));
    let mut before = pods();
    boxes.start("roll");
    for (turn, name) in PODS.into_iter().enumerate().rev() {
        boxes.at_the_gate(name, 1);
        if turn == 1 {
            // Its successor repeats the check, and no restart.
            boxes.0.kill();
            boxes.0.start();
            boxes.at_the_gate(name, 2);
        }
        let now = pods();
        for (ordinal, (old, new)) in before.iter().zip(&now).enumerate() {
            assert_eq!(old.uid() != new.uid(), ordinal == turn, "{} in the turn of {name}", new.name());
            assert!(new.holds("Ready").is_some() && !new.is_terminating(), "{new:#}");
        }
        before = now;
        boxes.open_gate(name);
    }
    boxes.ended("roll", "Succeeded");
    assert_eq!(pods().each_ref().map(Object::uid), before.each_ref().map(Object::uid));
}
