//! A package takes over a CRD that another operator made, with its objects.

use crate::support::*;

/// Makes the CRD in the lab's own group, as `kubectl apply` does, and returns it.
fn establish(lab: &Lab, mut crd: Value) -> Value {
    let group = format!("{}.davit.dev", lab.name);
    let name = format!("{}.{group}", crd.text(&["spec", "names", "plural"]));
    crd.set(&["metadata", "name"], name.as_str());
    crd.set(&["spec", "group"], group);
    lab.apply(&crd.to_string()).ok();
    lab.until("CustomResourceDefinition", &name, |crd| crd.holds("Established").is_some())
}

fn old_crd(lab: &Lab, versions: &[&str]) -> Value {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let versions = versions.iter().enumerate().map(|(index, name)| {
        json!({
            "name": name, "served": true, "storage": index == 0, "subresources": {"status": {}},
            "additionalPrinterColumns": [{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}],
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": open, "status": open}}},
        })
    });
    let kind = lab.owner("").key.kind;
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {
        "scope": "Namespaced", "names": {"kind": kind, "plural": "things"}, "versions": versions.collect::<Value>(),
    }})
}

fn package(lab: &Lab, version: &str, adopt: bool) -> Package {
    (lab.package(version).typed().key("api", json!({"plural": "things", "adopt": adopt})))
        .parameter("name: disk, type: object, properties: {size: {type: integer, maximum: 9, default: 1}}")
        .template("page", &config_map("page", "{{ .Params.disk.size }}"))
        .plan("deploy", &["page"])
}

fn store(lab: &Lab, mut object: Value, version: &str) {
    object["apiVersion"] = json!(format!("{}.davit.dev/{version}", lab.name));
    eventually(|| runtime().block_on(lab.client().apply(&object)).map_err(|error| error.to_string()));
}

fn whole(lab: &Lab, crd: &Value) -> Value {
    runtime().block_on(lab.client().get_whole(&crd.key())).unwrap().unwrap()
}

