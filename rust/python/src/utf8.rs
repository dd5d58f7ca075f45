//! Converts code points to UTF-8, sixteen at a time. CPython's own encoder is the reference. It
//! takes a branch for each character, and what it gives has to be validated again.
#![allow(unsafe_code)]

const GROUP: usize = 16;

/// A code point in one, two or four bytes, as a `str` stores it.
pub trait Unit: Copy + Default + Into<u32> {}

impl<T: Copy + Default + Into<u32>> Unit for T {}

/// Returns `None` if there is a surrogate, a value above U+10FFFF, or no memory.
pub fn convert<U: Unit>(units: &[U]) -> Option<String> {
    // Python itself never makes such a value, but an extension can put one in a `str`.
    let highest = || units.iter().fold(0, |highest, &unit| unit.into().max(highest));
    if size_of::<U>() == 4 && highest() > u32::from(char::MAX) {
        return None;
    }
    // Each step writes as much as the widest group needs, and the next overwrites the excess.
    let (most_bytes, mut bytes) = ((size_of::<U>() + 1).min(4), Vec::new());
    bytes.try_reserve_exact(most_bytes * units.len() + 8 * GROUP).ok()?;
    let (groups, rest) = units.as_chunks();
    let mut last = [U::default(); GROUP];
    last[..rest.len()].copy_from_slice(rest);
    // SAFETY: there is room for every group. Without surrogates, all that is written is UTF-8.
    unsafe {
        let end = write(&[last], write(groups, bytes.as_mut_ptr())?)?;
        // Each zero that filled the last group became one byte.
        bytes.set_len(end.offset_from_unsigned(bytes.as_ptr()) - (GROUP - rest.len()));
        // Shrinking a small block would cost time and save little.
        if bytes.capacity() > 1024 {
            bytes.shrink_to_fit();
        }
        Some(String::from_utf8_unchecked(bytes))
    }
}

/// Writes the groups from `out` on, and returns where they end.
///
/// # Safety
///
/// There must be room for their UTF-8, and for four bytes for each character of one more group.
unsafe fn write<U: Unit>(groups: &[[U; GROUP]], mut out: *mut u8) -> Option<*mut u8> {
    #[cfg(target_arch = "x86_64")]
    if omnitok_split::Avx512::detect().is_some() {
        // SAFETY: the processor has the features, and the caller promises the room.
        return unsafe { write_with_avx512(groups, out) };
    }
    let mut has_surrogate = false;
    for group in groups {
        let group: [u32; GROUP] = group.map(Into::into);
        // SAFETY: the caller promises the room.
        unsafe {
            if group.iter().fold(0, |bits, c| bits | c) < 0x80 {
                out.cast::<[u8; GROUP]>().write(group.map(|c| c as u8));
                out = out.add(GROUP);
                continue;
            }
            for c in group {
                has_surrogate |= (0xD800..0xE000).contains(&c);
                let (word, len) = encode(c);
                out.cast::<[u8; 4]>().write(word.to_le_bytes());
                out = out.add(len);
            }
        }
    }
    (!has_surrogate).then_some(out)
}

/// A character's bytes, the first of them lowest, and their number. It takes no branch.
#[inline(always)]
fn encode(c: u32) -> (u32, usize) {
    /// For each length, the bits that mark its bytes, and the bits that carry the code point.
    const FORMS: [(u32, u32); 4] =
        [(0, 0x7F), (0x80C0, 0x3F1F), (0x80_80E0, 0x3F_3F0F), (0x8080_80F0, 0x3F3F_3F07)];
    let extra = usize::from(c >= 0x80) + usize::from(c >= 0x800) + usize::from(c >= 0x1_0000);
    let fields = c >> 18 | c >> 4 & 0x3F00 | c << 10 & 0x3F_0000 | c << 24;
    let (marks, payload) = FORMS[extra];
    (fields >> (24 - 8 * extra) & payload | marks, extra + 1)
}

/// Spreads each character over four bytes, and then drops the bytes that it does not need.
///
/// # Safety
///
/// As for [`write`].
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512vl,avx512vbmi,avx512vbmi2,popcnt")]
unsafe fn write_with_avx512<U: Unit>(groups: &[[U; GROUP]], mut out: *mut u8) -> Option<*mut u8> {
    use std::arch::x86_64::*;

    let all = |word: u32| _mm512_set1_epi32(word as i32);
    let mut surrogates = 0;
    for group in groups {
        // SAFETY: the load that is chosen reads just the group.
        let chars = unsafe {
            match size_of::<U>() {
                1 => _mm512_cvtepu8_epi32(_mm_loadu_si128(group.as_ptr().cast())),
                2 => _mm512_cvtepu16_epi32(_mm256_loadu_si256(group.as_ptr().cast())),
                _ => _mm512_loadu_si512(group.as_ptr().cast()),
            }
        };
        let at_least = |least| _mm512_cmpge_epu32_mask(chars, all(least));
        if at_least(0x80) == 0 {
            // SAFETY: the caller promises the room.
            unsafe { _mm_storeu_si128(out.cast(), _mm512_cvtepi32_epi8(chars)) };
            out = out.wrapping_add(GROUP);
            continue;
        }
        surrogates |= at_least(0xD800) & !at_least(0xE000);
        // A character's four bytes get its bits from the 18th, the 12th, the 6th and the first.
        let fields = _mm512_multishift_epi64_epi8(_mm512_set1_epi64(0x2026_2C32_0006_0C12), chars);
        let payload = _mm512_mask_blend_epi32(at_least(0x80), all(0x7F00_0000), all(0x3F3F_3F3F));
        let mut marks = _mm512_setzero_si512();
        for (least, own) in [(0x80, 0x80C0_0000), (0x800, 0x8080_E000), (0x1_0000, 0x8080_80F0)] {
            marks = _mm512_mask_blend_epi32(at_least(least), marks, all(own));
        }
        let bytes = _mm512_or_si512(_mm512_and_si512(fields, payload), marks);
        let needed = _mm512_movepi8_mask(marks) | 0x8888_8888_8888_8888;
        // SAFETY: the caller promises the room.
        unsafe { _mm512_storeu_si512(out.cast(), _mm512_maskz_compress_epi8(needed, bytes)) };
        out = out.wrapping_add(needed.count_ones() as usize);
    }
    (surrogates == 0).then_some(out)
}
