//! What an external provisioner would make of claims and volumes.
//!
//! The controller manager does the binding. It marks a claim that no volume suits with its class's
//! provisioner, binds it to the volume that is then made for it, and marks that volume Released when
//! the claim goes. The volumes have no storage behind them.

use serde_json::{Value, json};

use super::{STORAGE_CLASS, Write, is_terminating};

const PROVISIONER: &str = "sandbox.davit.dev";
const WANTED_FROM: &str = "volume.kubernetes.io/storage-provisioner";
const MADE_BY: &str = "pv.kubernetes.io/provisioned-by";

pub(super) fn class() -> Value {
    json!({
        "metadata": {
            "name": STORAGE_CLASS,
            "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
        },
        "provisioner": PROVISIONER,
        "volumeBindingMode": "Immediate",
        "allowVolumeExpansion": true,
    })
}

pub(super) fn decide_claim(claim: &Value) -> Vec<Write> {
    let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
    let Some(uid) = metadata["uid"].as_str() else { return vec![] };
    if metadata["annotations"][WANTED_FROM] != PROVISIONER || is_terminating(claim) {
        return vec![];
    }
    let name = format!("pvc-{uid}");
    let size = &spec["resources"]["requests"]["storage"];
    if spec["volumeName"].is_null() {
        return vec![Write::CreateVolume(json!({
            "metadata": {"name": name, "annotations": {MADE_BY: PROVISIONER}},
            "spec": {
                "claimRef": {
                    "apiVersion": "v1",
                    "kind": "PersistentVolumeClaim",
                    "namespace": metadata["namespace"],
                    "name": metadata["name"],
                    "uid": uid,
                },
                "capacity": {"storage": size},
                "accessModes": spec["accessModes"],
                "volumeMode": spec["volumeMode"],
                "storageClassName": spec["storageClassName"],
                "persistentVolumeReclaimPolicy": "Delete",
                "csi": {"driver": PROVISIONER, "volumeHandle": name},
            },
        }))];
    }
    let status = &claim["status"];
    if spec["volumeName"] == name && status["phase"] == "Bound" && status["capacity"]["storage"] != *size {
        let grown = Write::Status(json!({"capacity": {"storage": size}}));
        return vec![Write::GrowVolume { name, size: size.clone() }, grown];
    }
    vec![]
}

pub(super) fn decide_volume(volume: &Value) -> Vec<Write> {
    let unwanted = volume["metadata"]["annotations"][MADE_BY] == PROVISIONER
        && volume["status"]["phase"] == "Released"
        && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        && !is_terminating(volume);
    if unwanted { vec![Write::Delete] } else { vec![] }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_of_our_provisioner_get_a_volume_that_grows_with_them() {
        for (provisioner, volume, capacity, expected) in [
            (PROVISIONER, None, None, "create"),
            ("example.com/other", None, None, "nothing"),
            (PROVISIONER, Some("pvc-1"), None, "nothing"),
            (PROVISIONER, Some("pvc-1"), Some("2Gi"), "nothing"),
            (PROVISIONER, Some("pvc-1"), Some("1Gi"), "grow"),
            (PROVISIONER, Some("made-by-hand"), Some("9Gi"), "nothing"),
        ] {
            let claim = json!({
                "metadata": {"uid": "1", "annotations": {WANTED_FROM: provisioner}},
                "spec": {"volumeName": volume, "resources": {"requests": {"storage": "2Gi"}}},
                "status": {"phase": capacity.map_or("Pending", |_| "Bound"), "capacity": {"storage": capacity}},
            });
            let decided = match decide_claim(&claim).as_slice() {
                [] => "nothing",
                [Write::CreateVolume(volume)] if volume["spec"]["claimRef"]["uid"] == "1" => "create",
                [Write::GrowVolume { size, .. }, Write::Status(_)] if size == "2Gi" => "grow",
                other => panic!("{other:?}"),
            };
            assert_eq!(decided, expected, "{claim}");
        }
    }

    #[test]
    fn only_our_released_volumes_are_deleted() {
        for (maker, phase, policy, expected) in [
            (PROVISIONER, "Released", "Delete", vec![Write::Delete]),
            (PROVISIONER, "Released", "Retain", vec![]),
            (PROVISIONER, "Bound", "Delete", vec![]),
            ("example.com/other", "Released", "Delete", vec![]),
        ] {
            let volume = json!({
                "metadata": {"annotations": {MADE_BY: maker}},
                "spec": {"persistentVolumeReclaimPolicy": policy},
                "status": {"phase": phase},
            });
            assert_eq!(decide_volume(&volume), expected, "{volume}");
        }
    }
}
