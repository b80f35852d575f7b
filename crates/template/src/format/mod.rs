//! Go's `fmt`: one value under one verb here, whole format strings in [`printf`].
//!
//! A verb passes through lists and maps to their elements, and one that does not suit a value prints a
//! complaint instead of failing. Values must have been surveyed, which bounds the recursion.

mod float;
mod printf;
mod quote;

use bstr::ByteSlice;
pub(crate) use printf::printf;
pub(crate) use quote::{is_printable, quote};

use crate::error::Result;
use crate::value::{Data, IntType};
use crate::{Budget, Value, functions};

/// A value as `%v` prints it, with the origin of all that is in it.
pub(crate) fn stringify(value: &Value, budget: &mut Budget) -> Result<Value> {
    if let Data::Text(_) = value.data {
        return Ok(value.clone());
    }
    let origin = Value::survey(std::slice::from_ref(value), budget)?;
    let mut printer = Printer { out: vec![], budget, widens: false };
    printer.value(value, 'v', Spec::default())?;
    Ok(Value::from(printer.out).with_origin(&origin))
}

/// What stands between `%` and the verb.
#[derive(Clone, Copy, Default)]
struct Spec {
    plus: bool,
    minus: bool,
    sharp: bool,
    space: bool,
    zero: bool,
    /// `%#v`.
    go_syntax: bool,
    width: usize,
    precision: Option<usize>,
}

impl Spec {
    fn sign(self, negative: bool) -> &'static str {
        match (negative, self.plus, self.space) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    fn fills_with_zeros(self) -> bool {
        self.zero && !self.minus
    }

    fn without_zeros(self) -> Spec {
        Spec { zero: false, ..self }
    }
}

struct Printer<'a> {
    out: Vec<u8>,
    budget: &'a mut Budget,
    /// Whether a verb for floats takes an int64, as a parameter of type number may be one.
    widens: bool,
}

