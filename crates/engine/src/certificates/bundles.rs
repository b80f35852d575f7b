//! Trust bundles and kubeconfigs, which are put together from other Secrets.

use base64::prelude::*;
use davit_api::Object;
use davit_pki::{Certificate, join};
use davit_render::lapse;
use davit_render::recipe::{Address, Anchor, BundleSpec, KubeconfigSpec};
use serde_json::{Value, json};

use super::sources::{anchors, first, text};
use super::{CA, CRT, Content, Forge, KEY, Stop, blocked};

fn or<'t>(given: &'t str, default: &'t str) -> &'t str {
    if given.is_empty() { default } else { given }
}

impl Forge<'_, '_> {
    /// The certificates that a source stands for, in date or not.
    fn named(&mut self, anchor: &Anchor, is_trusted: bool) -> Result<Vec<Certificate>, Stop> {
        let secret = match self.optional(anchor.secret())? {
            None if anchor.optional => return Ok(Vec::new()),
            _ => self.needed(anchor.secret())?,
        };
        let key = if anchor.bundle.is_empty() { CRT } else { or(&anchor.key, CA) };
        let none = || blocked(format!("{} has no certificate in its key {key}", secret.key()));
        if !anchor.bundle.is_empty() {
            return Certificate::read_all(&text(secret, key))
                .ok()
                .filter(|all| !all.is_empty())
                .ok_or_else(none);
        }
        let own = first(secret, CRT).ok_or_else(none)?;
        if is_trusted {
            self.rely_on(secret, &own)?;
        }
        Ok(anchors(secret, own))
    }

    /// The certificates as text, with when that changes by time alone.
    fn trust(&mut self, sources: &[Anchor], except: &[Anchor]) -> Result<(String, Content), Stop> {
        let (now, mut barred) = (self.books.world.now, Vec::new());
        for anchor in except {
            barred.extend(self.named(anchor, false)?.iter().map(Certificate::key_fingerprint));
        }
        let (mut all, mut content) = (Vec::new(), Content::default());
        for anchor in sources {
            let mut named = self.named(anchor, true)?;
            if anchor.optional {
                named.retain(|certificate| lapse(certificate, now).is_none());
            } else if let Some(cause) = named.iter().map(|c| lapse(c, now)).reduce(|a, b| a.and(b)).flatten()
            {
                return Err(blocked(format!("Secret/{} cannot be used: {cause}", anchor.secret())));
            }
            for certificate in named.into_iter().filter(|c| !barred.contains(&c.key_fingerprint())) {
                content.until =
                    content.until.into_iter().chain([certificate.not_after()]).filter(|at| *at > now).min();
                if !all.contains(&certificate) {
                    all.push(certificate);
                }
            }
        }
        Ok((join(&all), content))
    }

    pub(super) fn bundle(&mut self, spec: &BundleSpec) -> Result<Content, Stop> {
        let (trusted, content) = self.trust(&spec.sources, &spec.except)?;
        Ok(Content { data: [(or(&spec.key, CA).into(), trusted)].into(), ..content })
    }

    pub(super) fn kubeconfig(&mut self, spec: &KubeconfigSpec) -> Result<Content, Stop> {
        let client = self.needed(&spec.certificate)?;
        if self.pair(client)?.certificate().is_ca() {
            return Err(blocked(format!("{} holds a CA, whose key no kubeconfig may have", client.key())));
        }
        let (trusted, content) = self.trust(&spec.trust, &[])?;
        let user = or(&spec.user, "default");
        let cluster = |Address { name, server, tls_server_name }: &Address| {
            let mut cluster = json!({"server": server});
            if !trusted.is_empty() {
                cluster["certificate-authority-data"] = json!(BASE64_STANDARD.encode(&trusted));
            }
            if !tls_server_name.is_empty() {
                cluster["tls-server-name"] = json!(tls_server_name);
            }
            json!({"name": name, "cluster": cluster})
        };
        let context = |Address { name, .. }: &Address| json!({"name": name, "context": {"cluster": name, "user": user}});
        let pair =
            json!({"client-certificate-data": client["data"][CRT], "client-key-data": client["data"][KEY]});
        let file = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": spec.contexts.first().map(|address| &address.name),
            "clusters": spec.contexts.iter().map(cluster).collect::<Value>(),
            "contexts": spec.contexts.iter().map(context).collect::<Value>(),
            "users": [{"name": user, "user": pair}],
        });
        Ok(Content {
            data: [(or(&spec.key, "kubeconfig").into(), davit_yaml::to_string(&file))].into(),
            ..content
        })
    }
}
