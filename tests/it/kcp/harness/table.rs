//! Who is accepted where, before, during and after a migration.

use std::collections::BTreeSet;

use super::openssl::{self, is_authority};
use super::{Answer, Caller, Layout, Pod, Snapshot};
use crate::support::*;

pub const PROXY: &str = "public-front-proxy";
pub const INTERNAL_PROXY: &str = "root-proxy";
pub const SHARDS: [&str; 2] = ["root-kcp", "alpha-shard-kcp"];
const ROBOT: &str = "system:serviceaccount:default:robot";

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Before,
    /// A pod of an old Deployment may answer as before or as after. Any other answers as after.
    During,
    After,
}

/// A user's name, or a refusal.
type Outcome = Option<&'static str>;

struct Row {
    what: &'static str,
    caller: Caller,
    before: Outcome,
    after: Outcome,
}

/// What the holders of old credentials meet at the old addresses.
pub struct Table<'a> {
    old: &'a Snapshot,
    rows: Vec<Row>,
}

impl<'a> Table<'a> {
    pub fn new(layout: Layout, old: &'a Snapshot) -> Self {
        let (for_proxy, for_shard) = (old.user("admin-access"), old.user("alpha-admin-access"));
        let proxy = old.behind(PROXY)[0].backends().remove(0);
        let proxy = Caller { anchors: for_proxy.anchors.clone(), ..proxy };
        let token = |shard: &str| {
            for_proxy.bearing(&openssl::token(&old.secret(&format!("{shard}-service-account"), "tls.key")))
        };
        let tokens = [token("root"), token("alpha")];
        // Each CA's file then holds the root, and so admits its siblings.
        let leaky =
            |outcome: Outcome, sound: Outcome| if layout == Layout::IssuedRoot { outcome } else { sound };
        let (admin, alpha_admin, claimed) = (Some("kcp-admin"), Some("alpha-admin"), Some("claimed"));
        let mut rows = Vec::new();
        let mut row = |what, caller: &Caller, url: &str, before, after| {
            rows.push(Row { what, caller: caller.at(url), before, after });
        };

        for url in [&for_proxy.url, &old.url_of(PROXY)] {
            let merged = matches!(layout, Layout::BothCas | Layout::OneCa);
            row("the old proxy kubeconfig", &for_proxy, url, admin, admin);
            row(
                "the old shard kubeconfig",
                &for_shard,
                url,
                leaky(alpha_admin, alpha_admin.filter(|_| merged)),
                alpha_admin,
            );
        }
        let url = &for_proxy.url;
        row("a client with a proxy's headers", &for_proxy.claiming("claimed"), url, admin, admin);
        row("a requestheader certificate", &proxy, url, leaky(Some("kcp-front-proxy"), None), None);
        tokens.iter().for_each(|token| row("an old token", token, url, Some(ROBOT), Some(ROBOT)));

        let url = &old.url_of(INTERNAL_PROXY);
        row("the old proxy kubeconfig", &for_proxy, url, leaky(admin, None), None);
        row("the old shard kubeconfig", &for_shard, url, alpha_admin, alpha_admin);

        for (own, shard) in SHARDS.into_iter().enumerate() {
            let url = &old.url_of(shard);
            row("the old proxy kubeconfig", &for_proxy, url, leaky(admin, None), None);
            row("the old shard kubeconfig", &for_shard, url, alpha_admin, alpha_admin);
            row(
                "a requestheader certificate with headers",
                &proxy.claiming("claimed"),
                url,
                claimed,
                claimed,
            );
            row("a requestheader certificate", &proxy, url, leaky(Some("kcp-front-proxy"), None), None);
            let client = for_shard.claiming("claimed");
            row("a client with a proxy's headers", &client, url, leaky(claimed, alpha_admin), alpha_admin);
            row("its old token", &tokens[own], url, Some(ROBOT), Some(ROBOT));
            row("another shard's old token", &tokens[1 - own], url, None, None);
        }
        Self { old, rows }
    }

    #[track_caller]
    pub fn check(&self, now: &Snapshot, stage: Stage) {
        for Row { what, caller, before, after } in &self.rows {
            for (pod, answer) in now.answers(caller) {
                let allowed = match stage {
                    Stage::Before => vec![*before],
                    Stage::During if self.old.find("Deployment", pod.deployment()).is_some() => {
                        vec![*before, *after]
                    }
                    _ => vec![*after],
                };
                let fits = !matches!(answer, Answer::NoHandshake(_)) && allowed.contains(&answer.user());
                assert!(
                    fits,
                    "{pod} answers {what} at {} with {answer:?}, and should with {allowed:?}",
                    caller.url
                );
            }
        }
    }
}

#[track_caller]
pub fn assert_accepted(now: &Snapshot, who: &str, caller: &Caller) {
    for (pod, answer) in now.answers(caller) {
        assert!(answer.user().is_some(), "{pod} answers {who} at {} with {answer:?}", caller.url);
    }
}

/// Each program reaches, and is accepted by, all that its files tell it to dial. So is each Kubeconfig's holder.
#[track_caller]
pub fn assert_connected(now: &Snapshot) {
    let pods = now.pods();
    let shards: BTreeSet<_> = pods.iter().filter_map(|pod| pod.flag("--shard-base-url")).collect();
    for pod in &pods {
        for (flag, _) in pod.flags().into_iter().filter(|(flag, _)| flag.contains("kubeconfig")) {
            let (who, caller) = (format!("the {flag} of {}", pod.name()), pod.caller(flag, None));
            match flag {
                "--shards-kubeconfig" => {
                    shards.iter().for_each(|url| assert_accepted(now, &who, &caller.at(url)))
                }
                _ => assert_accepted(now, &who, &caller),
            }
        }
        if pod.flag("--mapping-file").is_some() {
            assert_forwards(now, pod, &shards);
        }
    }
    for kubeconfig in now.all("Kubeconfig") {
        let secret = kubeconfig.text(&["spec", "secretRef", "name"]);
        for (pod, answer) in now.answers(&now.user(secret)) {
            assert_eq!(
                answer.user(),
                kubeconfig["spec"]["username"].as_str(),
                "{pod} gives {secret} {answer:?}"
            );
        }
    }
}

/// A proxy sends a workspace's requests to its shard, whatever the backend.
#[track_caller]
fn assert_forwards(now: &Snapshot, proxy: &Pod, shards: &BTreeSet<&str>) {
    for backend in proxy.backends() {
        for url in shards.iter().chain([&backend.url.as_str()]) {
            for (pod, answer) in now.answers(&backend.claiming("claimed").at(url)) {
                let believed = answer.user() == Some("claimed") && answer.has_group("claimed-group");
                assert!(believed, "{pod} answers a request through {} with {answer:?}", proxy.name());
            }
        }
    }
}

/// No file of these pods holds the key of a CA, in whatever encoding.
#[track_caller]
pub fn assert_no_authority_keys(now: &Snapshot, pods: &[Pod]) {
    let pairs = now.all("Secret").into_iter().filter(|secret| secret["data"]["tls.key"].is_string());
    let authorities = pairs.map(Value::name).filter(|name| is_authority(&now.secret(name, "tls.crt")));
    let keys: BTreeSet<_> =
        authorities.map(|name| openssl::public_key(&now.secret(name, "tls.key"))).collect();
    assert!(keys.len() >= 4, "{now}: there are only {} CAs", keys.len());
    for pod in pods {
        for (path, content) in pod.files().into_iter().filter(|(_, content)| content.contains("PRIVATE KEY"))
        {
            assert!(!keys.contains(&openssl::public_key(&content)), "{pod} has a CA's key in {path}");
        }
    }
}
