mod endpoint;
mod hub;
mod local;

use super::*;

fn run<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

fn texts(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

fn product(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[track_caller]
fn assert_says(error: impl fmt::Display, words: &str) {
    let message = error.to_string();
    assert!(message.contains(words) && !message.contains(tidegate_sim::SECRET_MARK), "{message}");
}
