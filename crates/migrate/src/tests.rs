//! What the text becomes.

use davit_api::catalog::Files;

use super::*;

fn package(version: &str) -> Package {
    let plans = "plans: {deploy: {phases: [{name: p, steps: [{name: s, tasks: [t]}]}]}}";
    let operator =
        format!("name: db\noperatorVersion: {version}\ntasks: [{{name: t, kind: Dummy}}]\n{plans}\n");
    let parameters = "parameters:
- {name: NODE_COUNT, default: 1, type: integer}
- {name: TLS, default: false, type: boolean}
- {name: NOTE, default: ''}
- {name: VERSION, default: ''}
- {name: ZONES, type: array}
- {name: LABELS, type: map}
- {name: PIN, type: integer, required: false, secret: true}";
    Package::load(Files::from([
        ("operator.yaml".into(), operator),
        ("params.yaml".into(), parameters.into()),
    ]))
    .unwrap()
}

const BACK: Direction = Direction::ToGeneric(None);

fn run(files: &[(&str, &[u8])], direction: Direction, step: Step, packages: &[Package]) -> Report {
    let source =
        |(name, bytes): &(&str, &[u8])| Source { name: (*name).into(), bytes: bytes.to_vec(), named: false };
    migrate(&files.iter().map(source).collect::<Vec<_>>(), Task { direction, step, packages, built_in: &[] })
}

fn lines(remarks: &[Remark]) -> String {
    remarks.iter().map(|remark| format!("{remark}\n")).collect()
}

/// The new text, and the warnings.
#[track_caller]
fn rewritten(text: &str, direction: Direction, step: Step) -> (String, String) {
    let mut report = run(&[("a.yaml", text.as_bytes())], direction, step, &[package("1.0.0")]);
    assert_eq!(lines(&report.faults), "");
    (String::from_utf8(report.changed.pop().unwrap().1).unwrap(), lines(&report.warnings))
}

#[track_caller]
fn becomes(old: &str, direction: Direction, new: &str) {
    let (text, warnings) = rewritten(old, direction, Step::Rewrite);
    assert!(text == new && warnings.is_empty(), "{warnings}\n{text}\n--- expected\n{new}");
}

#[track_caller]
fn both_ways(generic: &str, typed: &str) {
    becomes(generic, Direction::ToTyped, typed);
    becomes(typed, BACK, generic);
}

const KUDO: &str = r#"# Datenbank für 東京
---
kind:   ConfigMap   # untouched
apiVersion: v1
data: {a: 'b'}
---
apiVersion: kudo.dev/v1beta1
kind: Instance  # the database
metadata:
    name: one
spec:
    # pinned
    operatorVersion:
        name: db-1.0.0 # see the log
    parameters:
        # odd, for a quorum
        NODE_COUNT: "3"   # three

        "TLS": "True"
        VERSION: 'a b'
        ZONES: | # two
            # the first
            - a
            - b
        LABELS: '{tier: gold}'
        NOTE: |
            Привет # no comment
              there
        # PIN: "1"

# the end
...
---
a: 1"#;

const KUDO_TYPED: &str = r#"# Datenbank für 東京
---
kind:   ConfigMap   # untouched
apiVersion: v1
data: {a: 'b'}
---
apiVersion: db.davit.dev/v1
kind: Db  # the database
metadata:
    name: one
    annotations:
        davit.dev/kudo-version: '{"name":"db-1.0.0"}'
        davit.dev/spellings: '{"TLS":"True"}'
spec:
    # pinned
    davit:
        version: 1.0.0 # see the log
    # odd, for a quorum
    nodeCount: 3   # three

    "tls": true
    version: 'a b'
    zones: # two
        # the first
        - a
        - b
    labels: {tier: gold}
    note: |
        Привет # no comment
          there
    # PIN: "1"

# the end
...
---
a: 1"#;

