use davit_api::Object;
use davit_api::catalog::Files;
use davit_package::Package;
use serde_json::{Value, json};

use crate::*;

fn plan(task: &str, template: &str, arguments: Value, form: Form) -> Result<RenderedPlan, RenderError> {
    let operator = format!(
        "name: db\noperatorVersion: 1.0.0\ntasks:\n- {{name: app, {task}}}\n\
         - {{name: gen, kind: Pipe, spec: {{pod: pod.yaml, pipe: [{{key: Tls_Key, kind: Secret, file: /o/k}}]}}}}\n\
         plans: {{deploy: {{phases: [{{name: main, steps: [{{name: one, tasks: [app, gen]}}]}}]}}}}"
    );
    let parameters =
        "parameters: [{name: A, default: ''}, {name: I, type: integer, default: 3}, {name: L, type: array}]";
    let pod = "{apiVersion: v1, kind: Pod, spec: {volumes: [{name: o, emptyDir: {}}], \
               initContainers: [{name: c, volumeMounts: [{name: o, mountPath: /o}]}]}}";
    let files = [
        ("operator.yaml", operator.as_str()),
        ("params.yaml", parameters),
        ("templates/t.yaml", template),
        ("templates/pod.yaml", pod),
    ];
    let package = Package::load(Files::from(files.map(|(path, text)| (path.into(), text.into()))))?;
    let context = Context {
        instance: "my-db".into(),
        namespace: "team".into(),
        plan: "deploy".into(),
        arguments: serde_json::from_value(arguments).unwrap(),
        now: jiff::Timestamp::UNIX_EPOCH,
        seed: [7; 32],
        form,
    };
    render(&package, &context)
}

const APPLY: &str = "kind: Apply, spec: {resources: [t.yaml]}";
const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n";

fn prepared(template: &str) -> Value {
    plan(APPLY, template, json!({}), Form::Prepared).unwrap().applied().next().unwrap().object.clone()
}

#[test]
fn templates_see_kudos_context() {
    let template = format!(
        "{HEAD}data: {{v: '{}'}}",
        "{{.Name}} {{.Namespace}} {{.OperatorName}} {{.OperatorVersion}} {{.PlanName}} {{.PhaseName}} {{.StepName}} \
         {{.Params.A}} {{printf \"%T\" .Params.I}} {{len .Params.L}} {{.Pipes.Tls_Key}}"
    );
    let rendered = plan(APPLY, &template, json!({"A": 1048576}), Form::Plain).unwrap();
    assert_eq!(
        rendered.applied().next().unwrap().object["data"]["v"],
        "my-db team db 1.0.0 deploy main one 1048576 string 0 mydb.deploy.main.one.gen.tlskey"
    );
}

#[test]
fn a_pipe_names_its_pod_and_its_results_as_kudo_does() {
    let rendered = plan(APPLY, HEAD, json!({}), Form::Prepared).unwrap();
    let Some((_, _, Work::Pipe(pipeline))) = rendered.plan.tasks().last() else { panic!("no Pipe") };
    let names =
        [&pipeline.pod, &pipeline.outlets[0].manifest].map(|it| it.object["metadata"]["name"].clone());
    assert_eq!(names, ["mydb.deploy.main.one.gen.pipepod", "mydb.deploy.main.one.gen.tlskey"]);
    assert_eq!(rendered.unsupported(), None);
}

#[test]
fn output_is_cut_as_kudo_cuts_it() {
    let template =
        format!("---\n# nothing\n---\n{{{{- if true -}}}}\n{HEAD}{{{{ end }}}}\n---\n\n---\n{HEAD}");
    let rendered = plan(APPLY, &template, json!({}), Form::Plain).unwrap();
    assert_eq!(rendered.applied().map(|manifest| manifest.line).collect::<Vec<_>>(), [5, 12]);
}

