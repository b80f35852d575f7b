//! Go's time layouts, which show by example how `Mon Jan 2 15:04:05 MST 2006` would be written.

use jiff::Zoned;
use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};

#[rustfmt::skip]
pub(super) const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October",
    "November", "December",
];
pub(super) const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// Where one starts another, the longer comes first.
#[rustfmt::skip]
const FIELDS: &[&str] = &[
    "January", "Jan", "Monday", "Mon", "MST", "2006", "002", "01", "02", "03", "04", "05", "06", "15", "1", "2",
    "__2", "_2", "3", "4", "5", "PM", "pm", "-070000", "-07:00:00", "-0700", "-07:00", "-07", "Z070000",
    "Z07:00:00", "Z0700", "Z07:00", "Z07",
];

enum Part<'a> {
    Literal(char),
    Field(&'a str),
    /// A point or a comma, then zeros, or nines if trailing zeros are left out.
    Fraction(&'a str),
}

fn parts(mut layout: &str) -> impl Iterator<Item = Part<'_>> {
    std::iter::from_fn(move || {
        let first = layout.chars().next()?;
        let stands_alone = |field: &str| match field {
            "Jan" | "Mon" => !layout[3..].starts_with(|c: char| c.is_ascii_lowercase()),
            "_2" => !layout.starts_with("_2006"),
            _ => true,
        };
        let digits = match layout.as_bytes() {
            [b'.' | b',', digit @ (b'0' | b'9'), ..] => {
                layout[1..].bytes().take_while(|b| b == digit).count()
            }
            _ => 0,
        };
        let (part, length) =
            match FIELDS.iter().find(|field| layout.starts_with(**field) && stands_alone(field)) {
                Some(field) => (Part::Field(field), field.len()),
                None if digits > 0 && !layout[1 + digits..].starts_with(|c: char| c.is_ascii_digit()) => {
                    (Part::Fraction(&layout[..=digits]), 1 + digits)
                }
                None => (Part::Literal(first), first.len_utf8()),
            };
        layout = &layout[length..];
        Some(part)
    })
}

pub(super) fn format(layout: &str, time: &Zoned) -> String {
    let mut out = String::new();
    for part in parts(layout) {
        match part {
            Part::Literal(c) => out.push(c),
            Part::Field(field) => out += &format_field(field, time),
            Part::Fraction(pattern) => {
                let all = format!("{}{:09}", &pattern[..1], time.subsec_nanosecond());
                let text = &all[..pattern.len().min(all.len())];
                out += if pattern.ends_with('9') {
                    text.trim_end_matches('0').trim_end_matches(['.', ','])
                } else {
                    text
                };
            }
        }
    }
    out
}

fn format_field(field: &str, time: &Zoned) -> String {
    let month = MONTHS[time.month() as usize - 1];
    let weekday = WEEKDAYS[time.weekday().to_sunday_zero_offset() as usize];
    let number: i16 = match field {
        "January" => return month.to_owned(),
        "Jan" => return month[..3].to_owned(),
        "Monday" => return weekday.to_owned(),
        "Mon" => return weekday[..3].to_owned(),
        "PM" => return if time.hour() < 12 { "AM" } else { "PM" }.to_owned(),
        "pm" => return if time.hour() < 12 { "am" } else { "pm" }.to_owned(),
        "MST" if time.time_zone().iana_name().is_none() => {
            return format_offset("-0700", time.offset().seconds());
        }
        "MST" => return time.time_zone().to_offset_info(time.timestamp()).abbreviation().to_owned(),
        "2006" => time.year(),
        "06" => time.year().max(0) % 100,
        "01" | "1" => time.month().into(),
        "02" | "2" | "_2" => time.day().into(),
        "002" | "__2" => time.day_of_year(),
        "15" => time.hour().into(),
        "03" | "3" => ((time.hour() + 11) % 12 + 1).into(),
        "04" | "4" => time.minute().into(),
        "05" | "5" => time.second().into(),
        _ => return format_offset(field, time.offset().seconds()),
    };
    let width = field.len() + usize::from(number < 0);
    if field.starts_with('_') { format!("{number:width$}") } else { format!("{number:0width$}") }
}

fn format_offset(field: &str, seconds: i32) -> String {
    if seconds == 0 && field.starts_with('Z') {
        return "Z".to_owned();
    }
    let (sign, size) = (if seconds < 0 { '-' } else { '+' }, seconds.abs());
    let colon = if field.contains(':') { ":" } else { "" };
    let all = format!("{sign}{:02}{colon}{:02}{colon}{:02}", size / 3600, size / 60 % 60, size % 60);
    all[..field.len()].to_owned()
}

/// What has been read so far. Whatever the layout lacks is that of the start of the year 0, in UTC.
#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: i32,
    month: Option<i32>,
    day: Option<i32>,
    day_of_year: Option<i32>,
    clock: [i32; 4],
    afternoon: Option<bool>,
    offset: i32,
}

