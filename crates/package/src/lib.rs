//! The package model, its checks, its schema and CRDs.
