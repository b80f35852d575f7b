//! The commands for an instance that is in use: operations, failures, going back, and `dev`.

use std::fs;
use std::process::{Child, Command};

use davit_api::marks;

use crate::support::*;

fn typed(lab: &Lab, version: &str) -> Package {
    lab.package(version).typed()
}

/// A plan with one phase, `main`, of these steps.
fn plan(steps: Value) -> Value {
    json!({"phases": [{"name": "main", "steps": steps}]})
}

/// Runs a command line on the instance `x`.
fn on(lab: &Lab, line: &str) -> Ran {
    lab.davit(&line.split(' ').chain(["--instance", "x"]).collect::<Vec<_>>())
}

fn install(lab: &Lab, package: &Package, more: &str) -> Ran {
    on(lab, format!("install {} --wait {more}", package.path()).trim_end())
}

/// Runs the command that `text` suggests, as it stands there.
fn obey(lab: &Lab, text: &str, verb: &str) -> Ran {
    let start = text.find(&format!("davit plan {verb} ")).unwrap_or_else(|| panic!("no {verb} in:\n{text}"));
    lab.davit(&text[start..].lines().next().unwrap().split(' ').skip(1).chain(["--wait"]).collect::<Vec<_>>())
}

/// A command that keeps running, with both of its streams in one file.
struct Background {
    child: Child,
    log: String,
}

impl Background {
    fn start(lab: &Lab, arguments: &[&str]) -> Self {
        let log = lab.file("background.log", "");
        let file = || fs::File::options().append(true).open(&log).unwrap();
        Self { child: lab.command(DAVIT, arguments).stdout(file()).stderr(file()).spawn().unwrap(), log }
    }

    /// Waits until it has said this so many times.
    #[track_caller]
    fn says(&self, words: &str, times: usize) -> String {
        eventually(|| {
            let said = fs::read_to_string(&self.log).unwrap();
            if said.matches(words).count() >= times {
                Ok(said)
            } else {
                Err(format!("no {words:?} in:\n{said}"))
            }
        })
    }

