//! The seeded tests, for longer than CI has time for.

use std::ffi::OsString;

use anyhow::{Context, Result, bail};
use tidegate_wasip2::run;

use crate::host_cargo;

#[derive(Debug, PartialEq)]
struct Plan {
    from: u64,
    seeds: u64,
    kills: u64,
}

fn plan(args: &[OsString]) -> Result<Plan> {
    let mut plan = Plan { from: 0, seeds: 10_000, kills: 200 };
    for pair in args.chunks(2) {
        let option = pair[0].display();
        let field = match pair[0].to_str() {
            Some("--from") => &mut plan.from,
            Some("--seeds") => &mut plan.seeds,
            Some("--kills") => &mut plan.kills,
            _ => bail!("`soak` has no option `{option}`; it takes --seeds, --kills and --from"),
        };
        let number = pair.get(1).and_then(|text| text.to_str()?.parse().ok());
        *field = number.with_context(|| format!("`{option}` needs a whole number, such as `{option} 100`"))?;
    }
    Ok(plan)
}

pub fn soak(args: &[OsString]) -> Result<()> {
    let Plan { from, seeds, kills } = plan(args)?;
    if seeds > 0 {
        let range = format!("{from}..{}", from.saturating_add(seeds));
        let test = ["--lib", "--quiet", "--", "tests::model::nothing_leaks", "--nocapture"];
        run(host_cargo("test").args(test).env("TIDEGATE_SEEDS", range))?;
    }
    if kills > 0 {
        let settings = [("TIDEGATE_KILLS", kills.to_string()), ("TIDEGATE_SEED", from.to_string())];
        run(host_cargo("test").args(["--test", "e2e", "--", "crash::kills", "--nocapture"]).envs(settings))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Plan> {
        plan(&Vec::from_iter(line.split_whitespace().map(OsString::from)))
    }

    #[test]
    fn options_replace_the_defaults_and_a_bad_one_is_named() {
        assert_eq!(parse("--kills 0 --from 7").unwrap(), Plan { from: 7, seeds: 10_000, kills: 0 });
        assert!(parse("--seeds").unwrap_err().to_string().contains("`--seeds` needs a whole number"));
        assert!(parse("--seed 1").unwrap_err().to_string().contains("no option `--seed`"));
    }
}