#[test]
fn comments_order_quotes_and_other_documents_stay_both_ways() {
    both_ways(KUDO, KUDO_TYPED);
    both_ways(
        "apiVersion: 'davit.dev/v1'\nkind: Instance\nmetadata: {name: one}\nspec:\n  operator: db\n  version: \"1.0.0\"\n  \
         paused: true # for now\n  arguments:\n    ZONES:\n    - a # first\n    NODE_COUNT: 0x10\n",
        "apiVersion: 'db.davit.dev/v1'\nkind: Db\nmetadata: {name: one}\nspec:\n  davit:\n    version: \"1.0.0\"\n    \
         paused: true # for now\n  zones:\n  - a # first\n  nodeCount: 0x10\n",
    );
    both_ways(
        "{apiVersion: davit.dev/v1, kind: Instance, metadata: {name: one}, spec: {operator: db, arguments: {NOTE: 'a, b'}}}",
        "{apiVersion: db.davit.dev/v1, kind: Db, metadata: {name: one}, spec: {note: 'a, b'}}",
    );
    both_ways(
        "apiVersion: davit.dev/v1\nkind: Instance\nmetadata: {name: one}\nspec:\n  operator: db\n",
        "apiVersion: db.davit.dev/v1\nkind: Db\nmetadata: {name: one}\nspec: {}\n",
    );
    becomes(
        "apiVersion: davit.dev/v1\nkind: Instance\nmetadata: {name: one}\nspec:\n  operator: db # ours\n  \
         arguments: { # all\n    NOTE: a, # why\n    TLS:, NODE_COUNT: 2 } # done\n",
        Direction::ToTyped,
        "apiVersion: db.davit.dev/v1\nkind: Db\nmetadata: {name: one}\nspec:\n  # ours\n  # done\n  # all\n  note: a # why\n  nodeCount: 2\n",
    );
}

#[test]
fn json_stays_json() {
    let generic = r#"{
  "kind": "List",
  "items": [
    {
      "apiVersion": "kudo.dev/v1beta1",
      "kind": "Instance",
      "metadata": {
        "name": "one"
      },
      "spec": {
        "operatorVersion": {
          "name": "db-1.0.0"
        },
        "parameters": {
          "ZONES": "[\"a\"]",
          "NODE_COUNT": "3"
        }
      }
    }
  ]
}
"#;
    let typed = r#"{
  "kind": "List",
  "items": [
    {
      "apiVersion": "db.davit.dev/v1",
      "kind": "Db",
      "metadata": {
        "name": "one",
        "annotations": {
          "davit.dev/kudo-version": "{\"name\":\"db-1.0.0\"}"
        }
      },
      "spec": {
        "davit": {
          "version": "1.0.0"
        },
        "zones": ["a"],
        "nodeCount": 3
      }
    }
  ]
}
"#;
    both_ways(generic, typed);
    both_ways(&generic.replace("  ", "\t"), &typed.replace("  ", "\t"));
}

