pub mod cassette;
pub mod config;
pub mod grant;
pub mod values;

pub struct Target {
    /// Inputs that reach deep into the parser.
    pub seeds: fn() -> Vec<String>,
    pub check: fn(&[u8]),
}

fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}
