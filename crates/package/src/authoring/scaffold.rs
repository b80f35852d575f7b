//! A first package, which deploys and has a test.

use davit_api::catalog::Files;
use serde_json::json;

use crate::{Dialect, Package, Problem};

const OPERATOR: &str = "kubernetesVersion: 1.30.0
tasks:
  - name: app
    kind: Apply
    spec:
      resources: [app.yaml]
plans:
  deploy:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps:
          - name: app
            tasks: [app]
";

const PARAMS: &str = "parameters:
  - name: replicas
    description: How many pods run.
    type: integer
    default: 1
  - name: image
    description: The image of their container.
    type: string
    default: busybox:1.37
";

const APP: &str = r#"apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Name }}
spec:
  replicas: {{ .Params.replicas }}
  selector:
    matchLabels:
      app: {{ .Name | quote }}
  template:
    metadata:
      labels:
        app: {{ .Name | quote }}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: {{ .Params.image | quote }}
          command: [httpd, -f, -p, "8080"]
"#;

const ASSERT: &str = "apiVersion: apps/v1
kind: Deployment
metadata:
  name: example
status:
  readyReplicas: 2
";

/// The files of its folder.
pub fn scaffold(dialect: Dialect, name: &str, version: &str, description: &str) -> Result<Files, Problem> {
    let api_version =
        if dialect == Dialect::Kudo { davit_api::kudo::API_VERSION } else { davit_api::API_VERSION };
    let head =
        |file| format!("# yaml-language-server: $schema=.schemas/{file}.json\napiVersion: {api_version}\n");
    let about = [("name", name), ("description", description), ("operatorVersion", version)];
    let about = about
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(key, text)| davit_yaml::to_string(&json!({*key: text})));
    let mut files = Files::from([
        ("operator.yaml".into(), head("operator") + &about.collect::<String>() + OPERATOR),
        ("params.yaml".into(), head("params") + PARAMS),
        ("templates/app.yaml".into(), APP.into()),
    ]);
    let api = Package::load(files.clone())?.api;
    let instance = format!(
        "apiVersion: {}\nkind: {}\nmetadata:\n  name: example\nspec:\n  replicas: 2\n",
        api.api_version(),
        api.kind
    );
    files.extend([
        ("tests/deploy/00-install.yaml".into(), instance),
        ("tests/deploy/00-assert.yaml".into(), ASSERT.into()),
        (".schemas/operator.json".into(), format!("{:#}\n", super::editor_schema(true))),
        (".schemas/params.json".into(), format!("{:#}\n", super::editor_schema(false))),
    ]);
    Ok(files)
}
