//! The old installations that the tests begin with, each in a namespace of its own.

use std::path::Path;

use super::fixture::{Fixture, owned_by};
use super::openssl::Pair;
use crate::support::*;

/// A migration is dear, so differences that do not bear on each other share a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    /// The corpus's: the front proxy and the shards trust a CA each.
    Separate,
    /// A company's CA has signed the root, and cert-manager has made each Certificate the owner of its Secret. The
    /// proxy's `dropGroups` has replaced kcp's defaults.
    IssuedRoot,
    /// As in v0.7: the proxy trusts both CAs, and there are a cache server and a virtual workspace. A Kubeconfig for
    /// the proxy asks for `system:masters`.
    BothCas,
    /// As from v0.8: one CA issues all, and the FrontProxy's `clientCABundleRef` names the old one. A Kubeconfig has
    /// role bindings in kcp.
    OneCa,
    /// A shard trusts a CA that no release of the old operator gives it.
    UnknownTrust,
    MissingCa,
}

use Layout::*;

impl Layout {
    pub const ALL: [Self; 6] = [Separate, IssuedRoot, BothCas, OneCa, UnknownTrust, MissingCa];

    pub fn namespace(self) -> &'static str {
        match self {
            Separate => "kcp",
            IssuedRoot => "issued-root",
            BothCas => "both-cas",
            OneCa => "one-ca",
            UnknownTrust => "unknown-trust",
            MissingCa => "missing-ca",
        }
    }

    pub fn fixture(self, corpus: &Path) -> Fixture {
        let mut fixture = Fixture::read(corpus, self.namespace());
        if self != Separate {
            fixture.all("Deployment").for_each(|deployment| deployment["spec"]["replicas"] = json!(1));
        }
        self.before_issuing(&mut fixture);
        fixture.issue();
        fixture.add_kubeconfigs();
        self.after_issuing(&mut fixture);
        fixture
    }

    fn before_issuing(self, fixture: &mut Fixture) {
        match self {
            IssuedRoot => {
                let company = Pair::authority("company-ca", None);
                fixture.objects.push(company.secret("company-ca"));
                fixture.pairs.insert("company-ca".into(), company);
                fixture.object("Issuer", "selfsigned")["spec"] = json!({"ca": {"secretName": "company-ca"}});
                fixture.object("FrontProxy", "public")["spec"]["auth"]["dropGroups"] = json!(["staff"]);
                let pod = &mut fixture.object("Deployment", "public-front-proxy")["spec"]["template"]["spec"];
                let flags = pod["containers"][0]["args"].as_array_mut().unwrap();
                flags.push(json!("--authentication-drop-groups=\"staff\""));
            }
            OneCa => {
                // The kubeconfig that the user still holds is the one that the old CA signed.
                for certificate in fixture.all("Certificate") {
                    let moves = certificate.name() != "kubeconfig-cert-admin";
                    let issuer = &mut certificate["spec"]["issuerRef"]["name"];
                    if moves && issuer == "root-front-proxy-client-ca" {
                        *issuer = json!("root-client-ca");
                    }
                }
                let member = fixture.add_user("member", &[]);
                member["metadata"]["finalizers"] = json!(["operator.kcp.io/cleanup-rbac"]);
                member["spec"]["authorization"] = json!({"clusterRoleBindings": {"cluster": "root:team", "clusterRoles": ["view", "edit"]}});
            }
            BothCas => {
                fixture.add_cache_server();
                fixture.add_virtual_workspace();
                fixture.add_user("greedy", &["system:masters", "team"]);
            }
            _ => {}
        }
    }

    fn after_issuing(self, fixture: &mut Fixture) {
        let pairs = fixture.pairs.clone();
        let both = pairs["root-client-ca"].chain.clone() + &pairs["root-front-proxy-client-ca"].chain;
        if matches!(self, BothCas | OneCa) {
            fixture.add_secret("public-merged-client-ca", "tls.crt", &both, owned_by("FrontProxy", "public"));
            fixture.remount("public-front-proxy", "root-front-proxy-client-ca", "public-merged-client-ca");
        }
        match self {
            Separate | BothCas => {}
            IssuedRoot => {
                for name in pairs.keys().filter(|name| *name != "company-ca") {
                    fixture.object("Secret", name)["metadata"]["ownerReferences"] =
                        owned_by("Certificate", name);
                }
            }
            OneCa => {
                for kind in ["Certificate", "Issuer", "Secret"] {
                    fixture.remove(kind, "root-front-proxy-client-ca");
                }
                fixture.add_secret(
                    "old-clients",
                    "tls.crt",
                    &pairs["root-front-proxy-client-ca"].chain,
                    json!([]),
                );
                fixture.object("FrontProxy", "public")["spec"]["clientCABundleRef"] =
                    json!({"name": "old-clients"});
            }
            UnknownTrust => {
                fixture.add_secret(
                    "hand-made",
                    "tls.crt",
                    &Pair::authority("company-ca", None).chain,
                    json!([]),
                );
                fixture.remount("alpha-shard-kcp", "root-client-ca", "hand-made");
            }
            MissingCa => fixture.remove("Secret", "root-service-account-ca"),
        }
    }
}
