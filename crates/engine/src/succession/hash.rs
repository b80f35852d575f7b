//! KUDO's hash of what a workload mounts. In a plan that was cut short, it shows whether the pods still have to roll.

use davit_api::{GroupKind, Object, kudo, marks};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use crate::compose::POD_ANNOTATIONS;
use crate::{Need, World};

fn digest(live: Option<&Value>) -> [u8; 16] {
    let Some(live) = live.filter(|live| live.annotation(marks::SKIP_RESTART).is_none()) else {
        return [0; 16];
    };
    let applied = live.annotation(kudo::LAST_APPLIED).and_then(|text| serde_json::from_str(text).ok());
    let mut object: Value = applied.unwrap_or_else(|| live.clone());
    let metadata = object.map_mut(&["metadata"]);
    metadata.retain(|key, _| ["name", "labels"].contains(&key.as_str()));
    let fixed = json!({
        "annotations": {}, "deletionGracePeriodSeconds": 0, "finalizers": [], "managedFields": [], "ownerReferences": [],
        "remainingItemCount": 0,
    });
    metadata.extend(fixed.as_object().cloned().unwrap_or_default());
    object.set(&["apiVersion"], "");
    object.set(&["kind"], "");
    Md5::digest(davit_yaml::to_go_string(&json!({"object": object}))).into()
}

fn combine(digests: impl IntoIterator<Item = [u8; 16]>) -> String {
    let all: Vec<u8> = digests.into_iter().flatten().collect();
    Md5::digest(all).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Whether a later plan than the workload's own has applied its configuration, and changed it.
pub(super) fn is_stale(world: &World, workload: &Value) -> Result<bool, Need> {
    let Some(stamped) = workload.at(POD_ANNOTATIONS)["kudo.dev/dependencies-hash"].as_str() else {
        return Ok(false);
    };
    let pod = workload.at(&["spec", "template", "spec"]);
    let volumes = pod.items(&["volumes"]).iter();
    let mounted = volumes
        .flat_map(|v| [("ConfigMap", &v["configMap"]["name"]), ("Secret", &v["secret"]["secretName"])]);
    let pulled = pod.items(&["imagePullSecrets"]).iter().map(|secret| ("Secret", &secret["name"]));
    let mut keys: Vec<_> = (mounted.chain(pulled))
        .filter_map(|(kind, name)| Some(GroupKind::new("", kind).named(workload.namespace(), name.as_str()?)))
        .collect();
    keys.sort();
    let sources = keys.iter().map(|key| world.source(key)).collect::<Result<Vec<_>, _>>()?;
    let is_newer = |source: &&Value| {
        source.annotation(kudo::PLAN_UID).is_some_and(|uid| Some(uid) != workload.annotation(kudo::PLAN_UID))
    };
    Ok(sources.iter().flatten().any(is_newer) && combine(sources.into_iter().map(digest)) != stamped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_kudos() {
        let labels = json!({"heritage": "kudo", "kudo.dev/instance": "i", "kudo.dev/operator": "o"});
        let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c", "namespace": "n", "labels": labels}, "data": {"k": "v"}});
        assert_eq!(combine([digest(Some(&config))]), "e15bce5a94b63b780411cde5ae5b8804");
    }
}