#[test]
fn an_export_loses_what_the_cluster_added() {
    let exported = "apiVersion: v1
kind: List
items:
- apiVersion: kudo.dev/v1beta1
  kind: Instance
  metadata:
    annotations:
      davit.dev/migrate: typed
      kubectl.kubernetes.io/last-applied-configuration: |
        {\"kind\":\"Instance\"}
    creationTimestamp: \"2021-01-01T00:00:00Z\"
    finalizers:
    - kudo.dev.instance.cleanup
    - example.org/keep
    labels:
      kudo.dev/operator: db
    name: one
    ownerReferences:
    - {apiVersion: kudo.dev/v1beta1, kind: OperatorVersion, name: db-1.0.0, uid: u}
    uid: abc
  spec:
    operatorVersion:
      name: db-1.0.0
      namespace: catalog
    planExecution: {planName: deploy}
  status:
    planStatus: {}
";
    let typed = r#"apiVersion: v1
kind: List
items:
- apiVersion: db.davit.dev/v1
  kind: Db
  metadata:
    annotations:
      davit.dev/kudo-version: '{"name":"db-1.0.0","namespace":"catalog"}'
    finalizers:
    - example.org/keep
    labels:
      kudo.dev/operator: db
    name: one
  spec:
    davit:
      version: 1.0.0
"#;
    let (text, warnings) = rewritten(exported, Direction::ToTyped, Step::Rewrite);
    assert_eq!(text, typed);
    assert!(
        warnings.starts_with("a.yaml:25: Instance one: its request for the plan deploy is dropped"),
        "{warnings}"
    );
}

#[test]
fn aliases_stay_unless_what_they_share_changes() {
    both_ways(
        "apiVersion: davit.dev/v1\nkind: Instance\nmetadata: {name: &n one}\nspec:\n  operator: db\n  arguments:\n    NOTE: *n\n",
        "apiVersion: db.davit.dev/v1\nkind: Db\nmetadata: {name: &n one}\nspec:\n  note: *n\n",
    );
    let item = |name| {
        format!(
            "- apiVersion: davit.dev/v1\n  kind: Instance\n  metadata: {{name: {name}}}\n  spec:\n    operator: db\n"
        )
    };
    let list = format!(
        "kind: List\nitems:\n{}    arguments: &all\n      TLS: true # always\n      NOTE: a\n{}    arguments:\n      <<: *all\n      NOTE: b\n\
         - {{kind: ConfigMap, data: *all}}\n",
        item("one"),
        item("two")
    );
    let item =
        |name| format!("- apiVersion: db.davit.dev/v1\n  kind: Db\n  metadata: {{name: {name}}}\n  spec:\n");
    let (text, warnings) = rewritten(&list, Direction::ToTyped, Step::Rewrite);
    let expected = format!(
        "kind: List\nitems:\n{}    tls: true # always\n    note: a\n{}    tls: true\n    note: b\n\
         - {{kind: ConfigMap, data: {{TLS: true, NOTE: a}}}}\n",
        item("one"),
        item("two")
    );
    assert_eq!(text, expected);
    assert!(warnings.contains("aliases and merges are written out"), "{warnings}");
}

#[test]
fn what_cannot_be_edited_is_laid_out_anew_and_said_to_be() {
    let odd = "a: 1\n---\napiVersion: davit.dev/v1 # why\nkind: Instance\nmetadata: {name: one}\nspec:\n  operator: db\n  ? arguments\n";
    let (text, warnings) = rewritten(odd, Direction::ToTyped, Step::Rewrite);
    assert_eq!(
        text,
        "a: 1\n---\n# why\napiVersion: db.davit.dev/v1\nkind: Db\nmetadata:\n  name: one\nspec: {}\n"
    );
    assert!(warnings.starts_with("a.yaml:3: this document cannot be edited in place"), "{warnings}");
}

#[test]
fn step_one_adds_the_annotation_alone() {
    let (text, _) = rewritten(KUDO, Direction::ToTyped, Step::Annotate);
    assert_eq!(
        text,
        KUDO.replace("name: one\n", "name: one\n    annotations:\n        davit.dev/migrate: typed\n")
    );
    assert!(
        run(&[("a.yaml", text.as_bytes())], Direction::ToTyped, Step::Annotate, &[package("1.0.0")])
            .changed
            .is_empty()
    );
    becomes(&text, Direction::ToTyped, KUDO_TYPED);

    let (text, _) = rewritten(KUDO_TYPED, BACK, Step::Annotate);
    assert_eq!(text, KUDO_TYPED.replace("\"True\"}'\n", "\"True\"}'\n        davit.dev/migrate: generic\n"));
    becomes(&text, BACK, KUDO);
}

#[test]
fn encodings_and_line_endings_stay() {
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    type Saver<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let savers: [Saver; 6] = [
        &|text| format!("\u{feff}{text}").into(),
        &|text| text.replace('\n', "\r\n").into(),
        &|text| text.replace('\n', "\r").into(),
        &|text| text.replacen('\n', "\r\n", 3).into(),
        &|text| utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes),
        &|text| utf16(text, u16::to_be_bytes),
    ];
    for (index, save) in savers.iter().enumerate() {
        let report = run(&[("a.yaml", &save(KUDO))], Direction::ToTyped, Step::Rewrite, &[package("1.0.0")]);
        assert!(report.changed == [(0, save(KUDO_TYPED))], "{index}: {:?}", report.faults);
    }
}

