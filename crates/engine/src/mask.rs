//! Keeps secret values out of what others wrote and Davit repeats: the API server's refusals, a command's
//! output, an object's status.

use base64::prelude::*;
use serde_json::Value;

/// A shorter value is no secret, and hiding it would make nonsense of every message.
const SHORTEST: usize = 4;

#[derive(Clone)]
pub struct Mask {
    /// The longest first, so that one which holds another is hidden whole.
    forms: Vec<String>,
    /// What shows in any case, so that a value within it is no secret.
    public: String,
}

impl Mask {
    pub fn new(owner: &davit_api::Owner) -> Self {
        Self { forms: Vec::new(), public: owner.mark() }
    }

    pub fn add(&mut self, secret: &str) {
        if self.public.contains(secret.trim()) {
            return;
        }
        let quoted = Value::from(secret).to_string();
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= 4 * SHORTEST);
        let forms = [secret.trim(), &BASE64_STANDARD.encode(secret), &quoted[1..quoted.len() - 1]];
        for form in forms.into_iter().chain(lines).filter(|_| secret.trim().len() >= SHORTEST) {
            if !self.forms.iter().any(|known| known == form) {
                self.forms.push(form.into());
            }
        }
        self.forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    }

    /// Each text in a value.
    pub fn add_value(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Object(map) => map.values().for_each(|item| self.add_value(item)),
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(&number.to_string()),
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub fn text(&self, text: &str) -> String {
        self.forms.iter().fold(text.into(), |text, form| text.replace(form, "***"))
    }

    pub fn hide(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.hide(item)),
            Value::String(text) => *text = self.text(text),
            _ => {}
        }
    }
}
