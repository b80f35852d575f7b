//! Values. Each is cheap to copy, and JSON is read where it lies.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use crate::meter::{MAP_STEPS, Meter};
use crate::{Result, quoted, units};

#[derive(Clone)]
pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Text(Text<'a>),
    Bytes(Rc<[u8]>),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Rc<Value<'a>>>),
    /// In nanoseconds.
    Duration(i64),
    Timestamp(jiff::Timestamp),
    /// In billionths.
    Quantity(i128),
    Version(Rc<semver::Version>),
    Type(&'static str),
}

#[derive(Clone)]
pub(crate) enum Text<'a> {
    Borrowed(&'a str),
    Made(Rc<str>),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Made(text) => text,
        }
    }
}

#[derive(Clone)]
pub(crate) enum List<'a> {
    Borrowed(&'a [Json]),
    Made(Rc<Vec<Value<'a>>>),
}

impl<'a> List<'a> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Borrowed(items) => items.len(),
            Self::Made(items) => items.len(),
        }
    }

    pub(crate) fn get(&self, index: usize) -> Option<Value<'a>> {
        match self {
            Self::Borrowed(items) => items.get(index).map(Value::from),
            Self::Made(items) => items.get(index).cloned(),
        }
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = Value<'a>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Bool(bool),
    Whole(i128),
    Text(Box<str>),
}

impl Key {
    pub(crate) fn of(value: &Value, meter: &mut Meter) -> Result<Self> {
        match (value, value.whole()) {
            (Value::Bool(truth), _) => Ok(Self::Bool(*truth)),
            (Value::Text(text), _) => meter.bytes(text.len()).map(|()| Self::Text((**text).into())),
            (_, Some(whole)) => Ok(Self::Whole(whole)),
            _ => Err(format!("a value of type {} cannot be a key", value.kind())),
        }
    }
}

/// Each value with its key as it was written.
pub(crate) type Entries<'a> = BTreeMap<Key, (Value<'a>, Value<'a>)>;

#[derive(Clone)]
pub(crate) enum Map<'a> {
    Borrowed(&'a serde_json::Map<String, Json>),
    Made(Rc<Entries<'a>>),
}

impl<'a> Map<'a> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Borrowed(fields) => fields.len(),
            Self::Made(entries) => entries.len(),
        }
    }

    pub(crate) fn get(&self, key: &Value, meter: &mut Meter) -> Result<Option<Value<'a>>> {
        Ok(match (self, key) {
            (Self::Borrowed(fields), Value::Text(name)) => {
                meter.bytes(name.len())?;
                fields.get(&**name).map(Value::from)
            }
            (Self::Borrowed(_), _) => None,
            (Self::Made(entries), _) => entries.get(&Key::of(key, meter)?).map(|(_, value)| value.clone()),
        })
    }

    /// In the order of the keys.
    pub(crate) fn entries(&self, meter: &mut Meter) -> Result<Vec<(Value<'a>, Value<'a>)>> {
        meter.spend(2 * self.len())?;
        Ok(match self {
            Self::Borrowed(fields) => {
                // Any crate in the build can make serde_json keep the order of insertion.
                let mut fields: Vec<_> = fields.iter().collect();
                meter.bytes(fields.iter().map(|(name, _)| name.len()).sum())?;
                fields.sort_by_key(|(name, _)| *name);
                fields.into_iter().map(|(name, value)| (name.as_str().into(), value.into())).collect()
            }
            Self::Made(entries) => entries.values().cloned().collect(),
        })
    }
}

impl<'a> From<&'a Json> for Value<'a> {
    fn from(json: &'a Json) -> Self {
        const EXACT: f64 = (1u64 << 53) as f64;
        match json {
            Json::Null => Self::Null,
            Json::Bool(truth) => Self::Bool(*truth),
            Json::Number(number) => match (number.as_i64(), number.as_u64(), number.as_f64()) {
                (Some(int), ..) => Self::Int(int),
                (_, Some(uint), _) => Self::Uint(uint),
                (.., Some(x)) if x.fract() == 0.0 && x.abs() <= EXACT => Self::Int(x as i64),
                (.., x) => Self::Double(x.unwrap_or(f64::NAN)),
            },
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::List(List::Borrowed(items)),
            Json::Object(fields) => Self::Map(Map::Borrowed(fields)),
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Text::Borrowed(text))
    }
}

