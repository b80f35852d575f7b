//! Reads a kubeconfig that a user wrote, and takes from it only what runs no program and opens no file.

use davit_api::Object;
use serde_json::{Value, json};

/// A kubeconfig of one context, made of nothing but an address and embedded credentials.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Access(String);

impl std::fmt::Debug for Access {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Access")
    }
}

const CLUSTER: [&str; 4] =
    ["server", "certificate-authority-data", "tls-server-name", "insecure-skip-tls-verify"];
const USER: [&str; 5] = ["client-certificate-data", "client-key-data", "token", "username", "password"];
const HARMLESS: [&str; 2] = ["extensions", "disable-compression"];

fn named<'v>(file: &'v Value, what: &str, name: &str) -> Result<&'v Value, String> {
    let entry = file.items(&[&format!("{what}s")]).iter().find(|entry| entry["name"] == name);
    entry.map(|entry| &entry[what]).ok_or_else(|| format!("it has no {what} {name:?}"))
}

fn sifted(section: &Value, what: &str, allowed: &[&str]) -> Result<Value, String> {
    let mut kept = json!({});
    for (key, value) in section.as_object().into_iter().flatten().filter(|(_, v)| !v.is_null() && *v != "") {
        if allowed.contains(&key.as_str()) {
            kept[key] = value.clone();
        } else if !HARMLESS.contains(&key.as_str()) {
            let key: String = key.chars().take(40).collect();
            return Err(format!("its {what} has {key}, and may have only {}", allowed.join(", ")));
        }
    }
    Ok(kept)
}

impl Access {
    /// An empty `context` is the current one. `path` is added to the server's address.
    pub(super) fn read(text: &str, context: &str, path: &str) -> Result<Self, String> {
        // The parser's message could quote a key.
        let documents =
            davit_yaml::parse(text).map_err(|error| format!("line {} is not YAML", error.line))?;
        let file = documents.first().map(davit_yaml::Node::to_json).unwrap_or_default();
        let name = if context.is_empty() { file.text(&["current-context"]) } else { context };
        let context = named(&file, "context", name)?;
        let mut cluster = sifted(named(&file, "cluster", context.text(&["cluster"]))?, "cluster", &CLUSTER)?;
        let user = sifted(named(&file, "user", context.text(&["user"]))?, "user", &USER)?;

        let server = cluster.text(&["server"]).trim_end_matches('/');
        if !server.starts_with("https://") || server.contains(['@', '?', '#']) {
            return Err("its server must be an https URL with no user and no query".into());
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/:-_.".contains(c);
        if !path.is_empty() && !path.starts_with('/') || path.contains("..") || !path.chars().all(is_plain) {
            return Err(format!("the target's path must be such as /clusters/team, not {path:?}"));
        }
        cluster["server"] = json!(format!("{server}{}", path.trim_end_matches('/')));
        let file = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "target",
            "contexts": [{"name": "target", "context": {"cluster": "target", "user": "target"}}],
            "clusters": [{"name": "target", "cluster": cluster}],
            "users": [{"name": "target", "user": user}],
        });
        Ok(Self(file.to_string()))
    }

    /// As JSON.
    pub fn kubeconfig(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cluster: &str, user: &str, path: &str) -> Result<Value, String> {
        let text = format!(
            "current-context: a\ncontexts: [{{name: a, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{{cluster}}}}}]\n\
             users: [{{name: u, user: {{{user}}}}}, {{name: other, user: {{exec: {{command: sh}}}}}}]"
        );
        Access::read(&text, "", path).map(|access| serde_json::from_str(access.kubeconfig()).unwrap())
    }

    #[test]
    fn only_an_address_and_embedded_credentials_pass() {
        let server = "server: 'https://a.example/'";
        let file = read(server, "token: t", "/clusters/root:team").unwrap();
        assert_eq!(file["clusters"][0]["cluster"], json!({"server": "https://a.example/clusters/root:team"}));
        assert_eq!(file["users"], json!([{"name": "target", "user": {"token": "t"}}]));

        for (cluster, user, path, fault) in [
            (server, "exec: {command: sh}", "", "its user has exec"),
            (server, "auth-provider: {name: oidc}", "", "its user has auth-provider"),
            (server, "tokenFile: /token", "", "its user has tokenFile"),
            (server, "client-key: /key", "", "its user has client-key,"),
            (server, "client-certificate: /crt", "", "its user has client-certificate,"),
            ("server: 'https://a', certificate-authority: /ca", "", "", "has certificate-authority,"),
            ("server: 'https://a', proxy-url: 'http://b'", "", "", "has proxy-url"),
            ("server: 'http://a'", "", "", "https URL"),
            (server, "", "/a/../b", "path must be"),
            (server, "", ".evil.example", "path must be"),
        ] {
            let error = read(cluster, user, path).unwrap_err();
            assert!(error.contains(fault), "{error}");
        }
    }
}
