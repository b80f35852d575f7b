//! A local Kubernetes control plane, for users and tests.
