//! Hashes that are the same on every machine, because compiled tables depend on them.

/// Multiplies into 128 bits and folds the halves together.
#[inline(always)]
pub fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// 2⁶⁴ divided by the golden ratio: an odd number whose bits have no pattern.
pub const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;

/// Hashes bytes of any length, a word at a time.
#[inline(always)]
pub fn hash_bytes(bytes: &[u8], seed: u64) -> u64 {
    let tail = match (bytes.last_chunk::<8>(), bytes.first_chunk().zip(bytes.last_chunk())) {
        (Some(word), _) => u64::from_le_bytes(*word),
        (None, Some((low, high))) => {
            u64::from(u32::from_le_bytes(*low)) | u64::from(u32::from_le_bytes(*high)) << 32
        }
        (None, None) => bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let mut hash = fold(seed ^ bytes.len() as u64, SPREAD);
    for word in bytes.as_chunks::<8>().0 {
        hash = fold(hash ^ u64::from_le_bytes(*word), SPREAD);
    }
    fold(hash ^ tail, SPREAD)
}
