//! The binary as `kubectl kudo` and `kubectl davit`.

use crate::support::*;

fn shop(version: &str) -> Package {
    (Package::new("shop", version).key("appVersion", json!("2.0")).key("kubernetesVersion", json!("1.20.0")))
        .parameter("name: SIZE, default: 1")
        .parameter("name: DISK, default: 5Gi, immutable: true")
        .template("own", &config_map("own", "{{ .OperatorVersion }} {{ .Params.SIZE }}"))
        .task("store", "KudoOperator", json!({"package": "./store"}))
        .task("fail", "Dummy", json!({"wantErr": true, "fatal": true}))
        .plan("deploy", &["store", "own"])
        .plan("check", &["own"])
        .plan("crash", &["fail"])
}

fn write(tree: &Tree, version: &str) {
    let store = Package::new("store", version).template("own", &config_map("own", "{{ .OperatorVersion }}"));
    tree.add("shop", &shop(version)).add("shop/store", &store.plan("deploy", &["own"]));
}

#[test]
fn an_old_script_runs_on_kudos_objects() {
    let (lab, tree) = (Lab::apart("scripts"), Tree::new());
    let path = tree.path("bin");
    std::fs::create_dir(&path).unwrap();
    ["kubectl-kudo", "kubectl-davit"]
        .iter()
        .for_each(|name| std::os::unix::fs::symlink(DAVIT, path.join(name)).unwrap());
    let kubectl = |line: &str| {
        let mut command = tree.command(programs().kubectl.to_str().unwrap(), &format!("{line} -n scripts"));
        run(command.env("PATH", &path).env("KUBECONFIG", lab.kubeconfig()))
    };
    let value = |name| lab.get("ConfigMap", name)["data"]["v"].clone();
    write(&tree, "1.0.0");

    kubectl("kudo install ./shop").fails_with("run `kubectl kudo init`");
    assert_has(&kubectl("kudo init --dry-run -o yaml").ok(), "name: instances.kudo.dev");
    kubectl("kudo init --verify").fails_with("instances.kudo.dev");
    let init = kubectl("kudo init --unsafe-self-signed-webhook-ca --wait --kudo-image x --version 0.19.0");
    for note in [
        "--kudo-image has no effect",
        "any namespace can act as a cluster administrator",
        "kubectl kudo controller",
    ] {
        assert_has(&init.stderr, note);
    }
    kubectl("kudo init --verify").ok();
    lab.start_with(&["--no-default-packages", "--no-webhook"]);

    tree.write("big.yaml", "SIZE: 1048576\n");
    kubectl("kudo install ./shop -p TYPO=1").fails_with("TYPO");
    kubectl("kudo install ./shop --dry-run").fails_with("type the command with `davit`");
    let installed = kubectl(
        "kudo install ./shop --instance=a -P big.yaml --wait=true --skip-instance=false --validate-install",
    )
    .ok();
    assert_has(&installed, "operatorversion scripts/shop-2.0-1.0.0 created\ninstance scripts/a created\n");
    assert_eq!([value("a-own"), value("a-store-own")], ["1.0.0 1048576", "1.0.0"]);
    let instance = kubectl("get instances.kudo.dev a -o json").json();
    assert_eq!(instance["spec"]["parameters"], json!({"SIZE": "1048576"}));
    kubectl("kudo install ./shop --instance a").fails_with("already exists");
    assert_has(
        &kubectl("kudo get all").ok(),
        "├── shop\n│   └── shop-2.0-1.0.0\n│       └── a\n└── store\n    └── store-1.0.0\n        └── a-store\n",
    );
    assert_eq!(kubectl("kudo get instances -o json").json()[0]["apiVersion"], "kudo.dev/v1beta1");

    kubectl("kudo update --instance a -p SIZE=010 --wait").ok();
    assert_eq!(value("a-own"), "1.0.0 010");
    kubectl("kudo update --instance a -p DISK=9Gi").fails_with("immutable");
    kubectl("kudo upgrade ./shop --instance a").fails_with("is not later");
    write(&tree, "1.1.0");
    kubectl("kudo upgrade ./shop --instance a").ok();
    let status = kubectl("kudo plan status --instance a --wait").ok();
    assert_eq!([value("a-own"), value("a-store-own")], ["1.1.0 010", "1.1.0"]);
    for line in [
        "Plan deploy (serial strategy) [COMPLETE]",
        "Plan check (serial strategy) [NOT ACTIVE]",
        "Step own [COMPLETE]",
    ] {
        assert_has(&status, line);
    }

    for _ in 0..2 {
        kubectl("kudo plan trigger --instance a --name check --wait").ok();
    }
    assert_eq!(kubectl("davit plan history --instance a -o json").json().as_array().unwrap().len(), 5);
    kubectl("kudo plan trigger --instance a --name deploy --wait").ok();
    kubectl("kudo update --instance a -p SIZE=2 --wait --wait-time 100").ok();
    assert_eq!(value("a-own"), "1.1.0 2");
    kubectl("kudo plan trigger --instance a --name crash --wait").fails_with("plan crash has failed");
    assert_has(&kubectl("kudo plan history --instance a").ok(), "(FATAL_ERROR)");
    assert_eq!(
        kubectl("kudo plan status --instance a -o json").json()["planStatus"]["check"]["status"],
        "COMPLETE"
    );

    kubectl("kudo install shop --in-cluster --operator-version 1.0.0 --instance b --wait").ok();
    assert_eq!(value("b-store-own"), "1.0.0");
    kubectl("kudo uninstall --instance a --wait").ok();
    assert_eq!([lab.find("ConfigMap", "a-own"), lab.find("ConfigMap", "a-store-own")], [None, None]);

    // A name is the repository's, and a typed package has no place in KUDO's objects.
    kubectl("kudo install mysql").fails_with("no repository is in use");
    tree.davit("package new typed -d typed").ok();
    kubectl("kudo install ./typed").fails_with("use `davit install`");
    assert_has(&kubectl("kudo install --help").ok(), "Example: kubectl kudo install");
    assert_has(&kubectl("davit get instances").ok(), "Shop");
}

#[test]
fn flags_without_a_meaning_say_what_to_use_and_completions_know_the_commands() {
    offline(&["test", "--start-kind"]).fails_with("kind create cluster");
    let tree = Tree::new();
    tree.davit("init --client-only --home new").ok();
    assert_has(&tree.davit("repo list --home new").ok(), "*community");
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&offline(&["completion", shell]).ok(), "create-namespace");
    }
    let script = offline(&["completion", "bash"]).ok();
    tree.write(
        "try",
        script + "\nCOMP_WORDS=(davit package ve); COMP_CWORD=2; _davit davit ve package; echo $COMPREPLY",
    );
    assert_eq!(run(&mut tree.command("bash", "try")).ok(), "verify\n");
}
