//! CPU time, wall time and peak memory of one process.

use std::{
    env,
    ffi::OsString,
    fs::File,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use wait4::Wait4;

/// If a measured command has this variable, what it prints goes to the file that it names.
pub const PRINT_TO: &str = "BENCH_PRINT_TO";

#[derive(Serialize, Deserialize)]
pub struct Usage {
    pub cpu: f64,
    pub wall: f64,
    pub peak_bytes: u64,
}

/// Runs the command with only the environment that it sets.
///
/// A child's peak memory starts from its parent's, and this process holds a whole simulated source.
/// So a fresh, small copy of this program does the measuring.
pub fn measure(command: &Command) -> anyhow::Result<Usage> {
    let output = Command::new(env::current_exe()?)
        .args(["meter", "--"])
        .arg(command.get_program())
        .args(command.get_args())
        .env_clear()
        .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .current_dir(command.get_current_dir().context("each run has a folder")?)
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The other side of [`measure`].
pub fn supervise(command: &[OsString]) -> anyhow::Result<()> {
    let (program, arguments) = command.split_first().context("no command to measure")?;
    let printed = env::var_os(PRINT_TO).map(File::create).transpose()?.map_or_else(Stdio::null, Stdio::from);
    let start = Instant::now();
    let ended = Command::new(program).args(arguments).stdout(printed).spawn()?.wait4()?;
    let wall = start.elapsed().as_secs_f64();
    ensure!(ended.status.success(), "{} ended with {}", program.display(), ended.status);
    let cpu = (ended.rusage.utime + ended.rusage.stime).as_secs_f64();
    println!("{}", serde_json::to_string(&Usage { cpu, wall, peak_bytes: ended.rusage.maxrss })?);
    Ok(())
}
