//! Strings that are likely to match a regular expression. The caller checks that they do.

use std::cell::RefCell;
use std::collections::HashMap;

use fastrand::Rng;
use jsonschema_regex::{StringSearch, pattern_example, string_matching, to_standard_regex};
use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};
use schemaduct_serdes::json_schema::Pattern;

use crate::generator::sample::place::Length;

/// The first draws have only letters and digits where they can, and few repetitions.
const PLAIN_DRAWS: usize = 8;
/// Past the least length by this much, nothing is repeated more often than it must be.
const SLACK: usize = 64;
/// The most repetitions in one draw. A pattern with look-around may ask for billions, and still compile.
const MAX_REPETITIONS: u32 = 1 << 20;

/// The syntax tree of each pattern met so far, if it has one.
#[derive(Default)]
pub(super) struct Patterns(RefCell<HashMap<String, Option<Hir>>>);

struct Drawing<'a> {
    random: &'a mut Rng,
    text: String,
    /// How many more repetitions than the least there may be.
    stretch: usize,
    /// The length at which it is long enough.
    enough: usize,
    is_plain: bool,
    repetitions_left: u32,
}

impl Patterns {
    /// `draw` counts the attempts so far.
    pub(super) fn draw(&self, pattern: &Pattern, length: Length, draw: usize, random: &mut Rng) -> String {
        let mut trees = self.0.borrow_mut();
        let tree = trees.entry(pattern.as_strict().to_owned()).or_insert_with_key(|pattern| {
            regex_syntax::parse(&to_standard_regex(&without_look_around(pattern)).ok()?).ok()
        });
        let is_plain = draw < PLAIN_DRAWS;
        let stretch = if is_plain { 6 } else { random.choice([0, 2, 6, 16, 2 * length.min]).unwrap_or_default() };
        let enough = length.max.min(length.min.saturating_add(SLACK));
        let mut drawing =
            Drawing { random, text: String::new(), stretch, enough, is_plain, repetitions_left: MAX_REPETITIONS };
        tree.iter().for_each(|tree| drawing.append(tree));
        drawing.text
    }
}

/// The last resort, for patterns that chance is unlikely to satisfy: several at once, or one with a backreference.
pub(super) fn shortest(patterns: &[&Pattern]) -> String {
    let standard: Vec<_> = patterns.iter().filter_map(|pattern| to_standard_regex(pattern.as_strict()).ok()).collect();
    match string_matching(&standard.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &[]) {
        StringSearch::Found(text) if standard.len() == patterns.len() => text,
        _ => patterns.iter().find_map(|pattern| pattern_example(pattern.as_strict())).unwrap_or_default(),
    }
}

impl Drawing<'_> {
    fn append(&mut self, tree: &Hir) {
        match tree.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => self.text += &String::from_utf8_lossy(&literal.0),
            HirKind::Class(Class::Unicode(class)) => self.append_one_of(class),
            HirKind::Class(Class::Bytes(class)) => class.to_unicode_class().iter().for_each(|c| self.append_one_of(c)),
            HirKind::Capture(capture) => self.append(&capture.sub),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.append(part)),
            HirKind::Alternation(branches) => self.random.choice(branches).into_iter().for_each(|b| self.append(b)),
            HirKind::Repetition(repetition) => {
                let Some(left) = self.repetitions_left.checked_sub(repetition.min) else { return };
                self.repetitions_left = left;
                (0..repetition.min).for_each(|_| self.append(&repetition.sub));
                let spare = repetition.max.map_or(usize::MAX, |max| (max - repetition.min) as usize);
                for _ in 0..self.random.usize(..=self.stretch.min(spare)) {
                    let before = self.text.len();
                    if before < self.enough {
                        self.append(&repetition.sub);
                    }
                    if self.text.len() == before {
                        break;
                    }
                }
            }
        }
    }

    fn append_one_of(&mut self, class: &ClassUnicode) {
        let ranges = class.ranges();
        let within = |low: char, high: char| ranges.iter().flat_map(move |r| r.start().max(low)..=r.end().min(high));
        let mut printable: Vec<_> = within(' ', '~').collect();
        if self.is_plain && printable.iter().any(char::is_ascii_alphanumeric) {
            printable.retain(char::is_ascii_alphanumeric);
        }
        let any = |random: &mut Rng| random.choice(ranges).map(|range| random.char(range.start()..=range.end()));
        self.text.extend(self.random.choice(printable).or_else(|| any(self.random)));
    }
}

/// Look-around takes no characters, so a string can be made without it. The syntax tree has no place for it.
fn without_look_around(pattern: &str) -> String {
    let (mut kept, mut is_escaped, mut is_in_class) = (String::new(), false, false);
    // How many groups are open within the look-around that is being left out.
    let mut depth = 0;
    for (at, letter) in pattern.char_indices() {
        let is_syntax = !is_escaped && !is_in_class;
        let begins = || ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|start| pattern[at..].starts_with(start));
        match letter {
            '(' if is_syntax && (depth > 0 || begins()) => depth += 1,
            ')' if is_syntax && depth > 0 => depth -= 1,
            _ => kept.extend((depth == 0).then_some(letter)),
        }
        is_in_class = if is_syntax { letter == '[' } else { is_in_class && (is_escaped || letter != ']') };
        is_escaped = letter == '\\' && !is_escaped;
    }
    kept
}
