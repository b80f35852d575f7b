//! What holds for any schema and any value. The dice are seeded.

use super::*;
use crate::schema::Schema;

struct Dice(u64);

impl Dice {
    fn below(&mut self, n: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % n
    }

    fn pick<'a>(&mut self, items: &[&'a str]) -> &'a str {
        items[self.below(items.len())]
    }

    /// The keys of a declaration. The same `shape` gives the same types, mostly.
    fn declaration(&mut self, shape: &mut Dice, depth: usize) -> String {
        let kind = if depth == 0 { shape.below(5) } else { shape.below(9) };
        let keys = match if self.below(12) == 0 { self.below(5) } else { kind } {
            0 => self
                .pick(&[
                    "type: string",
                    "enum: [a, b]",
                    "enum: [b, 1s]",
                    "maxLength: 1",
                    "default: a",
                    "pattern: ^a",
                ])
                .into(),
            1 => format!(
                "type: integer, {}",
                self.pick(&[
                    "minimum: 1",
                    "minimum: 2",
                    "maximum: 2",
                    "default: 1",
                    "rules: [{rule: self != 1}]"
                ])
            ),
            2 => format!(
                "type: quantity, {}",
                self.pick(&["minimum: 2", "minimum: 1Ki", "maximum: 1Gi", "maximum: 2", "default: 1"])
            ),
            3 => format!("type: duration, {}", self.pick(&["minimum: 1s", "minimum: 1m", "default: 1s"])),
            4 => "type: boolean".into(),
            5 => format!(
                "type: array, maxItems: {}, items: {{{}}}",
                1 + self.below(2),
                self.declaration(shape, depth - 1)
            ),
            6 => format!("type: map, values: {{{}}}", self.declaration(shape, depth - 1)),
            _ => {
                let mut properties = ["a", "b", "c"]
                    .map(|name| format!("{name}: {{{}}}", self.declaration(shape, depth - 1)))
                    .to_vec();
                properties.retain(|_| self.below(4) > 0);
                format!("type: object, properties: {{{}}}", properties.join(", "))
            }
        };
        format!("{keys}, required: {}", self.below(5) == 0)
    }

    fn value(&mut self, schema: &Schema) -> Value {
        match schema.example() {
            Value::Array(_) => (0..self.below(3)).map(|_| self.value(schema.element())).collect(),
            Value::Object(_) => (["a", "b", "c"].into_iter())
                .filter_map(|key| Some((key, self.value(schema.child(key)?))).filter(|_| self.below(3) > 0))
                .collect(),
            example if self.below(2) == 0 => example,
            _ => yaml(self.pick(&["a", "b", "1", "2", "0.5", "'1'", "2Ki", "1s", "1h", "true", "~"])),
        }
    }
}

/// Calls `test` with two versions of a parameter, and a value that the first accepts.
fn for_many(mut test: impl FnMut(&Parameter, &Parameter, &Value)) {
    let (mut dice, mut accepted) = (Dice(7), 0);
    for seed in 0..1500 {
        let [a, b] = [(); 2].map(|()| {
            typed("1.0.0", &format!("parameters: [{{name: p, {}}}]", dice.declaration(&mut Dice(seed), 3)))
        });
        let (Ok(a), Ok(b)) = (a, b) else { continue };
        let (a, b) = (&a.parameters[0], &b.parameters[0]);
        for _ in 0..8 {
            let value = dice.value(a.schema.as_ref().unwrap());
            if a.check(&value).is_ok() {
                accepted += 1;
                test(a, b, &value);
            }
        }
    }
    assert!(accepted > 3000, "{accepted}");
}

#[test]
fn whatever_one_version_accepts_the_union_accepts() {
    for_many(|a, b, value| {
        let [a, b] = [a, b].map(|parameter| parameter.schema.as_ref().unwrap());
        for union in [a.union(b), b.union(a)] {
            assert!(union.check(Some(value)).is_ok(), "{value} under {union:#?}");
        }
    });
}

#[test]
fn the_canonical_form_means_the_same_and_is_the_only_one() {
    for_many(|parameter, _, value| {
        let (typed, canonical) = (parameter.typed(Some(value)), parameter.canonical(Some(value)));
        assert_eq!(parameter.typed(canonical.as_ref()), typed, "{value}");
        assert_eq!(parameter.canonical(Some(&typed)), canonical, "{value}");
        assert_eq!(parameter.check(&typed), Ok(()));
        assert!(parameter.check(&parameter.stand_in()).is_ok(), "{parameter:#?}");
    });
}
