//! One type that takes whatever either of two does.

use std::cmp::Ordering;

use super::{Bound, Schema, Type};

impl Schema {
    /// `self` is from the later version, and gives the wording. The result has a default if either has, which
    /// says only that the value may be filled in.
    pub fn union(&self, other: &Self) -> Self {
        let mut union = Self {
            description: self.description.clone(),
            deprecated: self.deprecated.clone(),
            default: self
                .default
                .clone()
                .or_else(|| (self.has_default() || other.has_default()).then_some(serde_json::Value::Null)),
            required: self.required && other.required,
            nullable: self.nullable || other.nullable,
            ..Self::default()
        };
        if self.kind != other.kind {
            if self.kind.is_scalar() && other.kind.is_scalar() {
                union.kind = Type::Scalar;
            }
            return union;
        }

        union.kind = self.kind;
        if !self.choices.is_empty() && !other.choices.is_empty() {
            let more = other.choices.iter().filter(|choice| !self.choices.contains(choice));
            union.choices = self.choices.iter().chain(more).cloned().collect();
        }
        // A quantity that takes fractions in one version must not seem to count bytes.
        if self.counts_bytes() == other.counts_bytes() {
            union.minimum = self.looser(&self.minimum, &other.minimum, Ordering::Less);
            union.maximum = self.looser(&self.maximum, &other.maximum, Ordering::Greater);
        }
        union.min_size = self.min_size.zip(other.min_size).map(|(a, b)| a.min(b));
        union.max_size = self.max_size.zip(other.max_size).map(|(a, b)| a.max(b));
        union.multiple_of = shared(&self.multiple_of, &other.multiple_of);
        union.pattern = shared(&self.pattern, &other.pattern);
        union.format = shared(&self.format, &other.format);
        union.identity = shared(&self.identity, &other.identity);
        union.atomic = self.atomic || other.atomic;
        union.open = self.open || other.open;
        union.rules = self.rules.clone();
        union.rules.retain(|rule| other.rules.iter().any(|theirs| theirs.source() == rule.source()));
        union.element = self.element.as_ref().zip(other.element.as_ref()).map(|(a, b)| Box::new(a.union(b)));

        for (name, property) in &self.properties {
            let merged = match other.child(name) {
                Some(theirs) => property.union(theirs),
                None => property.optional(),
            };
            union.properties.insert(name.clone(), merged);
        }
        for (name, property) in
            other.properties.iter().filter(|(name, _)| !self.properties.contains_key(*name))
        {
            let merged = self.child(name).map_or_else(|| property.optional(), |any| property.union(any));
            union.properties.insert(name.clone(), merged);
        }
        union
    }

    fn optional(&self) -> Self {
        Self { required: false, ..self.clone() }
    }

    fn looser(&self, a: &Option<Bound>, b: &Option<Bound>, outward: Ordering) -> Option<Bound> {
        let (a, b) = a.as_ref().zip(b.as_ref())?;
        let order = self.kind.compare(&a.value, &b.value)?;
        Some(if order == outward || order.is_eq() && !a.exclusive { a } else { b }.clone())
    }
}

fn shared<T: Clone + Default + PartialEq>(a: &T, b: &T) -> T {
    if a == b { a.clone() } else { T::default() }
}
