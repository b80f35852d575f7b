//! One-shot work on a cluster.
