//! Principals, times and schedules.

use tidegate_model::{Principal, Timestamp};

use super::{Target, config::load, owned};

pub const VALUE: Target = Target {
    seeds: || {
        owned(&[
            " Ida@Acme.example",
            "AAD_OID: C6D6E94B-D34B-56D5-8FA7-6A1DF741AA08",
            "aad_owners:Ab",
            "local:1:a b",
            "domain:Acme.example",
            "tenant:Members",
            "2026-07-01T09:30:00.123456789+02:00",
            "9999-12-30T22:00:00Z",
            "1969-12-31 23:59:60.5z",
            "-377705023201000000",
        ])
    },
    check: check_value,
};

/// A cron expression, a time zone and a time, a line each.
pub const SCHEDULE: Target = Target {
    seeds: || {
        owned(&[
            "*/20 1-3 * * *\nEurope/Oslo\n2026-10-25T00:50:00Z",
            "30 2 L MAR,OCT SUN#5\nAustralia/Lord_Howe\n2026-04-04T14:45:00Z",
            "@daily\nAmerica/Santiago\n2026-09-06T03:59:59.5Z",
            "5 0 0 15W * ?\nUTC\n1800000000000000",
        ])
    },
    check: check_schedule,
};

fn check_value(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(who) = text.parse::<Principal>() {
        assert_eq!(who.to_string().parse::<Principal>().unwrap(), who);
        assert_eq!(who.clone().canonical(), who);
        assert_eq!(format!(" {text}\r\n").parse::<Principal>().unwrap(), who);
        // Folding must never turn a stranger's look-alike into someone's plain address.
        assert_eq!(who.to_string().is_ascii(), text.split_whitespace().all(str::is_ascii) && !has_wide_gap(&who));
    }
    if let Ok(time) = text.parse::<Timestamp>() {
        assert_eq!(time.to_string().parse::<Timestamp>().unwrap(), time);
    }
}

/// A local id is opaque, and may hold any kind of space.
fn has_wide_gap(who: &Principal) -> bool {
    who.is_local() && who.to_string().contains(|c: char| c.is_whitespace() && !c.is_ascii())
}

fn check_schedule(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let [cron, zone, time] = Vec::from_iter(text.split('\n'))[..] else { return };
    let config = load(&format!("[connectors.a.b]\nschedule = '{cron}'\ntime_zone = '{zone}'"));
    let (Ok(config), Ok(time)) = (config, time.parse::<Timestamp>()) else { return };
    let next_after = |time| config.connections[0].schedule.next_after(time);
    let next = next_after(time);
    if next != Timestamp(i64::MAX) {
        assert!(time < next && next < next_after(next), "{time} {next}");
        assert_eq!(next_after(Timestamp(time.0.midpoint(next.0 - 1))), next, "a later look finds another run");
    }
}
