//! What is wrong with a configuration.

use std::fmt::{self, Display};

use super::Span;

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Where it is.
    pub span: Span,
    /// What it is, naming the key.
    pub message: String,
}

/// Everything that is wrong with some settings, in the order of the file. It prints one fault a line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Faults(pub Vec<Fault>);

impl Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|fault| fault.message.as_str()).collect::<Vec<_>>().join("\n"))
    }
}

/// Says that `name` is not one of the `known` names of a `what`, and which was probably meant.
pub fn unknown_name<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    /// The similarity, from 0 to 1, below which a suggestion would mislead.
    const NEAR: f64 = 0.5;
    /// No known name is this long, and comparing takes time.
    const LONGEST: usize = 200;

    let known: Vec<_> = known.into_iter().collect();
    // What follows a space may be a secret whose colon was left out.
    let (name, rest) = name.split_once(' ').map_or((name, ""), |(word, _)| (word, " ..."));
    let name = &name[..name.floor_char_boundary(LONGEST)];
    let similarity = |other: &str| strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
    let nearest = known.iter().rev().map(|other| (similarity(other), other)).max_by(|a, b| a.0.total_cmp(&b.0));
    let advice = match nearest {
        Some((similarity, nearest)) if similarity >= NEAR => format!("did you mean `{nearest}`?"),
        Some(_) => format!("expected one of `{}`", known.join("`, `")),
        None => "there are none".into(),
    };
    format!("unknown {what} `{}{rest}`; {advice}", name.escape_debug())
}