    fn succeeds(&mut self) -> bool {
        eventually(|| self.child.try_wait().unwrap().ok_or("it still runs".into())).success()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn with_operations(package: Package) -> Package {
    let parameters = json!([{"name": "mode", "default": "ok", "enum": ["ok", "fail", "hold"]}, {"name": "note", "default": ""}]);
    let outputs = json!({"said": {"value": "operation.params.note"}});
    let operations = json!({
        "save": {"parameters": parameters, "outputs": outputs},
        "wipe": {"plan": "save", "parameters": parameters, "destructive": true},
    });
    package
        .template("config", &config_map("config", "a"))
        .template("work", &job("work", "{{ .Operation.Params.mode }}"))
        .plan("deploy", &["config"])
        .plan("save", &["work"])
        .key("operations", operations)
}

#[test]
fn run_checks_follows_and_prints_an_operation() {
    let lab = Lab::new("cli-run");
    install(&lab, &with_operations(typed(&lab, "1.0.0")), "").ok();
    on(&lab, "run safe").fails_with("no operation \"safe\"; its operations are save, wipe");
    on(&lab, "run save -p mode=loud").fails_with("one of ok, fail, hold");
    on(&lab, "run save -p mood=ok").fails_with("the operation save has no parameter mood");
    on(&lab, "run save --name Big").fails_with("lower-case letters");
    assert_eq!(lab.listed("operations"), Vec::<Value>::new());

    let ran = on(&lab, "run save --name one -p note=a\x1b[2Jb");
    assert_has(&ran.stderr, "main/work Succeeded");
    assert_eq!(ran.ok(), "CliRunSave/one created\nsaid: a\\u{1b}[2Jb\n");
    on(&lab, "run save --name one").fails_with("runs only once");
    let file = lab.file("arguments.yaml", "note: filed");
    assert_eq!(
        on(&lab, &format!("run CliRunSave -P {file} -o json")).json()["status"]["outputs"]["said"],
        "filed"
    );

    let failed = on(&lab, "run save --name bad -p mode=fail -o json");
    assert_eq!(serde_json::from_str::<Value>(&failed.stdout).unwrap()["status"]["state"], "Failed");
    failed.fails_with("CliRunSave/bad failed: ");
    on(&lab, "plan retry").fails_with("add --operation bad");
    on(&lab, "plan retry --operation one").fails_with("CliRunSave/one is Succeeded");
    on(&lab, "plan retry --operation bad --wait").fails_with("error: CliRunSave/x-save-");

    on(&lab, "run save --name slow -p mode=hold --no-wait").ok();
    eventually(|| {
        (lab.history("x").last().unwrap() == "save Running").then_some(()).ok_or("not running".into())
    });
    assert_has(&on(&lab, "plan cancel --wait").stderr, "CliRunSave/slow is cancelled");
    on(&lab, "plan cancel --operation slow").fails_with("has already ended: Cancelled");
    let listed = lab.davit(&["get", "operations"]).ok();
    assert!(listed.lines().any(|line| line.starts_with("slow") && line.contains("Cancelled")), "{listed}");
    assert_eq!(lab.listed("instances").len(), 1);
}

#[test]
fn a_destructive_operation_waits_for_its_own_approval() {
    let lab = Lab::new("cli-wipe");
    install(&lab, &with_operations(typed(&lab, "1.0.0")), "").ok();
    on(&lab, "plan approve").fails_with("nothing of CliWipe/x awaits approval");
    let first = on(&lab, "run wipe --name first -p mode=fail").fails_with("is destructive");
    let second = on(&lab, "run wipe --name second").fails_with("is destructive");
    on(&lab, "plan approve").fails_with("add one of: --operation first, --operation second");
    obey(&lab, &second, "cancel").ok();
    assert_eq!(lab.history("x"), ["deploy"]);

    let approved = obey(&lab, &first, "approve");
    assert_eq!(approved.stdout, "approved CliWipeWipe/first for CliWipe/x\n  mode: \"fail\"\n");
    approved.fails_with("CliWipeWipe/first failed");
    on(&lab, "plan retry --operation first --wait").fails_with("does not start until it is approved");
    on(&lab, "run wipe --approve").ok();
    assert_eq!(lab.history("x"), ["deploy", "save Failed", "save"]);
}

#[test]
fn a_run_is_approved_cancelled_and_retried() {
    let lab = Lab::new("cli-steer");
    let update = plan(json!([
        {"name": "never", "tasks": ["config"], "when": "false"},
        {"name": "gate", "tasks": ["config"], "approval": "Look first."},
        {"name": "app", "tasks": ["app"]},
    ]));
    let package = (typed(&lab, "1.0.0").parameter("name: mode, default: ok"))
        .template("config", &config_map("config", "{{ .Params.mode }}"))
        .template("app", &deployment("app", "{{ .Params.mode }}", "", ""))
        .key("plans", json!({"update": update}))
        .plan("deploy", &["config", "app"]);
    install(&lab, &package, "").ok();
    on(&lab, "plan cancel").fails_with("no plan of CliSteer/x is running");

    assert_eq!(on(&lab, "pause").ok(), "CliSteer/x paused\n");
    let mut waiting = Background::start(&lab, &["update", "--instance", "x", "-p", "mode=hold", "--wait"]);
    waiting.says("spec.davit.paused", 1);
    assert_eq!(on(&lab, "resume").ok(), "CliSteer/x resumed\n");
    waiting.says("to approve: davit plan approve --instance x -n cli-steer --run 2", 1);
    let tree = on(&lab, "plan status").ok();
    assert!(tree.lines().any(|line| line.contains("never") && line.contains("Skipped")), "{tree}");
    assert_has(&tree, "to approve: davit plan approve");
    let approved = on(&lab, "plan approve").ok();
    assert_has(&approved, "mode: (unset) -> \"hold\"\n  step main/gate: Look first.\n");

    waiting.says("main/app Running", 1);
    on(&lab, "plan cancel --run 2 --wait").ok();
    assert!(!waiting.succeeds());
    waiting.says("plan update Cancelled", 1);
    on(&lab, "plan retry --run 1").fails_with("is Succeeded");
    lab.release("x-app");
    on(&lab, "plan retry --wait").ok();
    assert_eq!(lab.history("x"), ["deploy", "update Cancelled", "update"]);
    on(&lab, "plan retry").fails_with("no failed or cancelled run");
}

fn versioned(lab: &Lab, version: &str) -> Package {
    typed(lab, version)
        .parameter("name: mode, default: ok")
        .parameter("name: storage, type: object, properties: {size: {type: quantity, default: 1Gi}, class: {type: string}}")
        .parameter(&format!("name: disk, default: d{version}, immutable: true"))
        .parameter("name: token, secret: true, default: none")
        .template("work", &job("work", "{{ .Params.mode }}"))
        .plan("deploy", &["work"])
}

#[test]
fn rollback_goes_to_the_last_inputs_that_worked() {
    let lab = Lab::new("cli-back");
    let spec = || lab.get("instance", "x")["spec"].clone();
    let installed = install(&lab, &versioned(&lab, "1.0.0"), "-p storage.class=fast -p token=hunter1");
    assert_has(&installed.stderr, "spec.davit.argumentsFrom");
    on(&lab, "rollback").fails_with("no earlier inputs that worked");
    on(&lab, "update -p storage.size=5Gi --wait").ok();
    on(&lab, "update -p mode=fail -p token=hunter2 --wait").fails_with("plan deploy failed");

    let back = on(&lab, "rollback --wait").ok();
    assert_eq!(back.lines().skip(1).collect::<Vec<_>>(), ["  spec.mode: \"fail\" -> (unset)"], "{back}");
    assert_eq!(spec(), json!({"storage": {"class": "fast", "size": "5Gi"}, "token": "hunter2"}));
    on(&lab, "rollback --wait").ok();
    assert_eq!(spec()["storage"], json!({"class": "fast"}));
    on(&lab, "rollback --to 3").fails_with("did not work");
    on(&lab, "rollback --to 99").fails_with("has no run 99");

    let second = (versioned(&lab, "2.0.0").parameter("name: extra, default: a"))
        .template("from", &config_map("from", "{{ .Previous.OperatorVersion }}"))
        .plan("upgrade", &["from", "work"]);
    on(&lab, &format!("upgrade {} -p extra=b --wait", second.path())).ok();
    assert_has(&on(&lab, "rollback --to 2 --wait").ok(), "spec.davit.version: 2.0.0 -> 1.0.0");
    let expected = json!({"storage": {"class": "fast", "size": "5Gi"}, "token": "hunter2", "davit": {"version": "1.0.0"}});
    assert_eq!(spec(), expected);

    let third = versioned(&lab, "3.0.0").key("allowRollback", json!(false));
    on(&lab, &format!("upgrade {} --wait", third.path())).ok();
    on(&lab, "rollback").fails_with("3.0.0");
    assert_eq!(spec()["davit"]["version"], "3.0.0");

    let (table, data) = (on(&lab, "plan history").ok(), on(&lab, "plan history -o json").json());
    for words in ["mode: (unset) -> \"fail\"", "token: a new secret value", "main/work  │", "█"] {
        assert_has(&table, words);
    }
    assert_eq!(
        data[2]["changes"],
        json!([{"name": "mode", "from": null, "to": "fail"}, {"name": "token", "secret": true}])
    );
    assert!(!format!("{table}{data}").contains("hunter"));
}

#[test]
fn wait_fails_when_the_instance_goes_back_by_itself() {
    let lab = Lab::new("cli-auto");
    let mut update =
        plan(json!([{"name": "work", "tasks": ["work"], "retry": {"limit": 1, "backoff": "1s"}}]));
    update["autoRollback"] = json!(true);
    let package = versioned(&lab, "1.0.0").key("plans", json!({"update": update})).plan("deploy", &["work"]);
    install(&lab, &package, "").ok();
    let said = on(&lab, "update -p mode=fail --wait").fails_with("going back, as x.cli-auto.2 failed");
    assert_has(&said, "(retry 1)");
    assert_eq!(lab.get("instance", "x").holds("Stalled").unwrap()["reason"], "RolledBack");
    on(&lab, "rollback --wait").ok();
    assert_eq!(lab.ready("x")["spec"], json!({}));
}

#[test]
fn secrets_are_rotated_and_arguments_from_elsewhere_are_respected() {
    let lab = Lab::new("cli-secret");
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: x-login}\nstringData: {p: '{{ .Params.password }}', u: '{{ .Params.user }}'}";
    let package = (typed(&lab, "1.0.0").parameter("name: password, generate: true"))
        .parameter("name: user, required: true")
        .parameter("name: old, default: a, deprecated: Use user.")
        .template("login", secret)
        .plan("deploy", &["login"])
        .key("outputs", json!({"login": {"value": "instance.name + '-login'"}}));
    assert!(install(&lab, &package, "-p user=a").ok().ends_with("CliSecret/x created\nlogin: x-login\n"));
    let before = lab.get("Secret", "x-login");
    on(&lab, "rotate user").fails_with("is not generated; these are: password");
    on(&lab, "rotate password --wait").ok();
    assert_ne!(lab.get("Secret", "x-login")["data"]["p"], before["data"]["p"]);

    lab.kubectl(&["create", "configmap", "who", "--from-literal=user=b"]).ok();
    let from =
        json!({"argumentsFrom": [{"name": "user", "configMapKeyRef": {"name": "who", "key": "user"}}]});
    let patch = json!({"spec": {"user": null, "davit": from}}).to_string();
    lab.kubectl(&["patch", "clisecret", "x", "--type=merge", "-p", &patch]).ok();
    lab.ready("x");
    let updated = on(&lab, "update -p old=b --wait");
    assert_has(&updated.stderr, "Use user.");
    updated.ok();
    on(&lab, "rollback --to 1 --wait").ok();
    assert_eq!(lab.ready("x")["spec"], json!({"davit": from}));
}

#[test]
fn a_cluster_scoped_instance_is_found_from_any_namespace() {
    let lab = Lab::new("cli-global");
    let package =
        (typed(&lab, "1.0.0").key("api", json!({"scope": "Cluster"})).parameter("name: a, default: a"))
            .task("rest", "Dummy", json!({"done": true}))
            .plan("deploy", &["rest"])
            .plan("cli-global", &["rest"])
            .key("operations", json!({"cli-global": {}}));
    // Its name must not be one that other tests use, for just that reason.
    let on = |line: &str| {
        lab.davit(&line.split(' ').chain(["--instance", "cli-global", "--wait"]).collect::<Vec<_>>())
    };
    on(&format!("install {}", package.path())).ok();
    on("update -p a=b").ok();
    on("run cli-global --name once").ok();
    on("rollback").ok();
    assert!(on("plan status").ok().starts_with("CliGlobal/cli-global, version 1.0.0\nReady\n"));
    assert_has(&lab.davit(&["get", "instances", "-A"]).ok(), "CliGlobal");
    assert_has(&lab.davit(&["get", "operations", "-A"]).ok(), "CliGlobalCliGlobal");
    on("uninstall").ok();
    lab.kubectl(&["delete", "cliglobalcliglobal", "once"]).ok();
}

#[test]
fn uninstall_needs_no_controller_to_remove_unused_operation_kinds() {
    let lab = Lab::idle("cli-alone");
    lab.install(&with_operations(typed(&lab, "1.0.0")));
    let metadata = json!({"name": "kept", "namespace": lab.name});
    lab.create(&json!({"apiVersion": "cli-alone.davit.dev/v1", "kind": "CliAloneWipe", "metadata": metadata, "spec": {"instance": "x"}}));
    lab.davit(&["uninstall", "--operator", "cli-alone", "--wait"]).ok();
    let left = lab.list("CustomResourceDefinition", "clialone");
    assert_eq!(left.iter().map(Object::name).collect::<Vec<_>>(), ["clialonewipes.cli-alone.davit.dev"]);
}

#[test]
fn dev_deploys_each_save_and_outlives_a_broken_one() {
    let lab = Lab::new("cli-dev");
    let package = (typed(&lab, "1.0.0").parameter("name: who, default: a"))
        .template("config", &config_map("config", "{{ .Params.who }}1"))
        .task("rest", "Dummy", json!({"done": true}))
        .plan("deploy", &["config"])
        .plan("update", &["rest"])
        .plan("rollback", &["no-config"]);
    let dir = package.path();
    let mut dev = Background::start(&lab, &["dev", dir, "--instance", "x", "-p", "who=b"]);
    dev.says("Watching", 1);
    let first = lab.ready("x").text(&["status", "version"]).to_owned();
    assert!(first.starts_with("1.0.0-dev-"), "{first}");

    let saves = [
        ("{{ .Params.who }}2", "b2"),
        ("{{ end }}", "b2"),
        ("{{ fail `no` }}", "b2"),
        ("{{ .Params.who }}1", "b1"),
    ];
    for (index, (value, applied)) in saves.into_iter().enumerate() {
        fs::write(format!("{dir}/templates/config.yaml"), config_map("config", value)).unwrap();
        dev.says("Watching", index + 2);
        assert_eq!(lab.get("ConfigMap", "x-config")["data"]["v"], applied);
    }
    assert_eq!(dev.says("templates/config.yaml", 2).matches("error:").count(), 2);
    assert_eq!(lab.history("x"), ["deploy", "update", "deploy", "update", "deploy"]);
    eventually(|| match lab.list("OperatorVersion", "cli-dev-").as_slice() {
        [only] if only["spec"]["version"] == first => Ok(()),
        others => Err(format!("{} versions", others.len())),
    });

    run(Command::new("kill").args(["-INT", &dev.child.id().to_string()])).ok();
    assert!(dev.succeeds());
    dev.says("davit uninstall --instance x", 1);
    lab.ready("x");
    on(&lab, &format!("upgrade {dir} --wait")).ok();
}

#[test]
fn dev_watches_a_bundles_folder() {
    let lab = Lab::new("cli-watched");
    let package = (typed(&lab, "1.0.0").template("config", &config_map("config", "a")))
        .plan("deploy", &["config"])
        .with("clusterResources: {groups: [{name: things, bundle: {folder: things}}]}");
    let dir = package.path();
    let save = |name: &str, value: &str| {
        let metadata = json!({"name": name, "namespace": lab.name});
        let object =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"v": value}});
        fs::write(format!("{dir}/things/{name}.json"), object.to_string()).unwrap();
    };
    fs::create_dir(format!("{dir}/things")).unwrap();
    let dev = Background::start(&lab, &["dev", dir, "--instance", "x"]);
    dev.says("it has no objects", 1);
    for (name, value) in [("a", "1"), ("a", "22"), ("b", "1")] {
        save(name, value);
        lab.until("ConfigMap", name, |object| object["data"]["v"] == value);
    }
}