#[test]
fn a_crd_is_adopted_in_place_only_if_no_object_loses_by_it_and_is_never_deleted() {
    let lab = Lab::new("heir");
    let mut crd = old_crd(&lab, &["v1alpha1"]);
    let namespace = lab.get("Namespace", &lab.name);
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": lab.name, "uid": namespace.uid()});
    crd.set(&["metadata", "ownerReferences"], json!([owner]));
    let crd = establish(&lab, crd);
    let put = |spec| {
        let mut object = lab.manifest("a", spec);
        object.set(&["metadata", "finalizers"], json!(["old.example.com/cleanup"]));
        store(&lab, object, "v1alpha1");
    };
    put(json!({"disk": {"size": 3, "class": "fast"}, "zone": "a"}));
    let status = json!({"status": {"phase": "Running", "version": 7, "conditions": [{"type": "Available", "status": "True"}]}});
    lab.kubectl(&[
        "patch",
        crd.name(),
        "a",
        "--subresource=status",
        "--type=merge",
        "-p",
        &status.to_string(),
    ])
    .ok();

    let install = |adopt| lab.davit(&["install", package(&lab, "1.0.0", adopt).path(), "--skip-instance"]);
    install(false).fails_with("already belongs to the CRD things.heir.davit.dev");
    install(true).fails_with("Heir heir/a would lose spec.disk.class, spec.zone");
    put(json!({"disk": {"size": 10}}));
    assert_has(
        &install(true).fails_with("Heir heir/a would be refused"),
        "(spec.disk.size) must be at most 9",
    );
    assert!(lab.find("Operator", &lab.name).is_none());

    // From Git, the controller refuses alike, and goes on by itself once the object is mended.
    lab.apply(&offline(&["package", "manifest", package(&lab, "1.0.0", true).path()]).ok()).ok();
    lab.operator_is("Stalled", "Heir heir/a would be refused");
    assert_eq!(whole(&lab, &crd).generation(), crd.generation());
    put(json!({"disk": {"size": 3}}));
    let instance = lab.ready("a");
    assert!(instance.has_finalizer("old.example.com/cleanup"));
    assert_eq!(lab.get("ConfigMap", "a-page")["data"]["v"], "3");

    lab.install(&package(&lab, "1.1.0", false).parameter("name: zone, type: string"));
    let adopted = whole(&lab, &crd);
    let versions = adopted.items(&["spec", "versions"]);
    let states: Vec<_> = versions.iter().map(|v| json!([v["name"], v["served"], v["storage"]])).collect();
    assert_eq!(states, [json!(["v1", true, true]), json!(["v1alpha1", true, false])]);
    assert_eq!(versions[0]["schema"], versions[1]["schema"]);
    assert_eq!((adopted.uid(), adopted.items(&["metadata", "ownerReferences"])), (crd.uid(), &[][..]));
    assert!(!adopted.to_string().contains("status.phase"), "{adopted:#}");

    lab.kubectl(&["patch", crd.name(), "a", "--type=merge", "-p", r#"{"metadata": {"finalizers": null}}"#])
        .ok();
    lab.davit(&["uninstall", "--instance", "a", "--wait"]).ok();
    lab.davit(&["uninstall", "--operator", &lab.name, "--wait"]).ok();
    let left = whole(&lab, &crd);
    assert!(left.uid() == crd.uid() && !left.is_terminating() && left.label("davit.dev/managed").is_none());
    lab.kubectl(&["delete", "crd", crd.name()]).ok();
}

#[test]
fn a_crd_that_converts_or_has_another_scope_is_not_adopted() {
    let lab = Lab::idle("no-heir");
    let mut crd = old_crd(&lab, &["v1"]);
    let service = json!({"namespace": lab.name, "name": "converter"});
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}});
    crd.set(&["spec", "conversion"], json!({"strategy": "Webhook", "webhook": webhook}));
    let crd = establish(&lab, crd);
    let install = |package: Package| lab.davit(&["install", package.path(), "--skip-instance"]);
    install(package(&lab, "1.0.0", true)).fails_with("it has a conversion webhook");
    install(package(&lab, "1.0.0", true).with("api: {scope: Cluster}")).fails_with("its scope is Namespaced");
    lab.kubectl(&["delete", "crd", crd.name()]).ok();
}

#[test]
fn a_generated_crd_is_adopted_and_left_behind_with_no_controller() {
    let Some(corpus) = shared("corpus/kcp") else { return };
    let read =
        |path: &str| davit_yaml::from_str(&std::fs::read_to_string(corpus.join(path)).unwrap()).unwrap();
    let (lab, old) = (Lab::idle("real-heir"), read("crds/operator.kcp.io_kubeconfigs.yaml"));
    let crd = establish(&lab, old.clone());
    let mut sample = read("samples/operator.kcp.io_v1alpha1_kubeconfig.yaml");
    sample.set(&["metadata", "namespace"], lab.name.as_str());
    store(&lab, sample.clone(), "v1alpha1");

    let package = |fields: &[&str]| {
        let api = json!({"kind": "Kubeconfig", "version": "v1alpha1", "adopt": true});
        let package =
            lab.package("1.0.0").typed().key("api", api).template("none", "").plan("deploy", &["none"]);
        fields.iter().fold(package, |package, field| package.parameter(field))
    };
    let fields = [
        "name: username, type: string",
        "name: groups, type: array",
        "name: secretRef, type: map",
        "name: target, type: map",
        "name: validity, type: duration",
    ];
    lab.davit(&["install", package(&fields[1..]).path(), "--skip-instance"])
        .fails_with("would lose spec.username");
    lab.install(&package(&fields));
    assert_eq!(lab.kubectl(&["get", crd.name(), sample.name(), "-o", "json"]).json()["spec"], sample["spec"]);

    lab.kubectl(&["delete", crd.name(), sample.name()]).ok();
    lab.davit(&["uninstall", "--operator", &lab.name]).ok();
    let left = whole(&lab, &crd);
    assert!(
        left.uid() == crd.uid() && !left.is_terminating() && left.annotation("davit.dev/owner").is_none()
    );
    lab.kubectl(&["delete", "crd", crd.name()]).ok();
}
