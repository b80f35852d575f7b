//! What the API server makes of the objects that packages render.

use davit_cluster::Identity;

use crate::support::*;

const REMOVED_APIS: &str = r#"
apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata: {name: widgets.old.k8s.io}
spec:
  group: old.k8s.io
  version: v1
  names: {kind: Widget, plural: widgets}
  additionalPrinterColumns: [{name: Size, type: string, JSONPath: .spec.size}]
  validation:
    openAPIV3Schema:
      properties:
        metadata: {type: object, description: More than v1 allows.}
        kind: {description: Has no type.}
        spec:
          properties:
            port: {anyOf: [{type: string}, {type: integer}]}
            list: {type: array, anyOf: [{items: {type: string}}]}
            free: {type: object, additionalProperties: true}
            mode: {type: string, oneOf: [{enum: [a], description: A.}], not: {type: string, enum: [b]}}
            blank:
            text: {type: string}
            ports:
              type: array
              x-kubernetes-list-type: map
              x-kubernetes-list-map-keys: [protocol]
              items: {type: object, properties: {protocol: {type: string}}}
---
{apiVersion: old.k8s.io/v1, kind: Widget, metadata: {name: w}, spec: {port: 80, undeclared: kept, free: {a: {b: c}}, text: }}
---
{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: p}, spec: {minAvailable: 1, selector: {matchLabels: {a: b}}}}
---
{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: p}}
---
{apiVersion: rbac.authorization.k8s.io/v1beta1, kind: Role, metadata: {name: r}, rules: []}
---
apiVersion: rbac.authorization.k8s.io/v1alpha1
kind: RoleBinding
metadata: {name: r}
roleRef: {kind: Role, name: r, apiGroup: rbac.authorization.k8s.io}
subjects: [{kind: User, name: u, apiVersion: rbac.authorization.k8s.io/v1alpha1}]
---
apiVersion: batch/v1beta1
kind: CronJob
metadata: {name: c}
spec:
  schedule: "0 0 1 1 *"
  suspend: true
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: none}]}}}}
---
apiVersion: extensions/v1beta1
kind: Ingress
metadata: {name: i}
spec:
  backend: {serviceName: a, servicePort: 80}
  rules: [{http: {paths: [{path: /, backend: {serviceName: b, servicePort: web}}]}}]
