//! From text to the terms that it is found by. Documents and queries both pass through here.

use std::ops::Range;

use icu_normalizer::{
    ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed, properties::CanonicalCombiningClassMapBorrowed,
};
use tantivy::tokenizer::{AsciiFoldingFilter, Language, Stemmer, TextAnalyzer, Token, TokenStream, Tokenizer};

/// A longer word is found by its start.
const MAX_TERM_BYTES: usize = 64;

pub fn analyzer() -> TextAnalyzer {
    TextAnalyzer::builder(Words::default()).filter(AsciiFoldingFilter).filter(Stemmer::new(Language::English)).build()
}

/// Each term of `text`, and where it is.
pub fn terms(text: &str) -> Vec<(String, Range<usize>)> {
    let mut terms = Vec::new();
    analyzer().token_stream(text).process(&mut |it| terms.push((it.text.clone(), it.offset_from..it.offset_to)));
    terms
}

/// Scripts that leave no space after a word. Each of their characters is a term.
pub fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' // Thai, Lao, Myanmar and Khmer
        | '\u{1100}'..='\u{11ff}' | '\u{ac00}'..='\u{d7ff}' // Hangul
        | '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ffdc}' | '\u{20000}'..='\u{3ffff}')
}

/// Soft hyphens and joiners.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200c}' | '\u{200d}' | '\u{2060}' | '\u{feff}')
}

/// Whether it is part of the character before it.
fn is_mark(c: char) -> bool {
    !c.is_ascii()
        && (CanonicalCombiningClassMapBorrowed::new().get_u8(c) != 0
            || is_invisible(c)
            || matches!(c, '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}'))
}

/// One spelling, whatever the case, accents, ligatures and width.
fn fold(word: &str, term: &mut String) {
    if word.is_ascii() {
        term.push_str(word);
        return term.make_ascii_lowercase();
    }
    // From Devanagari on, a mark makes another letter.
    let is_kept = |c: &char| !(is_invisible(*c) || *c < '\u{900}' && is_mark(*c));
    let letters = DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(word.chars()).flat_map(char::to_lowercase);
    let letters = letters.filter(is_kept).map(|c| if c == 'ς' { 'σ' } else { c });
    term.extend(ComposingNormalizerBorrowed::new_nfc().normalize_iter(letters));
}

#[derive(Clone, Default)]
struct Words(Token);

struct WordStream<'a> {
    text: &'a str,
    token: &'a mut Token,
}

impl Tokenizer for Words {
    type TokenStream<'a> = WordStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> WordStream<'a> {
        self.0.reset();
        WordStream { text, token: &mut self.0 }
    }
}

impl TokenStream for WordStream<'_> {
    fn advance(&mut self) -> bool {
        let (from, token) = (self.token.offset_to, &mut *self.token);
        let mut chars = self.text[from..].char_indices().map(|(at, c)| (from + at, c));
        let Some((start, first)) = chars.find(|(_, c)| c.is_alphanumeric()) else { return false };
        let is_alone = is_unspaced(first);
        let goes_on = |c: char| !is_alone && c.is_alphanumeric() && !is_unspaced(c) || is_mark(c);
        let end = chars.find(|(_, c)| !goes_on(*c)).map_or(self.text.len(), |(at, _)| at);
        (token.offset_from, token.offset_to, token.position) = (start, end, token.position.wrapping_add(1));
        token.text.clear();
        fold(&self.text[start..end], &mut token.text);
        token.text.truncate(token.text.floor_char_boundary(MAX_TERM_BYTES));
        true
    }

    fn token(&self) -> &Token {
        self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        self.token
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn spellings_of_one_word_have_the_same_terms() {
        let terms = |text| Vec::from_iter(super::terms(text).into_iter().map(|(term, _)| term));
        for (one, other) in [
            ("Contracts", "contract"),
            ("CAFÉ", "cafe\u{301}"),
            ("Zürich", "zurich"),
            ("Straße", "STRASSE"),
            ("ﬁnal", "ＦＩＮＡＬ"),
            ("re\u{ad}new", "renew"),
            ("İzmir", "izmir"),
            ("ΟΔΟΣ", "οδός"),
            ("ｶﾞｽ", "ガス"),
            ("\u{1112}\u{1161}\u{11ab}", "한"),
        ] {
            assert_eq!(terms(one), terms(other));
        }
        assert_eq!(terms("Q3の契約、हिन्दी"), ["q3", "の", "契", "約", "हिन्दी"]);
    }
}
