//! Every decision: selection, next step, health and ownership.