---
apiVersion: autoscaling/v2beta1
kind: HorizontalPodAutoscaler
metadata: {name: h}
spec:
  maxReplicas: 2
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}
  metrics:
    - {type: Resource, resource: {name: cpu, targetAverageUtilization: 50}}
    - {type: Pods, pods: {metricName: m, targetAverageValue: 1k}}
    - {type: External, external: {metricName: e, metricSelector: {matchLabels: {a: b}}, targetValue: 2}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: ValidatingWebhookConfiguration
metadata: {name: removed-apis}
webhooks: [{name: a.example.com, clientConfig: {service: {namespace: removed-apis, name: none}}, rules: []}]
---
apiVersion: extensions/v1beta1
kind: DaemonSet
metadata: {name: d}
spec: {template: {metadata: {labels: {app: d}}, spec: {containers: [{name: c, image: none}]}}}
"#;

#[test]
fn removed_apis_are_accepted_once_translated() {
    let lab = Lab::new("removed-apis");
    let package = lab.package("1.0.0").template("old", REMOVED_APIS).plan("deploy", &["old"]);
    lab.davit(&["install", package.path(), "--instance", "x", "--wait"]).ok();
    let warnings = lab.runs("x").remove(0).status.warnings.join("\n");
    assert_has(&warnings, "CronJob/c: Kubernetes has removed batch/v1beta1, so it is applied as batch/v1");
    assert_has(&warnings, "PodSecurityPolicy/p is left out");
    assert!(!warnings.contains("does not know the field"), "a shape was left as it was:\n{warnings}");
    assert_eq!(
        lab.kubectl(&["get", "widget.old.k8s.io", "w", "-o", "json"]).json()["spec"],
        json!({"port": 80, "undeclared": "kept", "free": {"a": {"b": "c"}}})
    );

    lab.davit(&["uninstall", "--instance", "x", "--wait"]).ok();
    lab.kubectl(&["get", "validatingwebhookconfiguration", "removed-apis"]).fails_with("not found");
    assert!(!lab.get("CustomResourceDefinition", "widgets.old.k8s.io").is_terminating());
}

#[test]
fn unknown_fields_are_dropped_with_a_warning_on_create_and_on_update() {
    let lab = Lab::new("unknown-fields");
    let app = deployment(
        "app",
        "",
        "colour: red, env: [{name: A, value: \"{{ .Params.A }}\", odd.key: 1}], args: null",
        "flavour: {a: b}",
    );
    lab.install(&lab.package("1.0.0").parameter("name: A").template("app", &app).plan("deploy", &["app"]));
    for value in ["one", "two"] {
        lab.put("x", json!({"a": value}));
        lab.ready("x");
        assert_eq!(
            lab.get("Deployment", "x-app")["spec"]["template"]["spec"]["containers"][0]["env"],
            json!([{"name": "A", "value": value}])
        );
        let warnings = lab.runs("x").pop().unwrap().status.warnings;
        assert_eq!(warnings.len(), 3);
        assert_has(
            &warnings[0],
            "templates/app.yaml:1: Deployment/x-app: the cluster does not know the field spec.template.spec.",
        );
    }
}

#[test]
fn every_built_in_workload_is_awaited() {
    let lab = Lab::new("workloads");
    let held = |kind: &str| deployment(&kind.to_lowercase(), "hold", "", "").replace("Deployment", kind);
    let without = |text: String, key: &str| {
        text.lines().filter(|line| !line.trim().starts_with(key)).collect::<Vec<_>>().join("\n")
    };
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: x-pod, labels: {app: x-pod}, annotations: {sandbox.davit.dev/simulate: hold}}\n\
               spec: {containers: [{name: c, image: none}]}";
    let workloads = [
        ("Deployment", held("Deployment")),
        ("StatefulSet", held("StatefulSet") + "  updateStrategy: {type: OnDelete}\n"),
        ("DaemonSet", without(held("DaemonSet"), "replicas")),
        ("ReplicaSet", held("ReplicaSet")),
        (
            "ReplicationController",
            without(held("ReplicationController"), "selector").replace("apps/v1", "v1"),
        ),
        ("Job", job("job", "hold")),
        ("Pod", pod.into()),
    ];
    let package =
        workloads.iter().fold(lab.package("1.0.0"), |package, (kind, text)| package.template(kind, text));
    lab.install(&package.plan("deploy", &workloads.each_ref().map(|(kind, _)| *kind)));
    lab.put("x", json!({}));
    for (kind, _) in workloads {
        let name = format!("x-{}", kind.to_lowercase());
        lab.waiting("x", &format!("{kind}/{name}: {}", if kind == "Pod" { "not ready" } else { "0 of 1" }));
        lab.release(&name);
    }
    lab.ready("x");
}

