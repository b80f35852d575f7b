//! packages/kcp, judged from outside. Real kube-apiservers stand for kcp's programs, with the flags and the files of
//! their pods.

mod bad_input;
mod fields;
mod fresh;
mod harness;
mod legacy;
mod migration;
mod names;
mod refusals;
mod schema;
mod urls;
mod workspaces;

use harness::*;

use crate::support::*;