/// On a control plane of its own, since it meddles with Davit's CRDs.
#[test]
fn the_controller_brings_only_older_crds_up_to_date() {
    let (lab, dir) = (Lab::idle("cli-crds"), scratch());
    let sandbox = runtime()
        .block_on(davit_sandbox::Sandbox::start(dir.path(), programs(), &Default::default()))
        .unwrap();
    let config = sandbox.kubeconfig().to_str().unwrap();
    let kubectl =
        |line: &str| lab.kubectl(&line.split(' ').chain(["--kubeconfig", config]).collect::<Vec<_>>()).ok();
    let start =
        || Background::start(&lab, &["controller", "--kubeconfig", config]).says("controller started", 1);
    let (runs, revision, digest) = ("crd planexecutions.davit.dev", marks::REVISION, marks::DIGEST);
    lab.davit(&["init", "--crd-only", "--kubeconfig", config]).ok();
    assert!(!start().contains("up to date"));

    kubectl("delete crd planschedules.davit.dev");
    kubectl(&format!("annotate --overwrite {runs} {revision}=999 {digest}=later"));
    assert!(!start().contains("up to date"));
    assert!(!kubectl("get crds").contains("planschedules"));

    kubectl(&format!("annotate {runs} {revision}- {digest}-"));
    kubectl("create clusterrole reader --verb=get,list,watch --resource=crds");
    kubectl("create clusterrolebinding reader --clusterrole=reader --user=reader");
    let mut limited = davit_yaml::from_str(&fs::read_to_string(config).unwrap()).unwrap();
    limited["users"][0]["user"]["as"] = json!("reader");
    let limited = lab.file("limited", &limited.to_string());
    eventually(|| {
        let said = lab.davit(&["controller", "--kubeconfig", &limited]).fails_with("forbidden");
        if said.contains("run `davit init --crd-only`") { Ok(()) } else { Err(said) }
    });

    assert_eq!(start().matches("brought up to date").count(), 2);
    assert_has(&kubectl("get crds"), "planschedules");
}

#[test]
fn history_puts_a_failed_change_and_its_reversal_on_their_own_runs() {
    let lab = Lab::new("cli-reversal");
    let package = versioned(&lab, "1.0.0").template("save", &job("save", "ok")).plan("save", &["save"]);
    install(&lab, &package.with("operations: {save: {}}"), "").ok();
    on(&lab, "update -p mode=fail --wait").fails_with("failed");
    on(&lab, "run save").ok();
    on(&lab, "rollback --wait").ok();
    let data = on(&lab, "plan history -o json").json();
    let changes: Vec<_> = data.items(&[])[1..].iter().map(|run| &run["changes"]).collect();
    let mode = |from: Option<&str>, to: Option<&str>| json!([{"name": "mode", "from": from, "to": to}]);
    assert_eq!(changes, [&mode(None, Some("fail")), &json!([]), &mode(Some("fail"), None)]);
}
