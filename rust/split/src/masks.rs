//! The patterns as algebra on bit masks, for a block that begins where a piece does.
//!
//! `mask << 1` reads "follows one of these", and `mask >> 1` reads "precedes one of these". A
//! piece's start is reported only if the characters inside the block prove it, so the text beyond
//! the block cannot change it. No start is missed before the last one that is reported.

use crate::block::Classes;
use crate::pattern::Pattern;

/// The boundaries that were found in a block.
pub struct Found {
    /// The characters at which a piece starts, unless a contraction comes first.
    pub starts: u64,
    /// The apostrophes at which a contraction would count.
    pub apostrophes: u64,
}

#[inline(always)]
pub fn find(pattern: Pattern, classes: &Classes) -> Found {
    match pattern {
        Pattern::Gpt2 | Pattern::SmolLm => gpt2(pattern, classes),
        Pattern::Cl100k | Pattern::Llama3 | Pattern::Qwen2 | Pattern::Qwen35 => {
            llama(pattern, classes)
        }
        Pattern::O200k | Pattern::Tekken => o200k(pattern, classes),
        Pattern::DeepSeek => deepseek(classes),
        Pattern::Blanks | Pattern::BlanksAndPunctuation => blanks(classes),
        Pattern::Words => Found { starts: firsts(classes.space), apostrophes: 0 },
        Pattern::Scripts => scripts(classes),
        Pattern::Gemma => gemma(classes),
    }
}

/// Whether [`find`] misses no start in a block that ends the text. Only whitespace at the end,
/// caseless letters and marks leave a start to later text. Two patterns also stop early.
#[inline(always)]
pub fn finds_all(pattern: Pattern, c: &Classes) -> bool {
    let last = c.all ^ c.all >> 1;
    let stops_early = c.unusual != 0 || pattern == Pattern::Gemma && long_runs(c) != 0;
    c.whitespace & last | c.caseless | c.mark == 0 && !stops_early
}

#[inline(always)]
fn gpt2(pattern: Pattern, c: &Classes) -> Found {
    let letter = c.upper | c.lower | c.caseless;
    let visible = c.all & !c.whitespace;
    let punctuation = visible & !letter & !c.number;
    // SmolLM splits off each digit first, so whitespace before a digit behaves as if the text ended
    // there.
    let alone = if pattern == Pattern::SmolLm { c.number } else { 0 };

    let runs = (firsts(letter) | firsts(c.number) | firsts(punctuation)) & !(c.space << 1);
    let last_whitespace = c.whitespace & (visible & !alone) >> 1;
    let starts = runs | alone | firsts(c.whitespace) | last_whitespace;
    Found { starts, apostrophes: c.apostrophe & starts }
}

#[inline(always)]
fn llama(pattern: Pattern, c: &Classes) -> Found {
    let marks = if pattern == Pattern::Qwen35 { c.mark } else { 0 };
    let starts = words_and_the_rest(pattern, c, c.upper | c.lower | c.caseless | marks, c.newline);
    Found { starts, apostrophes: c.apostrophe & starts }
}

#[inline(always)]
fn o200k(pattern: Pattern, c: &Classes) -> Found {
    let caseless = c.caseless | c.mark;
    let letter = c.upper | c.lower | caseless;
    let mut starts = words_and_the_rest(pattern, c, letter, c.newline | c.slash);
    starts |= c.upper & c.lower << 1;
    if caseless != 0 {
        // A capital starts a word after small letters, even with caseless letters between them.
        // Capitals at the end of a run of letters also start a word, if a caseless letter precedes
        // them.
        starts |= c.upper & fill_forward(c.lower << 1, caseless) << 1;
        starts |= caseless << 1 & fill_backward((c.all & !letter) >> 1, c.upper);
        // A mark after punctuation may count as a letter or as more punctuation, depending on
        // earlier text. So stop before the first such mark.
        starts &= before_first(c.mark & !(letter | c.number | c.whitespace) << 1);
        return Found { starts, apostrophes: c.apostrophe & letter << 1 & up_to_last(starts) };
    }
    Found { starts, apostrophes: c.apostrophe & letter << 1 }
}

/// The part that Llama's and o200k's patterns share. Punctuation takes a newline that follows it,
/// and then any run of `trailers`.
#[inline(always)]
fn words_and_the_rest(pattern: Pattern, c: &Classes, letter: u64, trailers: u64) -> u64 {
    let punctuation = c.all & !(letter | c.number | c.whitespace);
    let trailing = fill_forward(c.newline & punctuation << 1, trailers);
    let punctuation_starts = firsts(punctuation & !trailing) & !(c.space << 1);
    let word_prefixes = punctuation_starts | c.whitespace & !c.newline;
    punctuation_starts
        | firsts(letter) & !(word_prefixes << 1)
        | digit_groups(pattern, c.number)
        | whitespace_starts(c, trailing, 0)
}

