//! Regular expressions that mean the same to Davit and to the API server, which has Go's.

use std::ops::Range;

use regex::{Regex, RegexBuilder};
use regex_syntax::ast::{
    self, AssertionKind, Ast, ClassPerl, ClassPerlKind, ClassSetBinaryOp, ClassSetItem, ClassUnicode,
    ClassUnicodeKind, Flag, Flags, FlagsItemKind, GroupKind, HexLiteralKind, Literal, LiteralKind,
    RepetitionKind, RepetitionRange, Span,
};

const MAX_LENGTH: usize = 4096;
/// Go's limit on a count, and on the product of nested ones.
const MAX_REPEAT: u32 = 1000;
const CATEGORIES: &str = "C Cc Cf Co L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps S Sc Sk Sm So \
    Z Zl Zp Zs Arabic Cyrillic Greek Han Hangul Hebrew Hiragana Katakana Latin Thai";

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub source: String,
    regex: Regex,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Pattern {
    pub fn parse(source: &str) -> Result<Self, String> {
        if source.len() > MAX_LENGTH {
            return Err(format!("it is longer than {MAX_LENGTH} bytes"));
        }
        let tree = ast::parse::Parser::new().parse(source).map_err(|e| e.kind().to_string())?;
        let edits = ast::visit(&tree, Review { source, edits: Vec::new(), repeats: Vec::new() })?;
        let mut text = source.to_owned();
        for (range, replacement) in edits.into_iter().rev() {
            text.replace_range(range, &replacement);
        }
        let regex = RegexBuilder::new(&text).build().map_err(|e| {
            e.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
        })?;
        Ok(Self { source: source.into(), regex })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }
}

/// Refuses what Go lacks or reads otherwise, and spells out the classes that are ASCII there.
struct Review<'a> {
    source: &'a str,
    edits: Vec<(Range<usize>, String)>,
    /// The product of the counts around each open repetition.
    repeats: Vec<u32>,
}

impl Review<'_> {
    fn text(&self, span: &Span) -> &str {
        self.source.get(span.start.offset..span.end.offset).unwrap_or_default()
    }

    fn need(&self, known: bool, span: &Span) -> Result<(), String> {
        if known {
            Ok(())
        } else {
            Err(format!("Kubernetes does not read {} as it is meant", self.text(span)))
        }
    }

    fn replace(&mut self, span: &Span, text: String) -> Result<(), String> {
        self.edits.push((span.start.offset..span.end.offset, text));
        Ok(())
    }

    fn perl(&mut self, class: &ClassPerl) -> Result<(), String> {
        let members = match class.kind {
            ClassPerlKind::Digit => "0-9",
            ClassPerlKind::Space => r"\t\n\f\r ",
            ClassPerlKind::Word => "0-9A-Za-z_",
        };
        self.replace(&class.span, format!("[{}{members}]", if class.negated { "^" } else { "" }))
    }

    fn unicode(&self, class: &ClassUnicode) -> Result<(), String> {
        let name = match &class.kind {
            ClassUnicodeKind::OneLetter(letter) => letter.to_string(),
            ClassUnicodeKind::Named(name) => name.clone(),
            ClassUnicodeKind::NamedValue { .. } => String::new(),
        };
        self.need(CATEGORIES.split_whitespace().any(|known| known == name), &class.span)
    }

    fn literal(&self, literal: &Literal) -> Result<(), String> {
        let known = match &literal.kind {
            LiteralKind::HexFixed(kind) | LiteralKind::HexBrace(kind) => *kind == HexLiteralKind::X,
            _ => true,
        };
        self.need(known, &literal.span)
    }

    fn flags(&self, flags: &Flags) -> Result<(), String> {
        let foreign = [Flag::Unicode, Flag::CRLF, Flag::IgnoreWhitespace].map(FlagsItemKind::Flag);
        self.need(!flags.items.iter().any(|item| foreign.contains(&item.kind)), &flags.span)
    }
}

impl ast::Visitor for Review<'_> {
    type Output = Vec<(Range<usize>, String)>;
    type Err = String;

    fn finish(self) -> Result<Self::Output, String> {
        Ok(self.edits)
    }

    fn visit_pre(&mut self, tree: &Ast) -> Result<(), String> {
        match tree {
            Ast::Literal(literal) => self.literal(literal),
            Ast::ClassPerl(class) => self.perl(class),
            Ast::ClassUnicode(class) => self.unicode(class),
            Ast::Flags(set) => self.flags(&set.flags),
            Ast::Group(group) => match &group.kind {
                GroupKind::NonCapturing(flags) => self.flags(flags),
                GroupKind::CaptureName { name, .. } => {
                    self.need(name.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'), &name.span)
                }
                GroupKind::CaptureIndex(_) => Ok(()),
            },
            Ast::Assertion(assertion) => match assertion.kind {
                AssertionKind::StartLine
                | AssertionKind::EndLine
                | AssertionKind::StartText
                | AssertionKind::EndText => Ok(()),
                AssertionKind::WordBoundary | AssertionKind::NotWordBoundary => {
                    self.replace(&assertion.span, format!("(?-u:{})", self.text(&assertion.span)))
                }
                _ => self.need(false, &assertion.span),
            },
            Ast::Repetition(repetition) => {
                let count = match repetition.op.kind {
                    RepetitionKind::Range(
                        RepetitionRange::Exactly(n)
                        | RepetitionRange::AtLeast(n)
                        | RepetitionRange::Bounded(_, n),
                    ) => n.max(1),
                    _ => 1,
                };
                let product = self.repeats.last().unwrap_or(&1).saturating_mul(count);
                self.repeats.push(product);
                if product > MAX_REPEAT {
                    return Err(format!("it repeats more than {MAX_REPEAT} times"));
                }
                let stacked = matches!(*repetition.ast, Ast::Repetition(_));
                let spaced = self.text(&repetition.op.span).contains(char::is_whitespace);
                self.need(!stacked && !spaced, &repetition.span)
            }
            _ => Ok(()),
        }
    }

    fn visit_post(&mut self, tree: &Ast) -> Result<(), String> {
        if matches!(tree, Ast::Repetition(_)) {
            self.repeats.pop();
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), String> {
        match item {
            ClassSetItem::Literal(literal) => self.literal(literal),
            ClassSetItem::Range(range) => self.literal(&range.start).and(self.literal(&range.end)),
            ClassSetItem::Perl(class) => self.perl(class),
            ClassSetItem::Unicode(class) => self.unicode(class),
            ClassSetItem::Bracketed(class) => self.need(false, &class.span),
            _ => Ok(()),
        }
    }

    fn visit_class_set_binary_op_pre(&mut self, operation: &ClassSetBinaryOp) -> Result<(), String> {
        self.need(false, &operation.span)
    }
}
