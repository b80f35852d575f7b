//! Go templates with Sprig.
