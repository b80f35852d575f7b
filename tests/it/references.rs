//! References between instances, and to Secrets and ConfigMaps.

use crate::support::*;

const SEEN: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: \"{{ .Name }}-seen\"}\ndata:
  peer: {{ with .References.peer }}{{ quote .params.colour }}{{ else }}none{{ end }}
  output: {{ dig \"outputs\" \"shout\" \"none\" (.References.peer | default dict) | quote }}
  second: {{ .References.second | default \"none\" }}
  fans: {{ toJson .References.fans | quote }}";

fn nodes(lab: &Lab) -> Package {
    let operator = &lab.name;
    let references = format!(
        "references:
  peer: {{operator: {operator}, name: params.peer}}
  second: {{operator: {operator}, name: 'references.peer.?params.peer.orValue(\"\")', value: object.metadata.name}}
  fans: {{operator: {operator}, where: object.spec.peer == instance.name, value: object.metadata.name}}
  sane: {{fault: \"params.peer == instance.name ? 'it names itself' : ''\"}}\n"
    );
    lab.package("1.0.0")
        .typed()
        .parameter("name: peer, default: ''")
        .parameter("name: colour, default: red")
        .parameter("name: simulate, default: ok")
        .parameter("name: token, default: none, secret: true")
        .template("seen", SEEN)
        .template("app", &deployment("app", "{{ .Params.simulate }}", "", ""))
        .template("farewell", &job("farewell", "hold"))
        .task("peer", "Wait", json!({"reference": "peer", "until": "state.deployed || 'main' in state.phases"}))
        .plan("deploy", &["seen", "app"])
        .push(&["plans", "deploy", "phases"], json!({"name": "join", "steps": [{"name": "peer", "tasks": ["peer"]}]}))
        .plan("cleanup", &["farewell"])
        .with(
            "outputs: {shout: {value: params.colour.upperAscii()}}
status:
  fields: {fans: {type: array, value: references.fans}, phase: {value: \"state.ready ? 'Running' : 'Provisioning'\"}}
  conditions: [{type: Peer, holds: has(references.peer), message: state.reason}]",
        )
        .append(&references)
}

#[test]
fn instances_read_each_other_in_a_cycle_and_outlive_each_other() {
    let lab = Lab::new("ref-nodes");
    lab.install(&nodes(&lab));
    lab.put("a", json!({"peer": "a"}));
    lab.stalled("a", "it names itself");
    lab.put("a", json!({"peer": "b"}));
    let stalled = lab.stalled("a", "the reference peer names the ref-nodes instance b, which does not exist");
    assert_eq!(stalled.condition("Peer").unwrap()["status"], "False");
    assert_eq!((&stalled["status"]["phase"], lab.history("a").len()), (&json!("Provisioning"), 0));

    lab.put("b", json!({"peer": "a", "colour": "x: [y", "simulate": "hold", "token": "s3cret-token"}));
    lab.waiting("a", "step join/peer: RefNodes/b: waits until");
    let seen = |name: &str| lab.get("ConfigMap", &format!("{name}-seen"))["data"].take();
    assert_eq!((&seen("a")["peer"], &seen("a")["second"]), (&json!("x: [y"), &json!("a")));
    lab.release("b-app");
    lab.until("ConfigMap", "b-seen", |map| map["data"]["output"] == "RED");
    lab.until("ConfigMap", "a-seen", |map| map["data"]["output"] == "X: [Y");
    lab.ready("b");
    assert!(lab.ready("a").holds("Peer").is_some());
    assert!(!json!(lab.list("PlanExecution", "")).to_string().contains("s3cret-token"));

    // A newcomer changes the reverse reference of a, and nothing that b reads.
    let runs = lab.runs("b").len();
    lab.put("c", json!({"peer": "a"}));
    lab.until("instance", "a", |a| {
        a["status"]["fans"] == json!(["b", "c"]) && a["status"]["phase"] == "Running"
    });
    assert_eq!(seen("a")["fans"], r#"["b","c"]"#);
    assert_eq!(lab.runs("a").last().unwrap().spec.cause.to_string(), "the reference fans changed");
    lab.ready("c");
    assert_eq!((lab.runs("b").len(), lab.get("Deployment", "a-app").generation()), (runs, 1));

    // Nor does a neighbour's slip or restore, which hides for a while what it has.
    let runs = lab.runs("a").len();
    lab.put("c", json!({"peer": "a", "davit": {"version": "9.9.9"}}));
    lab.stalled("c", "9.9.9");
    lab.sync("a");
    lab.put("c", json!({"peer": "a", "davit": {"version": "1.0.0"}}));
    lab.ready("c");
    lab.kill();
    let resource = lab.get("instance", "b").key().group_kind().to_string();
    lab.kubectl(&[
        "patch",
        &resource,
        "b",
        "--subresource=status",
        "--type=merge",
        "-p",
        r#"{"status": null}"#,
    ])
    .ok();
    lab.start();
    lab.ready("b");
    lab.sync("a");
    assert_eq!(lab.runs("a").len(), runs);

    // The cleanup of c waits for a Job, until what it refers to has gone.
    lab.delete("instance", "c");
    lab.waiting("c", "plan cleanup");
    lab.mark("instance", "a", "skip-cleanup", "true");
    lab.delete("instance", "a");
    lab.gone("instance", "c");
    lab.event("CleanupSkipped", "the ref-nodes instance a, which does not exist");
    lab.stalled("b", "instance a, which does not exist");
    assert_eq!(seen("b")["peer"], "red");
}

#[test]
fn a_secret_stays_secret_and_a_value_can_be_remembered() {
    let lab = Lab::new("ref-data");
    let copy = "apiVersion: v1\nkind: Secret\nmetadata: {name: \"{{ .References.login.name }}-copy\"}
stringData:
  password: {{ .References.login.data.password | quote }}
  first: {{ .References.first }}
  quiet: {{ .References.quiet }}";
    let package = lab.package("1.0.0").typed().template("copy", copy).plan("deploy", &["copy"]).append(
        "references:
  login: {apiVersion: v1, kind: Secret, name: \"'login'\"}
  first: {apiVersion: v1, kind: ConfigMap, name: \"'old'\", optional: true, remember: true,
    value: 'last != null ? last : object.data.v'}
  quiet: {apiVersion: v1, kind: ConfigMap, name: \"'old'\", optional: true, watch: false, value: object.data.v}
  unserved: {apiVersion: none.example.com/v1, kind: Nothing, where: 'true'}\n",
    );
    let put = |kind: &str, name: &str, data: &str| {
        lab.apply(&format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}, {data}}}")).ok()
    };
    let given = lab.file("given.yaml", "login: {name: l, data: {password: p}}\nfirst: f\nquiet: q");
    offline(&["render", package.path()]).fails_with("davit render --references");
    assert_has(&offline(&["render", package.path(), "--references", &given]).ok(), "name: l-copy");

    let tabbed = lab.file("tabbed.yaml", "login:\n\tname: l\n");
    offline(&["render", package.path(), "--references", &tabbed]).fails_with("a tab");

    put("ConfigMap", "old", "data: {v: one}");
    lab.davit(&["install", package.path(), "--instance", "a"]).ok();
    lab.stalled("a", "the reference login names Secret/login, which does not exist");
    put("Secret", "login", "stringData: {password: 'first: password'}");
    lab.ready("a");
    assert_eq!(lab.secret("login-copy", "password"), "first: password");
    put("ConfigMap", "old", "data: {v: two}");
    lab.sync("a");
    assert_eq!(lab.history("a"), ["deploy"]);
    put("Secret", "login", "stringData: {password: second-password}");
    eventually(|| {
        (lab.history("a") == ["deploy", "deploy"]).then_some(()).ok_or(format!("{:?}", lab.history("a")))
    });
    assert_eq!(
        ["password", "first", "quiet"].map(|key| lab.secret("login-copy", key)),
        ["second-password", "one", "two"]
    );

    // Drift repair has the value from the run, which does not show it.
    lab.kubectl(&["delete", "secret/login-copy", "configmap/old"]).ok();
    lab.event("DriftRepaired", "Secret/login-copy");
    assert_eq!(lab.secret("login-copy", "password"), "second-password");
    let shown =
        json!([lab.get("instance", "a"), lab.list("PlanExecution", ""), lab.list("Event", ""), lab.log()]);
    assert!(!shown.to_string().contains("second-password") && !shown.to_string().contains("first: password"));
    assert!(
        lab.writes()
            .iter()
            .all(|write| !write.contains("secrets/login?") && !write.contains("configmaps/old"))
    );
}

#[test]
fn a_faulty_reference_is_refused_when_the_package_loads() {
    for (references, fault) in [
        ("a: {operator: x}", "exactly one of name and where"),
        ("a: {name: params.x}", "needs an operator, or apiVersion and kind"),
        ("a: {operator: x, kind: Secret, name: params.x}", "both an operator and a kind"),
        ("a: {value: references.b}, b: {value: '1'}", "reads references.b, which is not declared"),
        ("a: {value: last}", "needs remember: true"),
        ("a: {operator: x, name: params.key}", "cannot read the secret parameter key"),
        ("a: {operator: x, name: params.x, optinal: true}", "optional"),
        ("b: {value: '1'}", "waits for a, which is no reference to objects"),
    ] {
        let package = Package::new("faulty", "1.0.0")
            .typed()
            .parameter("name: x")
            .parameter("name: key, secret: true")
            .task("wait", "Wait", json!({"reference": "a"}))
            .plan("deploy", &["wait"])
            .append(&format!("references: {{{references}}}\n"));
        assert_has(&offline(&["render", package.path()]).fails_with(fault), "operator.yaml:");
    }
}
