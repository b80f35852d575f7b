//! The davit.dev types.
