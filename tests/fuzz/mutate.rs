//! Small random edits to sample inputs.

use fastrand::Rng;

/// Text that means something to one of the parsers, apart by `|`.
const PIECES: &str = "/|..|.|%2e|%2F|%252e|%5C|%00|%|\\|?|#|&|;|=|+|@|:|//| |\t|\n|\r\n|\"|'|\"\"\"|[|]|{|}|,|*|**|-|0|\
                      99999999999999999999|1e400|nan|\\u0000|\\ud800|\\u001b|é|İ|\u{212a}|\u{202e}|\u{feff}|\u{3000}";

pub fn mutant(samples: &[String], seed: u64) -> Vec<u8> {
    let mut rng = Rng::with_seed(seed);
    let sample = |rng: &mut Rng| samples[rng.usize(..samples.len())].as_bytes();
    let span = |rng: &mut Rng, length: usize| {
        let start = rng.usize(..=length);
        let most = 1 << rng.u32(..7);
        start..length.min(start + rng.usize(..=most))
    };
    let (pieces, mut input) = (Vec::from_iter(PIECES.split('|')), sample(&mut rng).to_vec());
    for _ in 0..rng.u32(1..=3) {
        let at = span(&mut rng, input.len());
        let new = match rng.u32(..6) {
            0 => Vec::new(),
            1 => vec![rng.u8(..)],
            2 => input[at.clone()].repeat(rng.usize(2..100)),
            3 => {
                let other = sample(&mut rng);
                other[span(&mut rng, other.len())].to_vec()
            }
            _ => pieces[rng.usize(..pieces.len())].into(),
        };
        input.splice(if rng.bool() { at } else { at.start..at.start }, new);
    }
    input
}
