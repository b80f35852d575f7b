//! What a cloud's load balancer would make of a Service.

use serde_json::{Value, json};

use super::{Write, is_terminating, items};

/// From a range reserved for documentation, so it leads nowhere.
const INGRESS_ADDRESS: &str = "203.0.113.1";

pub(super) fn decide(service: &Value) -> Vec<Write> {
    let pending = service["spec"]["type"] == "LoadBalancer"
        && items(&service["status"]["loadBalancer"]["ingress"]).is_empty()
        && !is_terminating(service);
    if !pending {
        return vec![];
    }
    vec![Write::Status(json!({"loadBalancer": {"ingress": [{"ip": INGRESS_ADDRESS}]}}))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_load_balancer_without_an_address_gets_one() {
        for (kind, ingress, writes) in [
            ("LoadBalancer", json!(null), 1),
            ("LoadBalancer", json!([{"hostname": "set-by-a-test"}]), 0),
            ("ClusterIP", json!(null), 0),
        ] {
            let service = json!({"spec": {"type": kind}, "status": {"loadBalancer": {"ingress": ingress}}});
            assert_eq!(decide(&service).len(), writes, "{service}");
        }
    }
}
