//! From a run's inputs to Kubernetes objects.
