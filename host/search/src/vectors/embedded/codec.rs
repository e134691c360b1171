//! A vector as two bytes a dimension, split so that the first of each is enough to rule most vectors out.
//!
//! A value is `scale * (high + low / 256)`. The coarse row holds `scale`, the length of all that the low bytes add, and
//! the high bytes. The fine row holds the low bytes.

use crate::embed::length;

const HEAD_BYTES: usize = 8;
const HIGHEST: f32 = i8::MAX as f32;
/// More than the rounding of any sum here, relative to its terms.
const ROUNDING: f32 = 1e-5;

pub(super) fn coarse_bytes(dimensions: usize) -> usize {
    HEAD_BYTES + dimensions
}

/// Appends a row to each of `coarse` and `fine`.
pub fn encode(vector: &[f32], coarse: &mut Vec<u8>, fine: &mut Vec<u8>) {
    let scale = (vector.iter().fold(0.0, |most, value| value.abs().max(most)) / HIGHEST).max(f32::MIN_POSITIVE);
    let steps = Vec::from_iter(vector.iter().map(|value| (value / scale * 256.0).round() as i32));
    let slack = scale * length(steps.iter().map(|&step| f32::from(step as i8))) / 256.0;
    coarse.extend([scale, slack].into_iter().flat_map(f32::to_le_bytes));
    coarse.extend(steps.iter().map(|step| ((step + 128) >> 8) as u8));
    fine.extend(steps.iter().map(|&step| step as u8));
}

/// A query, ready to be compared with rows.
pub(super) struct Probe<'a> {
    vector: &'a [f32],
    length: f32,
    /// The vector in steps of `step`. Their length is about `i16::MAX`, so that no sum of products overflows.
    steps: Vec<i16>,
    step: f32,
    /// The most that rounding to steps takes from a product, for each unit of a row's scale.
    slack: f32,
}

impl<'a> Probe<'a> {
    pub fn new(vector: &'a [f32]) -> Probe<'a> {
        let whole = length(vector.iter().copied());
        let step = (whole / f32::from(i16::MAX)).max(f32::MIN_POSITIVE);
        let steps = Vec::from_iter(vector.iter().map(|value| (value / step).round() as i16));
        let lost = length(vector.iter().zip(&steps).map(|(value, &steps)| value - f32::from(steps) * step));
        let slack = (lost + whole * ROUNDING) * HIGHEST * (vector.len() as f32).sqrt();
        Probe { vector, length: whole, steps, step, slack }
    }

    /// Never less than [`Probe::similarity`], by the Cauchy-Schwarz inequality.
    pub fn at_most(&self, coarse: &[u8]) -> f32 {
        let (scale, slack, highs) = split(coarse);
        scale * (self.step * product(&self.steps, highs) as f32 + self.slack) + self.length * slack
    }

    pub fn similarity(&self, coarse: &[u8], fine: &[u8]) -> f32 {
        let (scale, _, highs) = split(coarse);
        let steps = highs.iter().zip(fine).map(|(&high, &low)| i32::from(high as i8) * 256 + i32::from(low as i8));
        let sum: f64 = steps.zip(self.vector).map(|(steps, &value)| f64::from(steps) * f64::from(value)).sum();
        (sum * f64::from(scale) / 256.0) as f32
    }
}

fn split(coarse: &[u8]) -> (f32, f32, &[u8]) {
    let (head, highs) = coarse.split_at(HEAD_BYTES);
    let numbers = head.as_chunks().0;
    (f32::from_le_bytes(numbers[0]), f32::from_le_bytes(numbers[1]), highs)
}

/// In groups of this size the compiler uses whole vector registers, which more than doubles the speed.
fn product(steps: &[i16], highs: &[u8]) -> i32 {
    let sum = |steps: &[i16], highs: &[u8]| {
        steps.iter().zip(highs).map(|(&step, &high)| i32::from(step) * i32::from(high as i8)).sum::<i32>()
    };
    let ((steps, last_steps), (highs, last_highs)) = (steps.as_chunks::<32>(), highs.as_chunks::<32>());
    steps.iter().zip(highs).map(|(steps, highs)| sum(steps, highs)).sum::<i32>() + sum(last_steps, last_highs)
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_coarse_row_never_underrates_and_both_rows_are_close(
            pairs in vec((prop_oneof![-1f32..1.0, Just(0.0), Just(1.0)], -1f32..1.0), 1..200),
            size in prop_oneof![Just(1e-6f32), Just(1.0), Just(1e6)],
        ) {
            let (vector, query): (Vec<f32>, Vec<f32>) = pairs.iter().map(|&(value, other)| (value * size, other)).unzip();
            let (mut coarse, mut fine) = (Vec::new(), Vec::new());
            encode(&vector, &mut coarse, &mut fine);
            let probe = Probe::new(&query);
            let (similarity, whole) = (probe.similarity(&coarse, &fine), probe.length * length(vector.iter().copied()));
            let exact: f32 = vector.iter().zip(&query).map(|(a, b)| a * b).sum();
            prop_assert!(probe.at_most(&coarse) >= similarity);
            prop_assert!((similarity - exact).abs() <= whole * 3e-5);
        }
    }
}