#[test]
fn all_faults_are_told_with_their_lines_and_nothing_changes() {
    let instance = |name, spec| {
        format!("apiVersion: davit.dev/v1\nkind: Instance\nmetadata: {{name: {name}}}\nspec:\n{spec}\n---\n")
    };
    let text = [
        instance("a", "  operator: dc"),
        instance("b", "  operator: db\n  version: 3.0.0"),
        instance("c", "  operator: db"),
        instance(
            "d",
            "  operator: db\n  version: 1.0.0\n  argument: {}\n  arguments:\n    NODE_CONT: 1\n    TLS: maybe\n    PIN: hunter2",
        ),
        instance("e", "  operator: db\n  version: 1.0.0"),
        instance("fine", "  operator: db\n  version: 2.0.0"),
    ];
    let typed = b"apiVersion: db.davit.dev/v1\nkind: Db\nmetadata: {name: e}\n";
    let files = [
        ("a.yaml", text.concat().into_bytes()),
        ("b.yml", typed.into()),
        ("c.yaml", KUDO.replace("db-1", "db-4").into()),
    ];
    let files: Vec<_> = files.iter().map(|(name, bytes)| (*name, bytes.as_slice())).collect();
    let report = run(&files, Direction::ToTyped, Step::Rewrite, &[package("1.0.0"), package("2.0.0")]);
    assert!(report.changed.is_empty());
    assert_eq!(
        lines(&report.faults),
        "\
a.yaml:5: Instance a: the operator dc is not at hand; did you mean db? If not, give its folder or archive with --package
a.yaml:12: Instance b: version 3.0.0 of db is not at hand, only 1.0.0, 2.0.0; give its folder or archive with --package
a.yaml:18: Instance c: it names no version, and db has several here (1.0.0, 2.0.0); give only the one that it runs with --package
a.yaml:26: Instance d: an Instance has no field spec.argument; did you mean arguments?
a.yaml:28: Instance d: db 1.0.0 has no parameter NODE_CONT; did you mean NODE_COUNT?
a.yaml:29: Instance d: parameter TLS (spec.tls) must be true or false, not \"maybe\"
a.yaml:30: Instance d: parameter PIN (spec.pin) must be a whole number
a.yaml:34: Instance e: it would become Db/e, and the Db.db.davit.dev at b.yml:1 has that name already
c.yaml:13: Instance one: the OperatorVersion db-4.0.0 is not at hand, only db-1.0.0, db-2.0.0; add the file that holds it, or give its folder or archive with --package
"
    );
}

#[test]
fn patches_templates_and_selectors_are_named_and_left() {
    let head = "apiVersion: kudo.dev/v1beta1\nkind: Instance\nmetadata:\n  name: one\n";
    let (partial, whole) = (
        format!("{head}spec: {{parameters: {{TLS: 'true'}}}}"),
        format!("{head}spec: {{operatorVersion: {{name: db-9}}}}"),
    );
    let (broken, chart) = (format!("{{{{- if .x }}}}\n{head}"), whole.replace("one", "a-{{ .Name }}"));
    let kustomization = format!(
        "patches:\n- path: ../prod/up.yaml\n- target: {{kind: Instance}}\n- target: {{kind: Instance, group: sql.example.org}}\n- patch: |\n    {}\n\
         - {{target: {{name: db}}, patch: '[{{op: remove, path: /spec/parameters/N}}]'}}\n\
         - {{target: {{name: db}}, patch: '[{{op: remove, path: /metadata/labels}}]'}}\n",
        head.replace('\n', "\n    ")
    );
    let files: [(&str, &[u8]); 10] = [
        ("base/db.yaml", KUDO.as_bytes()),
        ("chart/a.yaml", broken.as_bytes()),
        ("chart/b.yaml", chart.as_bytes()),
        ("chart/c.yaml.j2", whole.as_bytes()),
        ("chart/other.yaml", b"{{- if .x }}\nkind: Service\n"),
        ("lower.yaml", b"apiVersion: davit.dev/v1\nkind: instance\n"),
        ("logo.json", b"\x89PNG\xff"),
        ("prod/kustomization.yaml", kustomization.as_bytes()),
        ("prod/tls.yaml", partial.as_bytes()),
        ("prod/up.yaml", whole.as_bytes()),
    ];
    let report = run(&files, Direction::ToTyped, Step::Rewrite, &[package("1.0.0")]);
    assert_eq!((lines(&report.faults), report.changed.len()), (String::new(), 1));
    let places: Vec<_> =
        report.warnings.iter().map(|remark| format!("{}:{}", remark.file, remark.line)).collect();
    assert_eq!(
        places.join(" "),
        "chart/a.yaml:3 chart/b.yaml:1 chart/c.yaml.j2:2 lower.yaml:2 prod/kustomization.yaml:3 prod/kustomization.yaml:7 prod/kustomization.yaml:11 prod/tls.yaml:1 prod/up.yaml:1"
    );
}
