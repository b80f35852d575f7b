//! The long-running process: watches, queue and reconciliation.