impl From<bool> for Value<'_> {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Int(count.try_into().unwrap_or(i64::MAX))
    }
}

impl<'a> From<Vec<Value<'a>>> for Value<'a> {
    fn from(items: Vec<Value<'a>>) -> Self {
        Self::List(List::Made(Rc::new(items)))
    }
}

impl<'a> From<Option<Value<'a>>> for Value<'a> {
    fn from(value: Option<Value<'a>>) -> Self {
        Self::Optional(value.map(Rc::new))
    }
}

pub(crate) const TYPES: &[&str] = &[
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
];

impl Value<'_> {
    pub(crate) fn text(text: impl Into<Rc<str>>) -> Self {
        Self::Text(Text::Made(text.into()))
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::Text(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Duration(_) => "duration",
            Self::Timestamp(_) => "timestamp",
            Self::Quantity(_) => "quantity",
            Self::Version(_) => "semver",
            Self::Type(_) => "type",
        }
    }

    /// The bytes that it takes to read this, not counting the items of a list or map.
    pub(crate) fn weight(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Version(version) => version.pre.len() + version.build.len(),
            _ => 0,
        }
    }

    pub(crate) fn whole(&self) -> Option<i128> {
        match *self {
            Self::Int(int) => Some(int.into()),
            Self::Uint(uint) => Some(uint.into()),
            Self::Double(x) if x.fract() == 0.0 && x.abs() < 1e30 => Some(x as i128),
            _ => None,
        }
    }

    pub(crate) fn double(&self) -> Option<f64> {
        match *self {
            Self::Int(int) => Some(int as f64),
            Self::Uint(uint) => Some(uint as f64),
            Self::Double(x) => Some(x),
            _ => None,
        }
    }

    /// The text of a value that has just one.
    pub(crate) fn spelled(&self) -> Option<String> {
        Some(match self {
            Self::Bool(truth) => truth.to_string(),
            Self::Int(int) => int.to_string(),
            Self::Uint(uint) => uint.to_string(),
            Self::Double(x) if *x != 0.0 && !(1e-7..1e21).contains(&x.abs()) => format!("{x:e}"),
            Self::Double(x) => x.to_string(),
            Self::Text(text) => (**text).into(),
            Self::Duration(nanoseconds) => units::show((*nanoseconds).into()) + "s",
            Self::Timestamp(time) => time.to_string(),
            Self::Quantity(billionths) => units::show(*billionths),
            Self::Version(version) => version.to_string(),
            Self::Type(name) => (*name).into(),
            Self::Null | Self::Bytes(_) | Self::List(_) | Self::Map(_) | Self::Optional(_) => return None,
        })
    }

    /// How a message names this key.
    pub(crate) fn as_key(&self) -> String {
        match self {
            Self::Text(text) => quoted(text),
            _ => self.whole().map_or_else(|| format!("of type {}", self.kind()), |whole| whole.to_string()),
        }
    }

    pub(crate) fn to_json(&self, meter: &mut Meter, depth: usize) -> Result<Json> {
        meter.descend(depth)?;
        meter.bytes(self.weight())?;
        Ok(match self {
            Self::Null | Self::Optional(None) => Json::Null,
            Self::Optional(Some(value)) => value.to_json(meter, depth + 1)?,
            Self::Bool(truth) => (*truth).into(),
            Self::Int(int) => (*int).into(),
            Self::Uint(uint) => (*uint).into(),
            Self::Double(x) if x.is_finite() => (*x).into(),
            Self::Double(x) => return Err(format!("it gives {x}, which JSON cannot hold")),
            Self::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
            Self::List(list) => {
                list.iter().map(|item| item.to_json(meter, depth + 1)).collect::<Result<_>>()?
            }
            Self::Map(map) => {
                meter.spend(MAP_STEPS)?;
                let mut fields = serde_json::Map::new();
                for (key, value) in map.entries(meter)? {
                    meter.bytes(key.weight())?;
                    let value = value.to_json(meter, depth + 1)?;
                    if fields.insert(key.spelled().unwrap_or_default(), value).is_some() {
                        return Err(format!("the key {} comes twice in JSON", key.as_key()));
                    }
                }
                fields.into()
            }
            other => other.spelled().into(),
        })
    }
}