pub(super) fn parse(layout: &str, text: &str) -> Option<Zoned> {
    let mut reader = Reader { rest: text, ..Reader::default() };
    let mut parts = parts(layout).peekable();
    while let Some(part) = parts.next() {
        match part {
            Part::Literal(' ') => {
                while parts.next_if(|part| matches!(part, Part::Literal(' '))).is_some() {}
                (reader.rest.is_empty() || reader.rest.starts_with(' ')).then_some(())?;
                reader.rest = reader.rest.trim_start_matches(' ');
            }
            Part::Literal(c) => reader.rest = reader.rest.strip_prefix(c)?,
            Part::Fraction(pattern) => {
                let digits = reader.fraction();
                (pattern.ends_with('9') || digits + 1 == pattern.len()).then_some(())?;
            }
            Part::Field(field) => {
                reader.field(field)?;
                // Seconds may have a fraction that the layout does not mention.
                if matches!(field, "05" | "5") && !matches!(parts.peek(), Some(Part::Fraction(_))) {
                    reader.fraction();
                }
            }
        }
    }
    reader.finish()
}

impl Reader<'_> {
    fn number(&mut self, least: usize, most: usize) -> Option<i32> {
        let length = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        digits.parse().ok().filter(|_| length >= least)
    }

    /// The position among `names` of the next word, which is cut to three letters if `short`.
    fn name(&mut self, names: &[&str], short: bool) -> Option<i32> {
        (0..).zip(names).find_map(|(position, name)| {
            let name = if short { &name[..3] } else { name };
            let (word, rest) = self.rest.split_at_checked(name.len())?;
            word.eq_ignore_ascii_case(name).then(|| self.rest = rest).map(|()| position)
        })
    }

    /// Gives the number of digits read.
    fn fraction(&mut self) -> usize {
        let after = self.rest.strip_prefix(['.', ',']).unwrap_or_default();
        let length = after.bytes().take_while(u8::is_ascii_digit).count();
        if length > 0 {
            self.clock[3] = format!("{:0<9.9}", &after[..length]).parse().unwrap_or(0);
            self.rest = &after[length..];
        }
        length
    }

    fn field(&mut self, field: &str) -> Option<()> {
        if field.starts_with('_') {
            self.rest = self.rest.trim_start_matches(' ');
        }
        let least = if field.starts_with('0') { field.len() } else { 1 };
        match field {
            "January" | "Jan" => self.month = Some(self.name(&MONTHS, field == "Jan")? + 1),
            "Monday" | "Mon" => _ = self.name(&WEEKDAYS, field == "Mon")?,
            "PM" | "pm" => self.afternoon = Some(self.name(&["am", "pm"], false)? == 1),
            "MST" => {
                let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_uppercase());
                (3..=5).contains(&(self.rest.len() - rest.len())).then(|| self.rest = rest)?;
            }
            "2006" => self.year = self.number(4, 4)?,
            "06" => self.year = self.number(2, 2).map(|year| year + if year < 69 { 2000 } else { 1900 })?,
            "01" | "1" => self.month = Some(self.number(least, 2)?),
            "02" | "2" | "_2" => self.day = Some(self.number(least, 2)?),
            "002" | "__2" => self.day_of_year = Some(self.number(least, 3)?),
            "15" => self.clock[0] = self.number(1, 2)?,
            "03" | "3" => self.clock[0] = self.number(least, 2).filter(|&hour| hour <= 12)?,
            "04" | "4" => self.clock[1] = self.number(least, 2)?,
            "05" | "5" => self.clock[2] = self.number(least, 2)?,
            _ if field.starts_with('Z') && self.rest.starts_with('Z') => self.rest = &self.rest[1..],
            _ => self.offset = self.offset(field)?,
        }
        Some(())
    }

    fn offset(&mut self, field: &str) -> Option<i32> {
        let sign = self.name(&["-", "+"], false)? * 2 - 1;
        let mut seconds = 0;
        for unit in [3600, 60, 1].into_iter().take(field.matches(char::is_numeric).count() / 2) {
            if unit < 3600 && field.contains(':') {
                self.rest = self.rest.strip_prefix(':')?;
            }
            seconds += unit * self.number(2, 2).filter(|&n| n <= if unit == 3600 { 24 } else { 60 })?;
        }
        Some(sign * seconds)
    }

    fn finish(self) -> Option<Zoned> {
        let mut date =
            Date::new(self.year as i16, self.month.unwrap_or(1) as i8, self.day.unwrap_or(1) as i8).ok()?;
        if let Some(day) = self.day_of_year {
            date = date.with().day_of_year(day as i16).build().ok()?;
        }
        let [hour, minute, second, nanosecond] = self.clock;
        let hour = match self.afternoon {
            Some(true) if hour < 12 => hour + 12,
            Some(false) if hour == 12 => 0,
            _ => hour,
        };
        let time = Time::new(hour as i8, minute as i8, second as i8, nanosecond).ok()?;
        let zone = TimeZone::fixed(Offset::from_seconds(self.offset).ok()?);
        date.to_datetime(time).to_zoned(zone).ok().filter(|_| self.rest.is_empty())
    }
}
