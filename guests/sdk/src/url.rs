//! Source text as part of a URL, encoded exactly once.

use std::fmt::{Display, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');

/// Encodes one path segment or query value: everything but `A-Za-z0-9-._~`.
pub fn segment(text: &str) -> impl Display {
    utf8_percent_encode(text, RESERVED)
}

/// Encodes each segment of a path, and keeps the slashes between them.
pub fn path(text: &str) -> impl Display {
    utf8_percent_encode(text, RESERVED_IN_PATH)
}

/// Whether the host lets a URL name this path, which is not yet encoded.
///
/// It refuses NUL, and whatever some server takes for a `.` or `..` segment: also `%2e%2e`, `..;x`, `.. ` and `a\..`.
pub fn is_addressable(path: &str) -> bool {
    let is_dots = |segment: &str| matches!(segment.split(';').next().unwrap_or(segment).trim_end(), "." | "..");
    !path.contains('\0') && !percent_decode_str(path).decode_utf8_lossy().split(['/', '\\']).any(is_dots)
}

/// Undoes percent-encoding, and leaves `+` alone. `None` if the result is not UTF-8.
pub fn decode(text: &str) -> Option<String> {
    percent_decode_str(text).decode_utf8().ok().map(String::from)
}

/// Undoes form encoding, in which `+` is a space. `None` if the result is not UTF-8.
pub fn decode_form(text: &str) -> Option<String> {
    if text.contains('+') { decode(&text.replace('+', " ")) } else { decode(text) }
}

/// The host of an absolute URL, with its port if it gives one.
pub fn host(url: &str) -> Option<&str> {
    url.split_once("://")?.1.split(['/', '?', '#']).next()
}

/// The scheme, host and port of an absolute URL.
pub fn origin(url: &str) -> Option<&str> {
    Some(&url[..url.find("://")? + "://".len() + host(url)?.len()])
}

/// The path and query of `url` below `base`, which has no final `/`. `None` if it lies elsewhere.
pub fn below<'a>(url: &'a str, base: &str) -> Option<&'a str> {
    url.strip_prefix(base).filter(|rest| rest.starts_with('/'))
}

/// A path, and a query that is built up a pair at a time.
#[derive(Clone, Debug)]
pub struct Query(String);

impl Query {
    /// Starts from a path that is already encoded.
    pub fn new(path: impl Into<String>) -> Query {
        Query(path.into())
    }

    /// Adds a pair. The value is encoded; the key is written as it is.
    pub fn with(mut self, key: &str, value: &str) -> Query {
        let separator = if self.0.contains('?') { '&' } else { '?' };
        write!(self.0, "{separator}{key}={}", segment(value)).expect("a String takes any text");
        self
    }

    /// Adds a pair if there is a value.
    pub fn with_some(self, key: &str, value: Option<&str>) -> Query {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }
}

impl From<Query> for String {
    fn from(query: Query) -> String {
        query.0
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn text_cannot_add_to_a_query() {
        let url = Query::new("/notes").with("q", "a&b=c #+").with_some("after", None).with_some("n", Some("1"));
        assert_eq!(String::from(url), "/notes?q=a%26b%3Dc%20%23%2B&n=1");
    }

    #[test]
    fn a_longer_host_name_is_not_below_a_base() {
        assert_eq!(below("https://a.example/v1?x", "https://a.example"), Some("/v1?x"));
        assert_eq!(below("https://a.example.org/v1", "https://a.example"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn encoding_round_trips_and_leaves_no_delimiter(text in "[a%20+/?#&é日 ]{0,12}") {
            let (as_segment, as_path) = (segment(&text).to_string(), path(&text).to_string());
            prop_assert!(!as_segment.contains(['/', '?', '#', '&', ' ']));
            prop_assert_eq!(as_path.matches('/').count(), text.matches('/').count());
            prop_assert_eq!(decode_form(&as_segment), Some(text.clone()));
            prop_assert_eq!(decode(&as_path), Some(text));
        }
    }
}
