//! Bounds on a TOML text.

use toml_parser::{Source, lexer::TokenKind};

/// The parser limits brackets and dotted keys apart, and so lets them multiply.
pub const MAX_DEPTH: usize = 64;
/// Each costs the parser about a kilobyte.
const MAX_TABLES: usize = 100_000;
const MAX_TOKENS: usize = 1_000_000;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Excess {
    #[error("tables, lists and dotted keys are nested more than {MAX_DEPTH} levels deep; flatten them")]
    Depth,
    #[error("the file has over {MAX_TABLES} tables, lists and dots in keys; split it")]
    Tables,
    #[error("the file has over {MAX_TOKENS} words, marks and gaps; split it")]
    Tokens,
}

/// An error has the offset at which the text went too far. Syntax is left to the parser.
pub fn check(text: &str) -> Result<(), (usize, Excess)> {
    // For each open bracket, the mark that closes it and the depth inside it.
    let mut open: Vec<(TokenKind, usize)> = Vec::new();
    let (mut header_depth, mut depth, mut tables, mut has_value) = (0, 0, 0, false);
    for (count, token) in Source::new(text).lex().enumerate() {
        match token.kind() {
            TokenKind::Dot => depth += 1,
            TokenKind::Equals => has_value = true,
            TokenKind::LeftSquareBracket => {
                depth = if has_value || !open.is_empty() { depth + 1 } else { 1 };
                open.push((TokenKind::RightSquareBracket, depth));
            }
            TokenKind::LeftCurlyBracket => {
                depth += 1;
                open.push((TokenKind::RightCurlyBracket, depth));
            }
            TokenKind::Comma => depth = open.last().map_or(depth, |(_, inside)| *inside),
            TokenKind::Newline if open.is_empty() => (depth, has_value) = (header_depth, false),
            kind if open.pop_if(|(closer, _)| *closer == kind).is_some() && !has_value => header_depth = depth,
            _ => {}
        }
        let openers = [TokenKind::Dot, TokenKind::LeftSquareBracket, TokenKind::LeftCurlyBracket];
        tables += usize::from(openers.contains(&token.kind()));
        let excess = match () {
            () if depth > MAX_DEPTH => Excess::Depth,
            () if tables > MAX_TABLES => Excess::Tables,
            () if count > MAX_TOKENS => Excess::Tokens,
            () => continue,
        };
        return Err((token.span().start(), excess));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excess(text: &str) -> Option<Excess> {
        check(text).err().map(|(_, excess)| excess)
    }

    #[test]
    fn every_way_of_nesting_counts_towards_one_depth() {
        let text = |dots| format!("[a.b]\nc.d = [{{ {}e = 1 }}]", "e.".repeat(dots));
        assert_eq!(excess(&text(MAX_DEPTH - 5)), None);
        assert_eq!(excess(&text(MAX_DEPTH - 4)), Some(Excess::Depth));
    }

    #[test]
    fn neighbours_strings_and_comments_add_no_depth() {
        for piece in ["[a.b]\nc.d = [[1.5], {e.f = 1}]\n", "[[a.b]]\n", "a = '[{.' # [{.\n"] {
            assert_eq!(excess(&piece.repeat(1000)), None, "{piece}");
        }
        assert_eq!(excess(&format!("a = [{}]", "{b.c = [1.5]},\n".repeat(1000))), None);
    }

    #[test]
    fn tables_are_counted_however_they_are_written() {
        for piece in ["[a]\n", "a.b=1\n", "a={}\n"] {
            assert_eq!(excess(&piece.repeat(MAX_TABLES)), None, "{piece}");
            assert_eq!(excess(&piece.repeat(MAX_TABLES + 1)), Some(Excess::Tables), "{piece}");
        }
    }
}