#[test]
fn a_cluster_scoped_object_is_shared_and_goes_with_its_last_holder() {
    let lab = Lab::new("sharing");
    let role = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: sharing}\n\
                rules: [{apiGroups: [''], resources: [nodes], verbs: [\"{{ .Params.VERB }}\"]}]";
    lab.install(
        &lab.package("1.0.0")
            .parameter("name: VERB, default: get")
            .template("role", role)
            .plan("deploy", &["role"]),
    );
    for name in ["a", "b"] {
        lab.put(name, json!({}));
    }
    lab.ready("a");
    lab.ready("b");
    lab.put("b", json!({"verb": "list"}));
    lab.stalled("b", "ClusterRole/sharing: it is held with other content by Sharing sharing/a");
    // Once all holders want the same, it changes.
    lab.put("a", json!({"verb": "list"}));
    lab.ready("a");
    lab.ready("b");
    lab.put("b", json!({"verb": "watch"}));
    lab.stalled("b", "held with other content");
    lab.davit(&["uninstall", "--instance", "a", "--wait"]).ok();
    lab.ready("b");
    assert_eq!(lab.get("ClusterRole", "sharing")["rules"][0]["verbs"], json!(["watch"]));
    lab.davit(&["uninstall", "--instance", "b", "--wait"]).ok();
    assert_eq!(lab.find("ClusterRole", "sharing"), None);
}

#[test]
fn a_kind_whose_crd_comes_later_is_waited_for() {
    let lab = Lab::new("late-kind");
    let gadget = "{apiVersion: late.example.com/v1, kind: Gadget, metadata: {name: g}}";
    lab.install(&lab.package("1.0.0").template("gadget", gadget).plan("deploy", &["gadget"]));
    lab.put("x", json!({}));
    lab.stalled("x", "templates/gadget.yaml:1: the cluster does not serve Gadget in late.example.com/v1");
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    lab.create(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "gadgets.late.example.com"},
        "spec": {"group": "late.example.com", "scope": "Namespaced", "names": {"kind": "Gadget", "plural": "gadgets"}, "versions": [version]},
    }));
    lab.ready("x");
    assert_eq!(lab.history("x"), ["deploy"]);
}

#[test]
fn a_client_is_judged_by_the_identity_that_it_carries() {
    let lab = Lab::idle("identity");
    let client = lab
        .client()
        .acting_as(Identity::ServiceAccount { namespace: "identity".into(), name: "deployer".into() });
    let object =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c", "namespace": "identity"}});
    let create = || runtime().block_on(client.create(&object)).map_err(|error| error.to_string());
    assert_has(&create().unwrap_err(), "system:serviceaccount:identity:deployer\" cannot create");
    lab.kubectl(&["create", "role", "maker", "--verb=create", "--resource=configmaps"]).ok();
    lab.kubectl(&["create", "rolebinding", "maker", "--role=maker", "--serviceaccount=identity:deployer"])
        .ok();
    eventually(create);
}

#[test]
fn what_the_cluster_filled_in_does_not_break_the_next_run() {
    let lab = Lab::new("filled-in");
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c},\n\
                 spec: {volumeName: '', accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let app = deployment("app", "", "env: [{name: A, value: a}, {name: A, value: b}]", "")
        + "  strategy: {type: {{ .Params.TYPE }}}\n";
    let package = lab.package("1.0.0").parameter("name: TYPE").template("claim", claim).template("app", &app);
    lab.install(&package.plan("deploy", &["claim+app"]));
    for strategy in ["RollingUpdate", "Recreate", "RollingUpdate"] {
        lab.put("x", json!({"type": strategy}));
        lab.ready("x");
        assert_eq!(lab.get("Deployment", "x-app")["spec"]["strategy"]["type"], strategy);
    }
}

#[test]
fn a_claim_that_binds_on_first_use_is_healthy_once_its_class_exists() {
    let lab = Lab::new("late-class");
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c},\n\
                 spec: {storageClassName: late, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    lab.install(&lab.package("1.0.0").template("claim", claim).plan("deploy", &["claim"]));
    lab.put("x", json!({}));
    lab.waiting("x", "there is no storage class late");
    lab.create(&json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "late"},
        "provisioner": "example.com/none",
        "volumeBindingMode": "WaitForFirstConsumer",
    }));
    lab.ready("x");
}

#[test]
fn a_job_waits_for_its_steps_configuration() {
    let lab = Lab::new("job-config");
    lab.kubectl(&["create", "configmap", "x-config"]).ok();
    let package =
        lab.package("1.0.0").template("config", &config_map("config", "")).template("job", &job("job", "ok"));
    lab.install(&package.plan("deploy", &["job+config"]));
    lab.put("x", json!({}));
    lab.stalled("x", "ConfigMap/x-config");
    assert_eq!(lab.find("Job", "x-job"), None);
    lab.kubectl(&["delete", "configmap", "x-config"]).ok();
    lab.ready("x");
}
