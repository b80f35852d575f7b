//! The toggles of KubeVirt and HyperConverged, with small CRDs and a bundle of one object.

use super::*;

impl Plane {
    /// `null` takes the argument away.
    fn toggle(&self, value: Value) {
        let patch = json!({"spec": {"arguments": {"deployInstancetypes": value}}});
        self.lab
            .kubectl(&["patch", "operators.davit.dev", NAME, "--type=merge", "-p", &patch.to_string()])
            .ok();
    }

    /// Defines a kind that takes any field, in this one version, and applies an object of it.
    fn setting(&self, api_version: &str, kind: &str, spec: Value) {
        let ((group, version), plural) = (api_version.split_once('/').unwrap(), kind.to_lowercase() + "s");
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        });
        let metadata = json!({"name": "main", "namespace": self.lab.name});
        for object in
            [crd, json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})]
        {
            eventually(|| runtime().block_on(self.lab.client().apply(&object)).map_err(|e| e.to_string()));
        }
    }

    fn kubevirt(&self, enabled: Value) {
        let spec = json!({"configuration": {"commonInstancetypesDeployment": {"enabled": enabled}}});
        self.setting("kubevirt.io/v1", "KubeVirt", spec);
    }
}

/// It starts and ends with the CRDs there, and no Operator or controller.
pub fn count_in_their_order(plane: &Plane) {
    let (lab, tree) = (&plane.lab, Tree::new());
    let mut object = own("only");
    object.set(&["metadata", "labels", "instancetype.kubevirt.io/common-instancetypes-version"], "v1.7.0");
    tree.write(&format!("{NAME}/instancetypes.yaml"), object.to_string());
    let is_on = || plane.holds(&by_name([object.clone()]), &[]);
    let is_off = || plane.holds(&Objects::new(), &[]);

    // Off before Davit came, it makes no Operator. One of the administrator's says why nothing is installed.
    plane.kubevirt(json!(false));
    lab.start_with(&["--bundle-from", tree.path("").to_str().unwrap()]);
    plane.started();
    lab.create(
        &json!({"apiVersion": "davit.dev/v1", "kind": "Operator", "metadata": {"name": NAME}, "spec": {}}),
    );
    plane.operator("Ready", "by spec.configuration.commonInstancetypesDeployment.enabled of KubeVirt/main");
    assert_eq!((lab.list("OperatorVersion", ""), plane.writes()), (vec![], vec![]));

    // HCO's CRD appears only now, and goes, and comes back with its later path.
    let hco =
        |version: &str, spec| plane.setting(&format!("hco.kubevirt.io/{version}"), "HyperConverged", spec);
    hco("v1beta1", json!({"CommonInstancetypesDeployment": {"enabled": true}}));
    is_on();
    lab.kubectl(&["delete", "crd", "hyperconvergeds.hco.kubevirt.io"]).ok();
    is_off();
    plane.kubevirt(json!(true));
    is_on();
    hco("v1", json!({"workloadSources": {"commonInstancetypesDeployment": {"enabled": false}}}));
    is_off();
    plane.toggle(json!(true));
    is_on();
    plane.toggle(Value::Null);
    is_off();
    hco("v1", json!({}));
    is_on();
    plane.kubevirt(json!(false));
    is_off();
    plane.kubevirt(Value::Null);
    is_on();

    // Were default packages still installed, it would come back.
    lab.kill();
    lab.start_with(&["--no-default-packages", "--bundle-from", plane.corpus()]);
    lab.davit(&["uninstall", "--operator", NAME, "--wait"]).ok();
    assert_eq!(plane.live(), Objects::new());
    lab.kill();
}
