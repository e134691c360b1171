//! Slack's timestamps, which also name messages, and the UTC days that they fall on.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};
use tidegate_sdk::{Timestamp, time};

pub const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;

/// Written with a fixed width, so that ids sort as their times do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Ts(pub Timestamp);

impl Ts {
    pub const LAST: Ts = Ts(10_000_000_000 * SECOND - 1);

    pub fn day(self) -> Day {
        Day(self.0 / DAY)
    }
}

impl TryFrom<String> for Ts {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Ts, Self::Error> {
        let read = || {
            let (seconds, fraction) = text.split_once('.').filter(|(_, fraction)| fraction.len() == 6)?;
            let micros = seconds.parse::<u64>().ok()?.checked_mul(SECOND as u64)?;
            let micros = micros.checked_add(fraction.parse::<u32>().ok()?.into())?;
            micros.try_into().ok().map(Ts).filter(|ts| *ts <= Ts::LAST)
        };
        read().ok_or("not a Slack timestamp")
    }
}

impl From<Ts> for String {
    fn from(ts: Ts) -> String {
        let mut text = String::with_capacity("1700000000.000000".len());
        write!(text, "{ts}").expect("a String grows");
        text
    }
}

impl fmt::Display for Ts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:010}.{:06}", self.0 / SECOND, self.0 % SECOND)
    }
}

/// Counted from the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Day(i64);

impl Day {
    pub fn start(self) -> Ts {
        Ts(self.0 * DAY)
    }

    pub fn plus(self, days: i64) -> Day {
        Day((self.0 + days).max(0))
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(time::format(self.start().0).unwrap_or_default().split('T').next().unwrap_or_default())
    }
}
