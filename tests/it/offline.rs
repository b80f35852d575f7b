//! Rendering, against Go's answers in the shared corpus and on files as people save them.

use std::fs;

use davit_template::{Budget, Environment, Functions, Template};

use crate::support::*;

fn read_json(path: &std::path::Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn every_corpus_plan_renders_as_go_renders_it() {
    let Some(corpus) = shared("corpus") else { return };
    let (dir, mut compared) = (scratch(), 0);
    for file in fs::read_dir(corpus.join("expected")).unwrap() {
        let expected = read_json(&file.unwrap().path());
        let package = corpus.join("packages").join(expected.text(&["package"]));
        let parameters = dir.path().join("parameters.yaml");
        fs::write(&parameters, expected["parameters"].to_string()).unwrap();
        for (plan, objects) in expected["plans"].as_object().unwrap() {
            let (instance, namespace) = (expected.text(&["instance"]), expected.text(&["namespace"]));
            let (package, parameters) = (package.to_str().unwrap(), parameters.to_str().unwrap());
            let arguments = [
                "render",
                package,
                "--instance",
                instance,
                "-n",
                namespace,
                "-P",
                parameters,
                "--plan",
                plan,
            ];
            let rendered = offline(&[&arguments[..], &["--plain", "-o", "json"]].concat()).json();
            assert!(rendered == *objects, "{package}, plan {plan}, with {}", expected["parameters"]);
            compared += 1;
        }
    }
    assert!(compared >= 31, "only {compared} plans were compared");
}

#[test]
fn templates_conform_to_go() {
    let Some(file) = shared("corpus/conformance/templates.json") else { return };
    let suite = read_json(&file);
    assert!(!suite.items(&["cases"]).is_empty());
    for case in suite.items(&["cases"]) {
        let environment = Environment { now: jiff::Timestamp::UNIX_EPOCH, seed: [0; 32] };
        let data = davit_template::Value::from_json(&suite["data"]);
        let result = Template::parse("t", case.text(&["template"]), Functions::Kudo)
            .and_then(|template| template.render(&data, &environment, &mut Budget::default()));
        // Go's errors start `template: t:LINE`.
        let line =
            case["error"].as_str().map(|error| error.split(':').nth(2).unwrap().parse::<usize>().unwrap());
        let expected = line.map_or_else(|| Ok(case.text(&["output"]).to_owned()), Err);
        assert_eq!(
            result.map(|output| output.text).map_err(|error| error.line),
            expected,
            "{}",
            case["name"]
        );
    }
}

#[test]
fn yaml_conforms_to_go() {
    let Some(file) = shared("corpus/conformance/yaml.json") else { return };
    let cases = read_json(&file);
    assert!(!cases.items(&[]).is_empty());
    for case in cases.items(&[]) {
        let read = davit_yaml::from_str(case.text(&["yaml"]));
        assert_eq!(read.as_ref().ok(), case.get("value"), "{}", case["yaml"]);
        if let Some((line, _)) =
            case.text(&["error"]).strip_prefix("yaml: line ").and_then(|rest| rest.split_once(':'))
        {
            assert_eq!(read.unwrap_err().line.to_string(), line, "{}", case["yaml"]);
        }
    }
}

fn greeter() -> Package {
    let package = Package::new("greeter", "1.0.0").parameter("name: TEXT, default: héllo");
    package.template("page", &config_map("page", "{{ .Params.TEXT }}")).plan("deploy", &["page"])
}

#[test]
fn a_package_reads_the_same_however_it_was_saved() {
    let package = greeter();
    let path = package.path();
    let outputs = || (offline(&["render", path]).ok(), offline(&["package", "manifest", path]).ok());
    let expected = outputs();
    assert_has(&expected.0, "v: héllo");
    let files = ["operator.yaml", "params.yaml", "templates/page.yaml"].map(|file| format!("{path}/{file}"));
    let texts = files.clone().map(|file| fs::read_to_string(file).unwrap());
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| {
            format!("\u{feff}{}", text.replace('\n', "\r\n"))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
    ];
    for encode in encodings {
        files.iter().zip(&texts).for_each(|(file, text)| fs::write(file, encode(text)).unwrap());
        assert_eq!(outputs(), expected);
    }
}

#[test]
fn later_argument_files_win_and_flags_win_over_files() {
    let (package, dir) = (greeter(), scratch());
    let files = [("a", "TEXT: first"), ("b", "text: 1048576")].map(|(name, text)| {
        fs::write(dir.path().join(name), text).unwrap();
        dir.path().join(name).to_str().unwrap().to_owned()
    });
    let text = |more: &[&str]| {
        let arguments = ["render", package.path(), "-o", "json", "-P", &files[0], "-P", &files[1]];
        offline(&[&arguments[..], more].concat()).json()[0]["data"]["v"].clone()
    };
    assert_eq!(text(&[]), "1048576");
    assert_eq!(text(&["-p", "TEXT=a=b"]), "a=b");
}

#[test]
fn runaway_templates_hit_a_limit_and_name_their_line() {
    let laughs: String =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "))).collect();
    for template in [
        r#"{{ define "r" }}{{ template "r" . }}{{ end }}{{ template "r" . }}"#,
        "{{ range until 2000000000 }}x{{ end }}",
        "{{ range until 9999 }}{{ range until 9999 }}{{ range until 9999 }}{{ end }}{{ end }}{{ end }}",
        r#"{{ repeat 2000000000 "boom" }}"#,
        &format!("a0: &a0 [x]\n{laughs}"),
        "{{ range until 6000 }}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}{{ end }}",
    ] {
        let package = Package::new("bomb", "1.0.0").template("bomb", template).plan("deploy", &["bomb"]);
        let error = offline(&["render", package.path()]).fails_with("error: templates/bomb.yaml:");
        assert!(["limit", "more than", "too "].iter().any(|word| error.contains(word)), "{error}");
    }
}

#[test]
fn a_packages_text_cannot_drive_the_terminal() {
    let package =
        Package::new("loud", "1.0.0").template("t", "{{ fail \"\\x1b[2Jgotcha\" }}").plan("deploy", &["t"]);
    assert!(!offline(&["render", package.path()]).fails_with("gotcha").contains('\x1b'));
}

/// A `davit.dev/v1` package with a helper, an operation and a plan for failures.
fn typed_package() -> tempfile::TempDir {
    let dir = scratch();
    let operator = "apiVersion: davit.dev/v1
name: shop
operatorVersion: 1.0.0
operations:
  load: {parameters: [{name: file, required: true, minLength: 3}]}
tasks:
  - {name: app, kind: Apply, spec: {resources: [app.yaml]}}
  - {name: load, kind: Exec, spec: {pod: '{{ include \"name\" . }}', command: [cat, '{{ upper .Operation.Params.file }}']}}
  - {name: tell, kind: Exec, spec: {pod: a, command: [echo, '{{ .Failure.Step }} {{ .Previous.OperatorVersion }}']}}
plans:
  deploy: {onFailure: tell, phases: [{name: a, steps: [{name: a, tasks: [app]}]}]}
  load: {phases: [{name: a, steps: [{name: a, tasks: [load]}]}]}
  tell: {phases: [{name: a, steps: [{name: a, tasks: [tell]}]}]}
";
    let params = "parameters:
  - {name: zones, type: array, required: true, minItems: 1, items: {pattern: '^eu-[0-9]$'}}
  - name: storage
    type: object
    properties: {size: {type: quantity, default: 1Gi}, blocks: {type: integer, default: 1048576}, class: {}}
";
    let app = "apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include \"name\" . }}
data:
  zone: {{ first .Params.zones | quote }}
  storage: \"{{ .Params.storage.size }} {{ .Params.storage.blocks }} {{ .Params.storage.class | default \"plain\" }}\"
";
    fs::create_dir(dir.path().join("templates")).unwrap();
    for (path, text) in [
        ("operator.yaml", operator),
        ("params.yaml", params),
        ("templates/app.yaml", app),
        ("templates/_names.tpl", "{{ define \"name\" }}{{ .Name }}-shop{{ end }}\n"),
    ] {
        fs::write(dir.path().join(path), text).unwrap();
    }
    dir
}

#[test]
fn typed_parameters_and_helpers_reach_templates() {
    let dir = typed_package();
    let render = |more: &[&str]| {
        offline(&[&["render", dir.path().to_str().unwrap(), "--instance", "a", "-o", "json"], more].concat())
    };
    let objects = render(&["-p", "zones=[eu-1]"]).json();
    assert_eq!(objects[0].name(), "a-shop");
    assert_eq!(objects[0]["data"], json!({"zone": "eu-1", "storage": "1Gi 1048576 plain"}));
    render(&["-p", "zones=[eu-1, us]"]).fails_with("parameter zones (spec.zones[1]) must be a match for");
    render(&[]).fails_with("parameter zones (spec.zones) is required");
}

#[test]
fn a_plan_is_not_faulted_for_what_only_a_run_has() {
    let dir = typed_package();
    let manifest = || offline(&["package", "manifest", dir.path().to_str().unwrap()]);
    let sound = manifest();
    assert_eq!((sound.success, sound.stderr.as_str()), (true, ""));

    // No stand-in matches the pattern of zones, and the plans are tried all the same.
    let path = dir.path().join("operator.yaml");
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("Params.file", "Params.fil")).unwrap();
    assert_has(&manifest().stderr, "plan load does not render: operator.yaml:8: ");
}
