//! The words of a CEL expression, to see which fields it names.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    Name(&'a str),
    Number(&'a str),
    /// What is between the quotes, as written.
    Text(&'a str),
    Sign(&'a str),
}

/// `source` has been parsed, so nothing here needs to refuse it.
pub(crate) fn tokens(source: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_start();
    while let Some(first) = rest.chars().next() {
        let until = |more: fn(char) -> bool| rest.find(|c| !more(c)).unwrap_or(rest.len());
        let length;
        if rest.starts_with("//") {
            length = until(|c| c != '\n');
        } else if first.is_ascii_digit() {
            length = until(|c| c.is_ascii_alphanumeric() || c == '.');
            tokens.push(Token::Number(&rest[..length]));
        } else if first.is_ascii_alphabetic() || first == '_' {
            length = until(|c| c.is_ascii_alphanumeric() || c == '_');
            tokens.push(Token::Name(&rest[..length]));
        } else if first == '"' || first == '\'' {
            let raw = matches!(tokens.last(), Some(Token::Name("r" | "R" | "br" | "bR" | "Br" | "BR")));
            let quote = &rest[..if rest.starts_with(&first.to_string().repeat(3)) { 3 } else { 1 }];
            let body = &rest[quote.len()..];
            let mut escaped = false;
            let end = body.char_indices().find(|&(at, c)| {
                let closes = !escaped && body[at..].starts_with(quote);
                escaped = !escaped && !raw && c == '\\';
                closes
            });
            let end = end.map_or(body.len(), |(at, _)| at);
            length = (end + 2 * quote.len()).min(rest.len());
            tokens.push(Token::Text(&body[..end]));
        } else {
            let pair = ["==", "!=", "<=", ">=", "&&", "||"].iter().any(|sign| rest.starts_with(sign));
            length = if pair { 2 } else { first.len_utf8() };
            tokens.push(Token::Sign(&rest[..length]));
        }
        rest = rest[length..].trim_start();
    }
    tokens
}

/// For each use of the variable, the field that it selects, or `None` if it is used in another way.
pub(crate) fn selections<'a>(source: &'a str, variable: &str) -> Vec<Option<&'a str>> {
    use Token::{Name, Sign, Text};
    let tokens = tokens(source);
    (0..tokens.len())
        .filter(|&at| tokens[at] == Name(variable) && tokens[..at].last() != Some(&Sign(".")))
        .map(|at| match tokens[at + 1..] {
            [Sign("."), Name(_), Sign("("), ..] => None,
            [Sign("."), Name(field), ..] | [Sign("."), Sign("?"), Name(field), ..] => Some(field),
            [Sign("["), Text(field), Sign("]"), ..] if !field.contains('\\') => Some(field),
            _ => None,
        })
        .collect()
}
