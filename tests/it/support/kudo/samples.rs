//! Packages for KUDO to have run.

use crate::support::node::BUSYBOX;
use crate::support::*;

/// A workload that mounts the ConfigMap `config`, has a random pod label, and has a variable and a pod annotation while
/// `DEBUG` is on.
fn workload(kind: &str, suffix: &str, config: &str, rest: &str) -> String {
    let text = r#"apiVersion: apps/v1
kind: KIND
metadata:
  name: {{ .Name }}-SUFFIX
spec:
  replicas: {{ .Params.REPLICAS }}
  selector:
    matchLabels: {app: "{{ .Name }}-SUFFIX"}
  template:
    metadata:
      labels: {app: "{{ .Name }}-SUFFIX", drawn: "lot-{{ randAlpha 8 }}"}
      {{- if ne .Params.DEBUG "false" }}
      annotations: {example.com/debug: "{{ .Params.DEBUG }}"}
      {{- end }}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: IMAGE
          ports: [{containerPort: 80}]
          resources: {requests: {cpu: 0.001}}
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- if ne .Params.DEBUG "false" }}
            - {name: DEBUG, value: "{{ .Params.DEBUG }}"}
            {{- end }}
            {{- if .Params.EXTRA }}
            - {name: EXTRA, value: "{{ .Params.EXTRA }}"}
            {{- end }}
          volumeMounts: [{name: config, mountPath: /config}MOUNT]
      volumes: [{name: config, configMap: {name: "CONFIG"}}]
"#;
    let text =
        text.replace("MOUNT", if kind == "StatefulSet" { ", {name: data, mountPath: /data}" } else { "" });
    text.replace("KIND", kind).replace("SUFFIX", suffix).replace("IMAGE", BUSYBOX).replace("CONFIG", config)
        + rest
}

fn role(name: &str) -> String {
    let head = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole";
    format!(
        "{head}\nmetadata:\n  name: {name}\nrules: [{{apiGroups: [''], resources: [nodes], verbs: [get]}}]\n"
    )
}

fn with_workload(name: &str) -> Package {
    Package::new(name, "1.0.0")
        .parameter("name: REPLICAS, default: 1")
        .parameter("name: DEBUG, type: boolean, default: true")
        .parameter("name: EXTRA, required: false")
        .parameter("name: NOTE, default: first")
        .template("note", &config_map("note", "{{ .Params.NOTE }}"))
}

/// A StatefulSet `db` with claims, a Deployment `api`, the ConfigMap that they mount, and one, `note`, that they do not.
/// `cleanup` leaves the ConfigMap `farewell`.
pub fn store(name: &str) -> Package {
    let claims = "  serviceName: {{ .Name }}-db\n  volumeClaimTemplates:\n    - metadata: {name: data}\n      \
                  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n";
    let service = "apiVersion: v1\nkind: Service\nmetadata:\n  name: {{ .Name }}-db\n\
                   spec: {ports: [{port: 80}], selector: {app: \"{{ .Name }}-db\"}}\n";
    let secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Name }}-key\nstringData: {key: {{ randAlphaNum 16 | quote }}}\n";
    with_workload(name)
        .key("appVersion", json!("2.4"))
        .parameter("name: GREETING, default: hello")
        .parameter("name: ZONE, default: a, immutable: true")
        .template("config", &config_map("config", "{{ .Params.GREETING }}"))
        .template("service", service)
        .template("key", secret)
        .template("db", &workload("StatefulSet", "db", "{{ .Name }}-config", claims))
        .template("api", &workload("Deployment", "api", "{{ .Name }}-config", ""))
        .plan("deploy", &["config+note+service+key", "db+api"])
        .template(
            "farewell",
            &config_map("farewell", "bye")
                .replace("metadata:", "metadata:\n  annotations: {davit.dev/keep: 'true'}"),
        )
        .plan("cleanup", &["farewell"])
}

/// A child [`store`], a Deployment `web` that mounts a Pipe's result, and a ClusterRole.
pub fn shop() -> Package {
    let pod = "apiVersion: v1\nkind: Pod\nspec:\n  volumes: [{name: out, emptyDir: {}}]\n  \
               initContainers: [{name: make, image: none, volumeMounts: [{name: out, mountPath: /out}]}]\n";
    let files = json!([
        {"file": "/out/index.html", "kind": "ConfigMap", "key": "page"},
        {"envFile": "/out/env", "kind": "Secret", "key": "api_token"},
    ]);
    let child = json!({"package": "store", "operatorVersion": "1.0.0", "appVersion": "2.4", "parameterFile": "store.yaml"});
    with_workload("shop")
        .file("templates/pod.yaml", pod)
        .file("templates/store.yaml", "NOTE: {{ .Params.NOTE }} of {{ .Name }}\nREPLICAS: 1\n")
        .task("make", "Pipe", json!({"pod": "pod.yaml", "pipe": files}))
        .task("store", "KudoOperator", child)
        .template("role", &role("{{ .Name }}-reader"))
        .template("web", &workload("Deployment", "web", "{{ .Pipes.page }}", ""))
        .plan("deploy", &["make", "store", "role+note+web"])
        .plan("upgrade", &["make", "web"])
}

/// The ConfigMap `first` with a ClusterRole that all instances share, the Job `work`, whose pod does as `MODE` says, and the ConfigMap `last`.
pub fn batch() -> Package {
    Package::new("batch", "1.0.0")
        .parameter("name: MODE, default: ok")
        .template("first", &format!("{}---\n{}", config_map("first", "1"), role("batches")))
        .template("work", &job("work", "{{ .Params.MODE }}"))
        .template("last", &config_map("last", "3"))
        .plan("deploy", &["first", "work", "last"])
}