impl Printer<'_> {
    fn push(&mut self, text: impl AsRef<[u8]>) -> Result<()> {
        self.budget.bytes(text.as_ref().len())?;
        self.out.extend_from_slice(text.as_ref());
        Ok(())
    }

    fn pad(&mut self, text: impl AsRef<[u8]>, spec: Spec) -> Result<()> {
        let text = text.as_ref();
        self.budget.characters(spec.width.min(text.len()))?;
        let missing = spec.width - text.chars().take(spec.width).count();
        let fill = if spec.fills_with_zeros() { "0" } else { " " }.repeat(missing);
        let parts = if spec.minus { [text, fill.as_bytes()] } else { [fill.as_bytes(), text] };
        parts.into_iter().try_for_each(|part| self.push(part))
    }

    fn value(&mut self, value: &Value, verb: char, spec: Spec) -> Result<()> {
        self.budget.steps(2)?;
        let textual = matches!(verb, 'v' | 's' | 'q' | 'x' | 'X');
        match &value.data {
            Data::Nil if matches!(verb, 'v' | 'T') => self.pad("<nil>", spec),
            _ if verb == 'T' => self.string(value.type_name().as_bytes(), 's', spec),

            Data::Nil => self.push(format!("%!{verb}(<nil>)")),
            Data::Bool(b) if matches!(verb, 'v' | 't') => self.pad(b.to_string(), spec),
            Data::Int(n, kind)
                if textual
                    && !spec.go_syntax
                    && let Some(name) = functions::spell(*n, *kind) =>
            {
                self.string(name.as_bytes(), verb, spec)
            }
            Data::Int(n, IntType::Byte) if spec.go_syntax => {
                self.integer(*n, 'x', Spec { sharp: true, ..spec })
            }
            Data::Int(n, _) if "vdboOxXcqU".contains(verb) => self.integer(*n, verb, spec),
            Data::Int(n, IntType::Int64) if self.widens && "eEfFgG".contains(verb) => {
                self.float(*n as f64, verb, spec)
            }
            Data::Float(f) if "veEfFgG".contains(verb) => self.float(*f, verb, spec),
            Data::Text(bytes) if textual => self.string(bytes, verb, spec),
            Data::Object(object) if textual => self.string(&object.text(), verb, spec),
            Data::List(list) if spec.go_syntax && list.nil => {
                self.push(format!("{}(nil)", value.type_name()))
            }
            Data::List(list) => {
                self.open(value, "[", spec)?;
                for (i, item) in list.items.iter().enumerate() {
                    self.separate(i, spec)?;
                    self.element(item, verb, spec)?;
                }
                self.push(if spec.go_syntax { "}" } else { "]" })
            }
            Data::Dict(dict) => {
                self.open(value, "map[", spec)?;
                for (i, (key, slot)) in dict.slots.borrow().iter().enumerate() {
                    self.separate(i, spec)?;
                    self.value(&Data::Text(key.clone()).into(), verb, spec)?;
                    self.push(":")?;
                    self.element(&slot.value, verb, spec)?;
                }
                self.push(if spec.go_syntax { "}" } else { "]" })
            }
            _ => {
                self.push(format!("%!{verb}({}=", value.type_name()))?;
                self.value(value, 'v', spec)?;
                self.push(")")
            }
        }
    }

    fn open(&mut self, value: &Value, plain: &str, spec: Spec) -> Result<()> {
        if spec.go_syntax { self.push(format!("{}{{", value.type_name())) } else { self.push(plain) }
    }

    fn separate(&mut self, position: usize, spec: Spec) -> Result<()> {
        match position {
            0 => Ok(()),
            _ => self.push(if spec.go_syntax { ", " } else { " " }),
        }
    }

    fn element(&mut self, value: &Value, verb: char, spec: Spec) -> Result<()> {
        match value.data {
            Data::Nil => self.push(if spec.go_syntax { "interface {}(nil)" } else { "<nil>" }),
            _ => self.value(value, verb, spec),
        }
    }

    fn string(&mut self, text: &[u8], verb: char, spec: Spec) -> Result<()> {
        if matches!(verb, 'x' | 'X') {
            return self.hex(&text[..spec.precision.unwrap_or(usize::MAX).min(text.len())], verb, spec);
        }
        self.budget.characters(spec.precision.unwrap_or(0).min(text.len()))?;
        let end = spec.precision.and_then(|count| text.char_indices().nth(count)).map(|(start, ..)| start);
        let text = &text[..end.unwrap_or(text.len())];
        if verb != 'q' && !spec.go_syntax {
            return self.pad(text, spec);
        }
        self.budget.characters(text.len())?;
        if spec.sharp && quote::fits_backquotes(text) {
            self.pad([b"`", text, b"`"].concat(), spec)
        } else {
            self.pad(quote(text, '"', spec.plus), spec)
        }
    }

    fn hex(&mut self, bytes: &[u8], verb: char, spec: Spec) -> Result<()> {
        self.budget.steps(bytes.len())?;
        let mut text = String::new();
        for (i, byte) in bytes.iter().enumerate() {
            let gap = if spec.space && i > 0 { " " } else { "" };
            let prefix = if spec.sharp && (spec.space || i == 0) { "0x" } else { "" };
            text += &format!("{gap}{prefix}{byte:02x}");
        }
        self.pad(if verb == 'X' { text.to_ascii_uppercase() } else { text }, spec)
    }

    fn integer(&mut self, n: i64, verb: char, spec: Spec) -> Result<()> {
        let character = u32::try_from(n).ok().and_then(char::from_u32);
        let glyph = || character.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        let zeros = |digits: &str, least: usize| "0".repeat(least.saturating_sub(digits.len())) + digits;
        let size = n.unsigned_abs();
        let (digits, prefix) = match verb {
            'c' => return self.pad(glyph(), spec),
            'q' => return self.pad(quote(glyph().as_bytes(), '\'', spec.plus), spec),
            'U' => {
                let digits = zeros(&format!("{n:X}"), spec.precision.unwrap_or(0).max(4));
                let shown = character.filter(|&c| spec.sharp && is_printable(c)).map(|c| format!(" '{c}'"));
                return self.pad(format!("U+{digits}{}", shown.unwrap_or_default()), spec.without_zeros());
            }
            'b' => (format!("{size:b}"), "0b"),
            'o' | 'O' => (format!("{size:o}"), "0"),
            'x' => (format!("{size:x}"), "0x"),
            'X' => (format!("{size:X}"), "0X"),
            _ => (size.to_string(), ""),
        };
        let sign = spec.sign(n < 0);
        let digits = match spec.precision {
            Some(0) if n == 0 => return self.pad("", spec.without_zeros()),
            Some(least) => zeros(&digits, least),
            None if spec.fills_with_zeros() => zeros(&digits, spec.width.saturating_sub(sign.len())),
            None => digits,
        };
        let prefix = if spec.sharp && !(prefix == "0" && digits.starts_with('0')) { prefix } else { "" };
        let octal = if verb == 'O' { "0o" } else { "" };
        self.pad([sign, octal, prefix, &digits].concat(), spec.without_zeros())
    }

    fn float(&mut self, f: f64, verb: char, spec: Spec) -> Result<()> {
        if !f.is_finite() {
            let sign = spec.sign(f < 0.0);
            let text =
                if f.is_nan() { [sign, "NaN"] } else { [if sign.is_empty() { "+" } else { sign }, "Inf"] };
            return self.pad(text.concat(), spec.without_zeros());
        }
        let (sign, digits) = (spec.sign(f.is_sign_negative()), float::digits(f.abs(), verb, spec));
        // Exact digits take long arithmetic, even if `%g` then drops them.
        self.budget.steps(digits.len().max(spec.precision.unwrap_or(0)))?;
        let zeros =
            if spec.fills_with_zeros() { spec.width.saturating_sub(sign.len() + digits.len()) } else { 0 };
        self.pad([sign, &"0".repeat(zeros), &digits].concat(), spec)
    }
}
