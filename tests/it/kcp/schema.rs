//! Davit's CRDs take all that the old ones could store.

use davit_api::GroupKind;

use super::*;

/// Adds what `old` admits and `new` would drop or refuse. Returns the number of fields compared.
fn compare(path: &str, old: &Value, new: &Value, losses: &mut Vec<String>) -> usize {
    if new.is_null() {
        losses.push(format!("{path} is missing"));
        return 0;
    }
    if new["type"].is_string() && new["type"] != old["type"] {
        losses.push(format!("{path} was {} and is {}", old["type"], new["type"]));
    }
    let (old_values, new_values) = (old.items(&["enum"]), new.items(&["enum"]));
    if !new_values.is_empty()
        && (old_values.is_empty() || old_values.iter().any(|it| !new_values.contains(it)))
    {
        losses.push(format!("{path} takes only {}", new["enum"]));
    }
    for field in new.items(&["required"]).iter().filter(|field| !old.items(&["required"]).contains(field)) {
        losses.push(format!("{path} now needs {field}"));
    }
    let open = new["x-kubernetes-preserve-unknown-fields"] == true;
    let fields = old["properties"].as_object().into_iter().flatten();
    let fields = fields.map(|(name, field)| {
        let known = new["properties"].get(name).unwrap_or(&new["additionalProperties"]);
        (format!("{path}.{name}"), field, known)
    });
    let inner = ["items", "additionalProperties"].into_iter().filter(|key| old[key].is_object());
    let parts = fields.chain(inner.map(|key| (format!("{path}[]"), &old[key], &new[key])));
    1 + parts
        .filter(|(.., new)| !(open && new.is_null()))
        .map(|(path, old, new)| compare(&path, old, new, losses))
        .sum::<usize>()
}

#[test]
fn every_field_of_the_old_crds_survives() {
    let Some(plane) = Plane::installed() else { return };
    let (mut losses, mut compared) = (Vec::new(), 0);
    for old in legacy_crds(&shared("corpus/kcp").unwrap()) {
        let new = runtime()
            .block_on(plane.client.get_whole(&GroupKind::crd().named("", old.name())))
            .unwrap()
            .unwrap();
        let kind = old.text(&["spec", "names", "kind"]);
        assert_eq!(new["spec"]["versions"][0]["name"], "v1alpha1");
        let [old, new] = [&old, &new]
            .map(|crd| &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]);
        assert_eq!(
            new["properties"]["davit"].is_object(),
            KINDS.contains(&kind),
            "whether Davit serves {kind}"
        );
        compared += compare(kind, old, new, &mut losses);
    }
    assert!(losses.is_empty(), "{losses:#?}");
    assert!(compared > 200, "only {compared} fields were compared");
}

#[test]
fn the_old_operators_samples_are_accepted() {
    let Some(plane) = Plane::installed() else { return };
    // The other two were never valid.
    for sample in ["rootshard", "frontproxy", "kubeconfig", "kubeconfig_shard", "kubeconfig_rootshard"] {
        let path = shared(&format!("corpus/kcp/samples/operator.kcp.io_v1alpha1_{sample}.yaml")).unwrap();
        let mut create = plane.command(&programs().kubectl, &["create", "--dry-run=server", "-o=json", "-f"]);
        let stored = run(create.arg(&path)).json();
        assert_eq!(stored["spec"], documents(&std::fs::read_to_string(path).unwrap())[0]["spec"]);
    }
}
