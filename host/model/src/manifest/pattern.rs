//! A route's regular expressions, compiled on first use.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};

const MAX_SOURCE_BYTES: usize = 1024;
pub(super) const MAX_COMPILED_BYTES: usize = 1 << 20;

pub(super) struct Pattern {
    written: String,
    is_whole: bool,
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    pub fn whole(written: &str) -> Pattern {
        Pattern { is_whole: true, ..Pattern::anywhere(written) }
    }

    pub fn anywhere(written: &str) -> Pattern {
        Pattern { written: written.to_owned(), is_whole: false, compiled: OnceLock::new() }
    }

    fn source(&self) -> String {
        if self.is_whole { format!(r"\A(?:{})\z", self.written) } else { self.written.clone() }
    }

    /// Checks the syntax, which costs far less than compiling.
    pub fn check(&self, key: &str) -> Result<(), String> {
        if self.written.len() > MAX_SOURCE_BYTES {
            return Err(format!("the pattern for `{key}` is over {MAX_SOURCE_BYTES} bytes; shorten it"));
        }
        // The written form must stand alone, or `a)|(b` would break out of the anchors.
        let error = regex_syntax::parse(&self.written).err().or_else(|| regex_syntax::parse(&self.source()).err());
        let Some(error) = error.map(|error| error.to_string()) else { return Ok(()) };
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Err(format!("the pattern for `{key}` is not a regular expression: {cause}"))
    }

    /// `None` if the pattern is too large to compile.
    pub fn is_match(&self, value: &str) -> Option<bool> {
        let compile =
            || RegexBuilder::new(&self.source()).dot_matches_new_line(true).size_limit(MAX_COMPILED_BYTES).build().ok();
        self.compiled.get_or_init(compile).as_ref().map(|regex| regex.is_match(value))
    }
}
