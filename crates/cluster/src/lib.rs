//! The Kubernetes client: discovery, observing and performing actions.
