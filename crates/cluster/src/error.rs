//! What can go wrong in a request, and whether trying again can help.

use davit_api::GroupKind;
use davit_engine::{Fault, FaultKind};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "no cluster to use: {0}\nSet KUBECONFIG or --kubeconfig, or start a local one with `davit sandbox up`."
    )]
    Config(String),
    #[error("cannot reach the cluster at {server}: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("{message}")]
    Api { code: u16, message: String },
    #[error("the cluster does not serve {0}")]
    NotServed(GroupKind),
    #[error("Davit is not installed in this cluster; run `davit init --crd-only`")]
    NotInstalled,
    #[error("{0}")]
    Internal(String),
}

/// Server-side apply answers these with 500, though the fault is the object's.
const MALFORMED: [&str; 3] =
    ["failed to create typed patch object", "failed to convert new object", "request is too large"];

/// How an admission webhook and an admission policy say no, whatever code they choose.
const DENIALS: [&str; 2] = ["denied the request", "denied request"];

impl Error {
    pub fn code(&self) -> Option<u16> {
        if let Self::Api { code, .. } = self { Some(*code) } else { None }
    }

    pub fn fault(&self) -> Fault {
        let message = self.to_string();
        let kind = match self.code() {
            // A new namespace gets its default account a moment after it exists.
            Some(403) if message.contains("error looking up service account") => FaultKind::Transient,
            Some(400..500) if DENIALS.iter().any(|phrase| message.contains(phrase)) => FaultKind::Denied,
            Some(401 | 403 | 405) => FaultKind::Denied,
            Some(400 | 413 | 415 | 422) => FaultKind::Invalid,
            Some(500) if MALFORMED.iter().any(|phrase| message.contains(phrase)) => FaultKind::Invalid,
            _ => FaultKind::Transient,
        };
        Fault { kind, message: plain_words(message) }
    }
}

/// Server-side apply tells of a wrong type with a dump of the Go value, which may be a password.
fn plain_words(message: String) -> String {
    let Some((_, faults)) = message.strip_prefix(MALFORMED[0]).and_then(|rest| rest.split_once("): ")) else {
        return message;
    };
    let faults = faults.lines().map(str::trim).filter(|line| *line != "errors:").map(|line| {
        let fault = line.split_once(", got ").map_or(line, |(fault, _)| fault).trim_start_matches('.');
        fault.replace("expected string", "expected text; put the value in quotes in the template")
    });
    faults.collect::<Vec<_>>().join("; ")
}

/// The innermost cause. The layers around it repeat each other.
pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
