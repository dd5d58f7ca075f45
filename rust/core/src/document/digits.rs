//! Counts a long run of digits by arithmetic.
//!
//! Where digits are grouped in threes, inserting one shifts every later group, so such a run has no
//! safe cut. It also has none if every pair of digits occurs in an added token, such as Gemma's
//! `<unused12>`. The run's count still follows from its length and its two ends.

use crate::engine::DigitRun;

/// A text without the middle of its long runs of digits.
pub struct Shortened {
    pub bytes: Vec<u8>,
    /// The number of tokens in the digits that were removed.
    pub token_count: usize,
}

/// A shorter text is not worth looking at.
pub const MIN_BYTES: usize = 4 * DigitRun::KEPT;

pub fn shorten(mut rest: &[u8], rule: DigitRun) -> Shortened {
    let mut shortened = Shortened { bytes: Vec::new(), token_count: 0 };
    while let Some(start) = rest.iter().position(u8::is_ascii_digit) {
        let len = run_len(&rest[start..]);
        let group_count = len.saturating_sub(2 * DigitRun::KEPT) / rule.digit_count;
        let kept = start + len.min(DigitRun::KEPT);
        shortened.bytes.extend_from_slice(&rest[..kept]);
        shortened
            .bytes
            .extend_from_slice(&rest[kept + group_count * rule.digit_count..start + len]);
        shortened.token_count += group_count * rule.token_count;
        rest = &rest[start + len..];
    }
    shortened.bytes.extend_from_slice(rest);
    shortened
}

/// How many digits `bytes` starts with.
pub fn run_len(bytes: &[u8]) -> usize {
    // With no early exit, a block compiles to vector code.
    let is_digits =
        |block: &&[u8; 64]| block.iter().fold(true, |all, byte| all & byte.is_ascii_digit());
    let start = 64 * bytes.as_chunks().0.iter().take_while(is_digits).count();
    start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}
