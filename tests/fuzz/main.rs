//! Feeds mutated inputs to the parsers, and checks what must hold for any input. Each target is a function of bytes
//! that panics on a fault, so a coverage-guided fuzzer can call it too.
//!
//! `TIDEGATE_FUZZ_RUNS` sets how many inputs each target gets, and `TIDEGATE_FUZZ_SEED` the number of the first.

mod mutate;
mod targets;

use targets::Target;

fn fuzz(target: &Target) {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().expect(name));
    let (first, seeds) = (number("TIDEGATE_FUZZ_SEED", 0), (target.seeds)());
    seeds.iter().for_each(|seed| (target.check)(seed.as_bytes()));
    for seed in first..first + number("TIDEGATE_FUZZ_RUNS", 500) {
        let input = mutate::mutant(&seeds, seed);
        let held = std::panic::catch_unwind(|| (target.check)(&input)).is_ok();
        assert!(held, "TIDEGATE_FUZZ_SEED={seed} gives b\"{}\"", input.escape_ascii());
    }
}

#[test]
fn a_granted_url_stays_on_its_origin_and_route() {
    fuzz(&targets::grant::GRANT);
}

#[test]
fn a_path_is_granted_only_if_it_fits_its_template() {
    fuzz(&targets::grant::TEMPLATE);
}

#[test]
fn a_config_quotes_no_secret_and_survives_editing() {
    fuzz(&targets::config::CONFIG);
}

#[test]
fn a_manifest_shows_and_writes_only_what_it_should() {
    fuzz(&targets::config::MANIFEST);
}

#[test]
fn a_cassette_reads_alike_in_every_encoding() {
    fuzz(&targets::cassette::CASSETTE);
}

#[test]
fn principals_and_times_read_back_as_they_are_shown() {
    fuzz(&targets::values::VALUE);
}

#[test]
fn a_schedule_always_moves_forward() {
    fuzz(&targets::values::SCHEDULE);
}