#[test]
fn faults_are_placed_at_the_templates_line() {
    let looped =
        format!("{{{{ range until 9 }}}}\n# filler\n{{{{ end }}}}\n{HEAD}data:\n  k: {{{{ .Params.A }}}}\n");
    for (template, expected) in [
        (looped.as_str(), "templates/t.yaml:8: invalid YAML: "),
        (&looped, "(the line holds the argument A)\n  8 |   k: {{ .Params.A }}"),
        ("\nkind: ConfigMap", "templates/t.yaml:2: this object has no apiVersion"),
        ("{apiVersion: v1, kind: A, metadata: {name: 1}}", "needs text as metadata.name"),
        ("{apiVersion: v1, kind: A, metadata: {name: ../secrets}}", "metadata.name may not"),
        ("- a", "this is not a Kubernetes object"),
        ("a\n{{ .Params.B }}", "templates/t.yaml:2: "),
    ] {
        let error =
            plan(APPLY, template, json!({"A": "a: b: hunter2"}), Form::Plain).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
    assert!(matches!(plan(APPLY, "{{ fail \"no\" }}", json!({}), Form::Plain), Err(RenderError::Refused(_))));
}

#[test]
fn a_toggle_takes_gos_booleans_only() {
    let toggle = |value: &str| {
        plan(
            "kind: Toggle, spec: {parameter: A, resources: [t.yaml]}",
            HEAD,
            json!({"A": value}),
            Form::Plain,
        )
        .map(|rendered| rendered.applied().count())
    };
    assert_eq!((toggle("T"), toggle("0")), (Ok(1), Ok(0)));
    assert!(toggle("yes").unwrap_err().to_string().starts_with("parameter A (spec.a) must be true or false"));
}

#[test]
fn kudos_labels_go_where_kudo_puts_them_and_override_nothing() {
    let set = prepared(
        "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s, namespace: other, labels: {heritage: mine}}, \
         spec: {selector: {matchLabels: {a: b}}, template: {spec: {volumes: null}}, volumeClaimTemplates: [{}]}}",
    );
    let kudo = json!({"heritage": "kudo", "kudo.dev/operator": "db", "kudo.dev/instance": "my-db"});
    assert_eq!((set.label("heritage"), set.label("davit.dev/instance")), (Some("mine"), Some("my-db")));
    assert_eq!(set.namespace(), "team");
    assert_eq!(set["spec"]["template"], json!({"metadata": {"labels": kudo}, "spec": {}}));
    assert_eq!(set["spec"]["volumeClaimTemplates"][0]["metadata"]["labels"], kudo);
    assert_eq!(set["spec"]["selector"], json!({"matchLabels": {"a": "b"}}));
}

#[test]
fn random_secret_keys_are_known_by_their_origin() {
    let template = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n{{ $p := randAlpha 8 }}\n\
                    data:\n  key: {{ $p | b64enc }}\nstringData:\n  user: root\n  url: x://{{ $p }}@h\n";
    let rendered = plan(APPLY, template, json!({}), Form::Prepared).unwrap();
    let secret = rendered.applied().next().unwrap();
    assert_eq!(secret.generated, ["key", "url"]);
    assert_eq!(secret.object["data"]["user"], "cm9vdA==");
    assert_eq!(rendered, plan(APPLY, template, json!({}), Form::Prepared).unwrap());
}

#[test]
fn removed_apis_are_translated_with_their_shape() {
    for (old, kind, body, new, expected) in [
        ("policy/v1beta1", "PodDisruptionBudget", "spec: {selector: {}, minAvailable: 1}", "policy/v1", "spec: {minAvailable: 1}"),
        ("batch/v1beta1", "CronJob", "spec: {schedule: x}", "batch/v1", "spec: {schedule: x}"),
        (
            "extensions/v1beta1",
            "Ingress",
            "spec: {backend: {serviceName: a, servicePort: 80}, rules: [{http: {paths: [{backend: {serviceName: b, servicePort: web}}]}}]}",
            "networking.k8s.io/v1",
            "spec: {defaultBackend: {service: {name: a, port: {number: 80}}}, rules: [{http: {paths: [
                {pathType: ImplementationSpecific, backend: {service: {name: b, port: {name: web}}}}]}}]}",
        ),
        (
            "autoscaling/v2beta1",
            "HorizontalPodAutoscaler",
            "spec: {metrics: [{resource: {name: cpu, targetAverageUtilization: 50}}, {object: {target: {name: o}, metricName: m, targetValue: 1}}]}",
            "autoscaling/v2",
            "spec: {metrics: [{resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}},
                {object: {describedObject: {name: o}, metric: {name: m}, target: {type: Value, value: 1}}}]}",
        ),
        (
            "admissionregistration.k8s.io/v1beta1",
            "MutatingWebhookConfiguration",
            "webhooks: [{name: a.b.c}]",
            "admissionregistration.k8s.io/v1",
            "webhooks: [{name: a.b.c, failurePolicy: Ignore, matchPolicy: Exact, timeoutSeconds: 30,
                sideEffects: NoneOnDryRun, admissionReviewVersions: [v1beta1]}]",
        ),
        (
            "apiextensions.k8s.io/v1beta1",
            "CustomResourceDefinition",
            "spec: {version: v1, additionalPrinterColumns: [{JSONPath: .a}], validation: {openAPIV3Schema: {properties: {a: {type: array}}}}}",
            "apiextensions.k8s.io/v1",
            "spec: {scope: Namespaced, versions: [{name: v1, served: true, storage: true, additionalPrinterColumns: [{jsonPath: .a}],
                schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true,
                properties: {a: {type: array, items: {x-kubernetes-preserve-unknown-fields: true}}}}}}]}",
        ),
    ] {
        let mut object = prepared(&format!("apiVersion: {old}\nkind: {kind}\nmetadata: {{name: x}}\n{body}"));
        object.unset(&["metadata"]);
        assert_eq!(object, davit_yaml::from_str(&format!("apiVersion: {new}\nkind: {kind}\n{expected}")).unwrap());
    }
}

