//! The test starts itself again as the writer, and kills that.

use std::{
    env,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    time::Duration,
};

use super::*;

const FOLDER_VARIABLE: &str = "TIDEGATE_TEST_VECTORS";
/// Each round adds this many for good, and as many that it removes again.
const ROUND: u64 = 40;
const PASSING: u64 = 1 << 40;

/// Starts from the beginning, as an indexer that lost its place would.
async fn write_forever(folder: &Path) {
    let index = open_in(folder, "a");
    for end in (1..).map(|round| round * ROUND) {
        if index.missing(MODEL, keys([end - 1])).await.unwrap().is_empty() {
            continue;
        }
        index.put(MODEL, entries((0..end).flat_map(|number| [PASSING + number % ROUND, number]))).await.unwrap();
        println!("\nstored {end}");
        index.retain(keys(0..end)).await.unwrap();
    }
}

pub async fn a_kill_loses_and_doubles_nothing(place: &Place) {
    if let Some(folder) = env::var_os(FOLDER_VARIABLE) {
        return write_forever(folder.as_ref()).await;
    }
    // The embedded variant starts no server, and the folder tells it which index to write.
    let name =
        module_path!().split_once("::").unwrap().1.replace("killed", "a_kill_loses_and_doubles_nothing::embedded");
    let (index, mut random, mut stored) = (place.open("a"), fastrand::Rng::with_seed(1), 0);
    for _ in 0..12 {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", &name, "--nocapture"]).env(FOLDER_VARIABLE, place.folder.path());
        let mut writer = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(writer.stdout.take().unwrap()).lines();
        let mut reports = lines.filter_map(|line| line.ok()?.strip_prefix("stored ")?.parse::<u64>().ok());
        let first = reports.next().expect("the writer should store something");
        std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
        writer.kill().unwrap();
        writer.wait().unwrap();

        stored = reports.last().unwrap_or(first);
        assert_exact(&*index, &query(stored), &entries(0..stored), stored as usize).await;
    }
    // Waits for any statement that outlived its client.
    index.scrub().await.unwrap();
    index.retain(keys(0..stored)).await.unwrap();
    index.scrub().await.unwrap();
    assert!(![PASSING, PASSING + ROUND - 1, stored].into_iter().any(|number| place.has_bytes_of(number)));
    assert_eq!(index.retain(Vec::new()).await.unwrap(), stored);
}

/// What a kill leaves between writing a slot's rows and its key, and in the middle of growing the keys.
#[test]
fn a_vector_without_a_key_is_never_found_and_is_scrubbed() {
    let place = Place::embedded();
    run(place.open("a").put(MODEL, entries(0..2))).unwrap();
    let file = place.folder.path().join(format!("vectors/{:016x}/{MODEL}/keys", Key::of("a").0));
    let bytes = fs::read(&file).unwrap();
    fs::write(&file, [&bytes[..bytes.len() - 8], &1u64.to_le_bytes(), &[1, 0, 0]].concat()).unwrap();

    let index = place.open("a");
    assert_eq!(run(index.missing(MODEL, keys(0..2))).unwrap(), keys([1]));
    assert_eq!(run(index.nearest(&query(0), keys(0..2), 2)).unwrap().len(), 1);
    assert!(place.has_bytes_of(1));
    run(index.scrub()).unwrap();
    assert!(!place.has_bytes_of(1));
    run(index.put(MODEL, entries(0..4))).unwrap();
    run(assert_exact(&*index, &query(0), &entries(0..4), 4));
}
