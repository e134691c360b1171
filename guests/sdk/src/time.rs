//! Times, as the contract counts them: microseconds since the Unix epoch.

use std::time::SystemTime;

use chrono::{DateTime, FixedOffset, SecondsFormat};

use crate::Timestamp;

/// The present time. Under replay it stands at the start of the recording.
pub fn now() -> Timestamp {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_micros() as Timestamp)
}

/// Reads an RFC 3339 time, also with an offset like `+0300`. One with no offset is `None`, since its zone would be a guess.
pub fn parse(text: &str) -> Option<Timestamp> {
    // The strict reader is several times faster than the lenient one.
    let strict = match text.strip_suffix("+0000") {
        Some(utc) => DateTime::parse_from_rfc3339(&[utc, "Z"].concat()),
        None => DateTime::parse_from_rfc3339(text),
    };
    strict.or_else(|_| text.parse::<DateTime<FixedOffset>>()).ok().map(|time| time.timestamp_micros())
}

/// Reads a time as an HTTP header such as `Date` has it.
pub fn parse_http(text: &str) -> Option<Timestamp> {
    DateTime::parse_from_rfc2822(text).ok().map(|time| time.timestamp_micros())
}

/// Writes a time as RFC 3339 in UTC. One beyond the calendar's range is `None`.
pub fn format(time: Timestamp) -> Option<String> {
    DateTime::from_timestamp_micros(time).map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn offsets_and_fractions_are_read_and_a_missing_zone_is_not_guessed() {
        assert_eq!(parse("2025-07-01T00:00:00Z"), Some(1_751_328_000_000_000));
        assert_eq!(parse("2025-07-01T03:00:00.1234567+0300"), Some(1_751_328_000_123_456));
        assert_eq!(parse("2025-07-01T00:00:00"), None);
        assert_eq!(parse_http("Tue, 01 Jul 2025 00:00:00 GMT"), Some(1_751_328_000_000_000));
        assert_eq!(format(1_751_328_000_000_000).as_deref(), Some("2025-07-01T00:00:00Z"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_time_means_the_same_to_either_reader(
            text in r"(19|20)[0-9]{2}-0[1-9]-[0-3][0-9][Tt ][0-2][0-9]:[0-5][0-9]:(07|59|60)(\.[0-9]{1,11})?(Z|z|[+-]0[03]:?00|)"
        ) {
            prop_assert_eq!(parse(&text), text.parse::<DateTime<FixedOffset>>().ok().map(|time| time.timestamp_micros()));
        }
    }
}