#[inline(always)]
fn deepseek(c: &Classes) -> Found {
    let letter = c.upper | c.lower | c.caseless | c.mark;
    let symbol = c.all & !(letter | c.cjk_letter | c.number | c.whitespace);
    let trailing = fill_forward(symbol << 1, c.newline);
    let symbol_starts = firsts(symbol) & !(c.space << 1);
    // An ASCII symbol takes the ASCII letters after it, and no others.
    let taken = fill_forward((symbol_starts & c.ascii) << 1, letter & c.ascii);
    let starts = symbol_starts
        | firsts(letter & !taken) & !((c.whitespace & !c.newline) << 1)
        | firsts(c.cjk_letter)
        | digit_groups(Pattern::DeepSeek, c.number)
        | whitespace_starts(c, trailing, c.number | c.cjk_letter);
    // A start may depend on the character after it, so stop one character before an unusual one.
    Found { starts: starts & before_first(c.unusual) >> u32::from(c.unusual != 0), apostrophes: 0 }
}

#[inline(always)]
fn scripts(c: &Classes) -> Found {
    let changes = |mask: u64| mask ^ mask << 1;
    let kinds = (changes(c.upper | c.lower) | changes(c.number)) & c.ascii & c.ascii << 1;
    let starts = (c.space | kinds | changes(c.newline)) & !(c.space << 1);
    Found { starts: starts & c.all, apostrophes: 0 }
}

#[inline(always)]
fn gemma(c: &Classes) -> Found {
    let (line_feed, letter) = (c.newline & !c.tab, c.upper | c.lower);
    let visible = c.all & !(c.space | c.newline);
    let starts = firsts(c.space) & !c.space_between_tags & c.all >> 1
        | firsts(line_feed)
        | firsts(c.tab)
        | visible & (c.newline | repeats(c.space) | c.number) << 1
        | c.number & !(c.space << 1)
        | (letter ^ letter << 1) & repeats(visible & c.ascii);
    Found { starts: starts & before_first(long_runs(c)), apostrophes: 0 }
}

/// The 32nd and later characters of each run of spaces, line feeds or tabs. Gemma starts a piece
/// there too, and that case is left to `plain`.
#[inline(always)]
fn long_runs(c: &Classes) -> u64 {
    let repeated = repeats(c.space) | repeats(c.newline & !c.tab) | repeats(c.tab);
    [1, 2, 4, 8, 15].iter().fold(repeated, |mask, step| mask & mask << step)
}

#[inline(always)]
fn blanks(c: &Classes) -> Found {
    let visible = c.all & !c.whitespace;
    let runs = firsts(visible & !c.ascii_punctuation) | firsts(c.ascii_punctuation);
    let starts = runs & !(c.space << 1) | firsts(c.whitespace) | c.space & visible >> 1;
    Found { starts, apostrophes: 0 }
}

/// Whitespace splits after its last newline. Its last character joins the next piece, unless that
/// piece is in `split_off`. The characters in `taken` belong to the punctuation before them.
#[inline(always)]
fn whitespace_starts(c: &Classes, taken: u64, split_off: u64) -> u64 {
    let visible = c.all & !c.whitespace;
    let blank = c.whitespace & !c.newline;
    let indents = blank & c.newline << 1;
    // Nearly every indent ends at a visible character, and then no backward search is needed.
    let all_reach_text = blank.wrapping_add(indents) & !blank & !visible == 0
        && blank.checked_add(indents).is_some();
    let indents =
        if all_reach_text { indents } else { indents & fill_backward(visible >> 1, blank) };
    firsts(c.whitespace & !taken) | indents | blank & (visible & !split_off) >> 1
}

#[inline(always)]
fn digit_groups(pattern: Pattern, number: u64) -> u64 {
    if pattern.max_digits() == 1 {
        return number;
    }
    let fourth_or_later = number & number << 1 & number << 2 & number << 3;
    let (mut starts, mut latest) = (0, firsts(number));
    while latest != 0 {
        starts |= latest;
        latest = latest << 3 & fourth_or_later;
    }
    starts
}

/// The first bit of each run.
#[inline(always)]
fn firsts(mask: u64) -> u64 {
    mask & !(mask << 1)
}

/// The bits of each run but its first.
#[inline(always)]
fn repeats(mask: u64) -> u64 {
    mask & mask << 1
}

/// Sets the bits of `runs` from each bit of `seeds` to the end of its run, using the carry of an
/// addition.
#[inline(always)]
fn fill_forward(seeds: u64, runs: u64) -> u64 {
    (runs.wrapping_add(seeds & runs) ^ runs | seeds) & runs
}

#[inline(always)]
fn fill_backward(seeds: u64, runs: u64) -> u64 {
    fill_forward(seeds.reverse_bits(), runs.reverse_bits()).reverse_bits()
}

/// The bits below the lowest one of `mask`; all of them if it has none.
#[inline(always)]
pub fn before_first(mask: u64) -> u64 {
    !mask & mask.wrapping_sub(1)
}

/// The bits up to and including the highest one of `mask`.
#[inline(always)]
fn up_to_last(mask: u64) -> u64 {
    u64::MAX.checked_shr(mask.leading_zeros()).unwrap_or(0)
}
