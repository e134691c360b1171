//! Bounds on a JSON text, which may arrive in pieces.

pub const MAX_DEPTH: usize = 128;
const MAX_VALUES: usize = 1_000_000;
/// In a tree, even the smallest takes over 600 bytes.
const MAX_OBJECTS: usize = 250_000;

/// Each continues a sentence that starts with the text's name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("is nested more than {MAX_DEPTH} levels deep at line {0}")]
    Deep(usize),
    #[error("has over {MAX_VALUES} values or {MAX_OBJECTS} objects")]
    Crowded,
    #[error("is not JSON at line {0}")]
    Stray(usize),
}

/// Follows strings and brackets, and leaves the rest of the syntax to the parser.
#[derive(Debug, Default)]
pub struct Gauge {
    depth: usize,
    commas_and_lists: usize,
    objects: usize,
    line_breaks: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Gauge {
    pub fn feed(&mut self, mut piece: &[u8]) -> Result<(), Flaw> {
        loop {
            if self.is_in_string && !self.is_escaped {
                piece = &piece[memchr::memchr2(b'"', b'\\', piece).unwrap_or(piece.len())..];
            }
            let [byte, rest @ ..] = piece else { return Ok(()) };
            piece = rest;
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                b'\\' if self.is_in_string => self.is_escaped = true,
                b'[' | b'{' if self.depth == MAX_DEPTH => return Err(Flaw::Deep(self.line_breaks + 1)),
                b'[' => (self.depth, self.commas_and_lists) = (self.depth + 1, self.commas_and_lists + 1),
                b'{' => (self.depth, self.objects) = (self.depth + 1, self.objects + 1),
                b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                b',' => self.commas_and_lists += 1,
                b'\n' => self.line_breaks += 1,
                b' ' | b'\t' | b'\r' | b':' | b'0'..=b'9' | b'+' | b'-' | b'.' | b'E' => {}
                b'a' | b'e' | b'f' | b'l' | b'n' | b'r' | b's' | b't' | b'u' => {}
                _ => return Err(Flaw::Stray(self.line_breaks + 1)),
            }
        }
    }
}

/// For a text that is about to become a tree of values.
pub fn check_tree(text: &[u8]) -> Result<(), Flaw> {
    let mut gauge = Gauge::default();
    text.chunks(64 << 10).try_for_each(|piece| {
        gauge.feed(piece)?;
        let is_crowded = gauge.commas_and_lists + gauge.objects > MAX_VALUES || gauge.objects > MAX_OBJECTS;
        if is_crowded { Err(Flaw::Crowded) } else { Ok(()) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_is_the_same_wherever_the_text_is_cut() {
        for (depth, expected) in [(MAX_DEPTH, Ok(())), (MAX_DEPTH + 1, Err(Flaw::Deep(2)))] {
            let text = format!("{}\n{}", r#"{"]\"]\\":[true,-1.5E3,null],"[é":"#, "[".repeat(depth - 1));
            for (head, tail) in (0..text.len()).map(|at| text.as_bytes().split_at(at)) {
                let mut gauge = Gauge::default();
                assert_eq!(gauge.feed(head).and_then(|()| gauge.feed(tail)), expected);
            }
        }
    }

    #[test]
    fn a_tree_is_bounded_in_values_and_in_objects() {
        let list = |item: &str, count| check_tree(format!("[{}]", vec![item; count].join(",")).as_bytes());
        assert_eq!([list("0", MAX_VALUES), list("{}", MAX_OBJECTS)], [Ok(()), Ok(())]);
        assert_eq!([list("0", MAX_VALUES + 1), list("{}", MAX_OBJECTS + 1)], [Err(Flaw::Crowded), Err(Flaw::Crowded)]);
    }
}
