//! Facts about the kinds that Kubernetes has built in, by group and kind.

/// Where a workload keeps its pod template.
pub fn pod_template(type_name: (&str, &str)) -> Option<&'static [&'static str]> {
    match type_name {
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("", "ReplicationController")
        | ("batch", "Job") => Some(&["spec", "template"]),
        ("batch", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template"]),
        _ => None,
    }
}

/// Whether it belongs to the run that made it, so that the next run gets a new one.
pub fn is_one_off(type_name: (&str, &str)) -> bool {
    matches!(type_name, ("batch", "Job") | ("", "Pod"))
}

/// Whether deleting it can destroy data.
pub fn holds_data(type_name: (&str, &str)) -> bool {
    matches!(
        type_name,
        ("", "PersistentVolumeClaim" | "PersistentVolume" | "Namespace")
            | ("apiextensions.k8s.io", "CustomResourceDefinition")
    )
}

/// Whether a group's objects are served by a controller that someone has installed.
pub fn is_custom(group: &str) -> bool {
    group.contains('.') && !group.ends_with(".k8s.io")
}

/// For use offline only. In a cluster, discovery decides.
pub fn is_cluster_scoped(type_name: (&str, &str)) -> bool {
    matches!(
        type_name,
        ("", "Namespace" | "Node" | "PersistentVolume")
            | ("rbac.authorization.k8s.io", "ClusterRole" | "ClusterRoleBinding")
            | ("networking.k8s.io", "IngressClass" | "IPAddress" | "ServiceCIDR")
            | (
                "storage.k8s.io",
                "StorageClass" | "CSIDriver" | "CSINode" | "VolumeAttachment" | "VolumeAttributesClass"
            )
            | ("resource.k8s.io", "DeviceClass" | "ResourceSlice")
            | (
                "admissionregistration.k8s.io"
                    | "apiextensions.k8s.io"
                    | "apiregistration.k8s.io"
                    | "certificates.k8s.io"
                    | "flowcontrol.apiserver.k8s.io"
                    | "node.k8s.io"
                    | "scheduling.k8s.io",
                _
            )
    )
}
