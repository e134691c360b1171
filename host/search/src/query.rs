//! What someone typed, as terms to look for. Whatever is not syntax is words, so nothing is a syntax error.

use std::ops::Range;

use crate::{
    Error, Result,
    words::{is_unspaced, terms},
};

pub const MAX_QUERY_CHARS: usize = 2000;

const QUOTES: [char; 4] = ['"', '“', '”', '„'];
/// They count only where a query has nothing else, or in quotes.
const FILLERS: &str = "a an and are as at be by can did do does for from has have how i in is it of on or our that the \
                       this to was we were what when where which who why will with";

/// Terms that follow each other. It has at least one.
pub type Phrase = Vec<String>;

#[derive(Debug, Default, PartialEq)]
pub struct Query {
    /// A passage is scored by these, and must have one to be found by its words.
    pub wanted: Vec<Phrase>,
    /// It must have all of these, and none of `excluded`, however it is found.
    pub required: Vec<Phrase>,
    pub excluded: Vec<Phrase>,
    /// What a model is given: the query less its syntax and what it excludes.
    pub meaning: String,
}

impl Query {
    pub fn parse(text: &str) -> Result<Query> {
        if text.chars().nth(MAX_QUERY_CHARS).is_some() {
            return Err(Error::QueryTooLong);
        }
        let (mut query, mut fillers, mut meaning) = (Query::default(), Vec::new(), Vec::new());
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let is_negated = |after: &&str| after.starts_with(|c: char| c.is_alphanumeric() || QUOTES.contains(&c));
            let negated = rest.strip_prefix('-').filter(is_negated);
            let start = negated.unwrap_or(rest);
            let quoted = start.strip_prefix(QUOTES).and_then(|inside| inside.split_once(QUOTES));
            let (item, after) = quoted.or_else(|| start.split_once(char::is_whitespace)).unwrap_or((start, ""));
            rest = after.trim_start();

            let found = terms(item);
            let whole = Some(Phrase::from_iter(found.iter().map(|(term, _)| term.clone()))).filter(|it| !it.is_empty());
            if negated.is_some() {
                query.excluded.extend(whole);
                continue;
            }
            query.required.extend(whole.filter(|_| quoted.is_some()));
            let is_filler = quoted.is_none() && FILLERS.split(' ').any(|filler| filler.eq_ignore_ascii_case(item));
            (if is_filler { &mut fillers } else { &mut query.wanted }).extend(phrases(item, &found));
            meaning.push(item);
        }
        if query.wanted.is_empty() {
            query.wanted = fillers;
        }
        for phrases in [&mut query.wanted, &mut query.required, &mut query.excluded] {
            phrases.sort();
            phrases.dedup();
        }
        Ok(Query { meaning: meaning.join(" "), ..query })
    }
}

/// `INV-2024-7` is one phrase. Where words have no spaces, each two characters in a row are one.
fn phrases(text: &str, terms: &[(String, Range<usize>)]) -> Vec<Phrase> {
    let is_alone = |at: &Range<usize>| text[at.clone()].starts_with(is_unspaced);
    let is_number = |at: &Range<usize>| text[at.clone()].bytes().all(|byte| byte.is_ascii_digit());
    let belong_together = |(_, a): &(String, Range<usize>), (_, b): &(String, Range<usize>)| match &text[a.end..b.start]
    {
        gap if is_alone(a) || is_alone(b) => is_alone(a) && is_alone(b) && gap.is_empty(),
        "," | ":" | "/" => is_number(a) && is_number(b),
        gap => ["-", "_", ".", "@", "'", "’"].contains(&gap),
    };
    let mut phrases = Vec::new();
    for mut word in terms.chunk_by(belong_together) {
        if let [owner @ .., (last, at)] = word
            && !owner.is_empty()
            && last == "s"
            && text[..at.start].ends_with(['\'', '’'])
        {
            word = owner;
        }
        let length = if is_alone(&word[0].1) { word.len().min(2) } else { word.len() };
        phrases.extend(word.windows(length).map(|part| Phrase::from_iter(part.iter().map(|(term, _)| term.clone()))));
    }
    phrases
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn shown(text: &str) -> String {
        let query = Query::parse(text).unwrap();
        let lists = [("", query.wanted), ("+", query.required), ("-", query.excluded)];
        Vec::from_iter(lists.iter().flat_map(|(sign, all)| all.iter().map(move |it| format!("{sign}{}", it.join("_")))))
            .join(" ")
    }

    #[test]
    fn quotes_and_a_leading_minus_are_the_only_syntax() {
        for (typed, expected) in [
            ("what is the Northwind's fee?", "fee northwind"),
            ("the who", "the who"),
            ("“net 30” -draft -\"old terms\"", "30 net +net_30 -draft -old_term"),
            ("\"unclosed quot", "quot unclos"),
            ("title:x AND (y~2 OR z*) --force - \"\"", "2 forc titl x y z"),
            ("INV-2024-7 1,200 a/b", "1_200 a b inv_2024_7"),
            ("東京都 の", "の 京_都 東_京"),
        ] {
            assert_eq!(shown(typed), expected);
        }
        assert_eq!(Query::parse("“net 30” -draft fees").unwrap().meaning, "net 30 fees");
        assert!(matches!(Query::parse(&"é".repeat(MAX_QUERY_CHARS + 1)), Err(Error::QueryTooLong)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn nothing_that_can_be_typed_is_an_error(text in "(?s)(.|[-\"“' s日:(\\\\\u{301}]){0,40}") {
            let Query { wanted, required, excluded, .. } = Query::parse(&text).unwrap();
            prop_assert!([wanted, required, excluded].concat().iter().all(|phrase| !phrase.is_empty()));
        }
    }
}
