//! Applying `{}` over a map that has entries.
//!
//! When an apply removes a map's last entry, the server makes the map null, and a custom resource's schema then
//! refuses it. That only happens if every entry was the applier's, so they can be removed by a patch first.

use davit_api::Object;
use http::Method;
use serde_json::{Value, json};

use crate::client::Reply;
use crate::{Client, Error};

const JSON_PATCH: &str = "application/json-patch+json";

impl Client {
    /// If that is why the apply of this object was refused: the reply to the patch, which has the same guard.
    pub(crate) async fn empty_maps(&self, object: &Value, refusal: &Reply) -> Result<Option<Reply>, Error> {
        let Err(Error::Api { code: 422, message }) = &refusal.result else { return Ok(None) };
        let replace = |path: &str, value: Value| json!({"op": "replace", "path": path, "value": value});
        let mut patch = Vec::new();
        let mut pending = vec![(object, Vec::new())];
        while let Some((value, keys)) = pending.pop() {
            let Some(map) = value.as_object() else { continue };
            if map.is_empty() && message.contains(&format!("{}: Invalid value: \"null\"", keys.join("."))) {
                let parts =
                    keys.iter().map(|key: &&str| format!("/{}", key.replace('~', "~0").replace('/', "~1")));
                patch.push(replace(&parts.collect::<String>(), json!({})));
            }
            pending.extend(map.iter().map(|(key, value)| (value, [&keys[..], &[key.as_str()]].concat())));
        }
        if patch.is_empty() {
            return Ok(None);
        }
        patch.push(replace("/metadata/resourceVersion", json!(object.resource_version())));
        let path = self.object_path(&object.key(), Some(object.group_version().1)).await?;
        let path = format!("{path}?fieldManager={}", self.field_manager);
        Ok(Some(self.send(Method::PATCH, &path, JSON_PATCH, &patch.into()).await))
    }
}
