//! What Davit writes inside kcp: a Kubeconfig's role bindings, and the removal of a shard.

use super::migration::Migration;
use super::*;

/// As the old operator makes it.
fn old_binding(kubeconfig: &Value, role: &str) -> Value {
    let rbac = "rbac.authorization.k8s.io";
    json!({
        "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding",
        "metadata": {"name": format!("{}:{role}", kubeconfig.uid()), "labels": {"operator.kcp.io/kubeconfig": kubeconfig.uid()}},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": rbac, "kind": "Group", "name": format!("kubeconfig:{}", kubeconfig.name())}],
    })
}

#[test]
fn the_layout_with_one_ca_migrates_and_the_old_finalizers_are_served() {
    let Some(migration) = Migration::pending(Layout::OneCa) else { return };
    let site = migration.site;
    let kcp = Remote::start(site, "rootshard-proxy-root");
    let member = migration.old.get("Kubeconfig", "member");
    let binding = |of: &Value, role: &str| kcp.binding(&format!("{}:{role}", of.uid()));
    let view = kcp.create(&old_binding(member, "view"));
    kcp.create(&old_binding(member, "edit"));
    for name in ["root", "alpha"] {
        kcp.create(
            &json!({"apiVersion": "core.kcp.io/v1alpha1", "kind": "Shard", "metadata": {"name": name}}),
        );
    }
    site.patch("RootShard", "root", json!({"spec": {"proxy": {"url": kcp.url}}}));
    migration.approve("RootShard", "root");
    migration.finish(|_| {});
    assert_eq!(binding(member, "view").unwrap().uid(), view.uid(), "the holder lost access for a while");

    // An old binding goes with its role, and a new one comes.
    let roles = json!({"clusterRoleBindings": {"clusterRoles": ["view", "admin"]}});
    site.patch("Kubeconfig", "member", json!({"spec": {"authorization": roles}}));
    site.ready();
    eventually(|| binding(member, "edit").map_or(Ok(()), |edit| Err(format!("still there: {edit}"))));
    let (made, wanted) = (binding(member, "admin").unwrap(), old_binding(member, "admin"));
    assert_eq!((&made["roleRef"], &made["subjects"]), (&wanted["roleRef"], &wanted["subjects"]));
    site.delete("Kubeconfig", "member");
    assert_eq!((binding(member, "view"), binding(member, "admin")), (None, None));
    let workspaces = kcp.workspaces_written("clusterrolebindings");
    assert!(!workspaces.is_empty() && workspaces.iter().all(|name| name == "root:team"), "{workspaces:?}");

    // The same for a Kubeconfig that the old operator never saw.
    site.declare(
        "- kind: Kubeconfig
  name: newcomer
  spec:
    {target: {shardRef: {name: alpha}}, username: new, validity: 24h, secretRef: {name: newcomer},
     authorization: {clusterRoleBindings: {cluster: root, clusterRoles: [view]}}}",
    );
    let newcomer = site.ready().get("Kubeconfig", "newcomer").clone();
    assert_eq!(binding(&newcomer, "view").unwrap()["subjects"][0]["name"], "kubeconfig:newcomer");

    assert!(kcp.shard("alpha").is_some());
    site.delete("Kubeconfig", "alpha-admin");
    site.delete("Shard", "alpha");
    assert!(kcp.shard("alpha").is_none() && kcp.shard("root").is_some());
    assert!(kcp.workspaces_written("/shards/").iter().all(|name| name == "root"));

    // Its certificate still works at the other servers, though its target has gone.
    site.condition("Kubeconfig", "newcomer", "Stalled", "Shard/alpha, which does not exist");
    site.delete("Kubeconfig", "newcomer");
    assert_eq!(binding(&newcomer, "view"), None);
    let now = site.ready();
    assert!(now.find("Deployment", "shard-server-alpha").is_none());
    assert!(now.get("RootShard", "root").items(&["status", "shards"]).is_empty());
}