#[test]
fn a_warnings_path_finds_its_field() {
    let mut object = json!({"spec": {"list": [{"a": 1}, {"a": 1, "b.c": 2}], "listing": 3}});
    assert!(remove_field(&mut object, "spec.list[1].b.c") && remove_field(&mut object, "spec.listing"));
    assert!(!remove_field(&mut object, "spec.list[2].a") && !remove_field(&mut object, "spec.nope"));
    assert_eq!(object, json!({"spec": {"list": [{"a": 1}, {"a": 1}]}}));
}

#[test]
fn what_kudo_forgave_is_tidied() {
    for (head, written, expected) in [
        ("v1, kind: PersistentVolumeClaim", "spec: {volumeName: '', storageClassName: ''}", "spec: {storageClassName: ''}"),
        ("v1, kind: ConfigMap", "data: {volumeName: '', b: null}", "data: {volumeName: '', b: ''}"),
        ("v1, kind: Service", "spec: {selector: {a: null}, ports: [{nodePort: 0}]}", "spec: {selector: {a: ''}, ports: [{}]}"),
        ("v1, kind: ServiceAccount", "secrets: [{name: null}, {name: a}, {name: a}]", "secrets: [{name: a}]"),
        ("example.com/v1, kind: Thing", "spec: {a: null, caBundle: '', data: {b: null}}", "spec: {caBundle: '', data: {}}"),
        (
            "v1, kind: Pod",
            "spec: {hostAliases: [{ip: i, hostnames: [a]}, {ip: i, hostnames: [b]}], containers: [{env: [{name: A, value: x},
                {name: A, value: z}], ports: [{containerPort: 1, name: a}, {containerPort: 1}, {containerPort: 1, name: b}]}]}",
            "spec: {hostAliases: [{ip: i, hostnames: [a, b]}], containers: [{env: [{name: A, value: z}],
                ports: [{containerPort: 1, name: a}, {containerPort: 1, name: b}]}]}",
        ),
        (
            "autoscaling/v1, kind: HorizontalPodAutoscaler",
            "spec: {scaleTargetRef: {apiVersion: extensions/v1beta1}}",
            "spec: {scaleTargetRef: {apiVersion: apps/v1}}",
        ),
    ] {
        let mut object = prepared(&format!("{{apiVersion: {head}, metadata: {{name: x}}, {written}}}"));
        object.unset(&["metadata"]);
        assert_eq!(object, davit_yaml::from_str(&format!("{{apiVersion: {head}, {expected}}}")).unwrap());
    }
}
