//! The patterns that this crate runs: how files spell them, and where they let text be cut.

use crate::class::{AsciiKind, Class};

/// A way of splitting text. A published one is named after the first model that used it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// Also r50k and p50k.
    Gpt2,
    /// Each digit alone, then [`Gpt2`](Self::Gpt2). Also StarCoder and Command R.
    SmolLm,
    /// [`Llama3`](Self::Llama3), but whitespace at the end of the text is one piece.
    Cl100k,
    /// Also GLM.
    Llama3,
    /// [`Llama3`](Self::Llama3) with single digits. Also Grok 2.
    Qwen2,
    /// [`Qwen2`](Self::Qwen2), with marks taken for letters.
    Qwen35,
    /// Also Llama 4.
    O200k,
    /// [`O200k`](Self::O200k) with single digits and no contractions.
    Tekken,
    /// DeepSeek V3 and V4.
    DeepSeek,
    /// A run of spaces and what follows it up to the next space.
    Words,
    /// [`Words`](Self::Words), cut again between ASCII characters of different kinds. The kinds are
    /// letters, digits, symbols, and LF with tab. LF and tab are also cut from characters outside
    /// ASCII.
    Scripts,
    /// [`Scripts`](Self::Scripts), adapted to Gemma 3. Gemma has a token for each run of up to 31
    /// spaces, line feeds or tabs. It has no token of several digits. One of its tokens has a space
    /// inside it, between `>` and `<`.
    Gemma,
    /// Runs of space, tab, CR and LF, and the runs of other characters, each of which takes a space
    /// before it. No model defines this pattern, but its cuts are safe for Unigram models.
    Blanks,
    /// [`Blanks`](Self::Blanks), with runs of ASCII punctuation as pieces of their own. These cuts
    /// are safe for BERT.
    BlanksAndPunctuation,
}

impl Pattern {
    /// Every pattern.
    pub const ALL: [Self; 14] = [
        Self::Gpt2,
        Self::SmolLm,
        Self::Cl100k,
        Self::Llama3,
        Self::Qwen2,
        Self::Qwen35,
        Self::O200k,
        Self::Tekken,
        Self::DeepSeek,
        Self::Words,
        Self::Scripts,
        Self::Gemma,
        Self::Blanks,
        Self::BlanksAndPunctuation,
    ];

    /// The pattern's definition, as its publisher spells it. Each regex splits the pieces that the
    /// one before it made, and a stretch that it does not match is a piece too.
    ///
    /// The regexes mean the same to tiktoken and to `tokenizers`, except for
    /// [`Cl100k`](Self::Cl100k)'s, which is in tiktoken's dialect.
    pub fn regexes(self) -> &'static [&'static str] {
        const GPT2: &str =
            r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";
        match self {
            Self::Gpt2 => &[GPT2],
            Self::SmolLm => &[r"[\p{N}\x{11DE0}-\x{11DE9}\x{16FF4}-\x{16FF6}]", GPT2],
            Self::Cl100k => &[concat!(
                r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+",
                r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
            )],
            Self::Llama3 => &[concat!(
                r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}",
                r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
            )],
            Self::Qwen2 => &[concat!(
                r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}",
                r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
            )],
            Self::Qwen35 => &[concat!(
                r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}",
                r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
            )],
            Self::O200k => &[concat!(
                r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+",
                r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
                r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*",
                r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
                r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
            )],
            Self::Tekken => &[concat!(
                r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+",
                r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*",
                r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
            )],
            Self::DeepSeek => &[
                r"\p{N}{1,3}",
                "[\u{4E00}-\u{9FA5}\u{3040}-\u{309F}\u{30A0}-\u{30FF}]+",
                concat!(
                    r##"[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"##,
                    "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*",
                    "|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
                ),
            ],
            Self::Words => &[" *[^ ]+| +"],
            Self::Scripts => &[concat!(
                r" *(?:[\t\n]+|(?=[^ ])(?:(?:[A-Za-z]+|[0-9]+|[[:ascii:]&&[^[:alnum:] \t\n]]+)?[[:^ascii:]])*",
                r"(?:[A-Za-z]+|[0-9]+|[[:ascii:]&&[^[:alnum:] \t\n]]+)?)| +",
            )],
            Self::Gemma => &[concat!(
                r" {2,31}|\n{1,31}|\t{1,31}| ?[0-9]| ?(?=[^ \t\n])",
                r"(?:(?:[A-Za-z]+|(?:> <|[[:ascii:]&&[^[:alnum:] \t\n]])+)?[[:^ascii:]])*",
                r"(?:[A-Za-z]+|(?:> <|[[:ascii:]&&[^[:alnum:] \t\n]])+)?| ",
            )],
            Self::Blanks => &[r" ?[^ \t\r\n]+|(?:[\t\r\n]| (?![^ \t\r\n]))+"],
            Self::BlanksAndPunctuation => {
                &[r" ?[[:punct:]]+| ?[^ \t\r\n[:punct:]]+|(?:[\t\r\n]| (?![^ \t\r\n]))+"]
            }
        }
    }

    /// The pattern that these regexes spell, if it is one of ours.
    pub fn recognize(regexes: &[impl AsRef<str>]) -> Option<Self> {
        const R50K: &str =
            r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s";
        let spells = |known: &[&str]| regexes.iter().map(AsRef::as_ref).eq(known.iter().copied());
        let published = Self::ALL.into_iter().find(|pattern| spells(pattern.regexes()));
        published.or(spells(&[R50K]).then_some(Self::Gpt2))
    }

    /// Whether a text may be cut between these two characters, which means that splitting the two
    /// halves separately gives the same pieces as splitting the whole.
    ///
    /// No cut follows a space, since a run of spaces is split according to what comes after it.
    /// Most patterns treat all whitespace that way, except for the end of a run of line breaks.
    pub fn can_cut(self, before: char, after: char) -> bool {
        match self {
            Self::Words => before != ' ' && after == ' ',
            Self::Scripts => {
                let kind = |c: char| (c.is_ascii_alphabetic(), c.is_ascii_digit());
                let is_line = |c| matches!(c, '\t' | '\n');
                let differ = before.is_ascii() && after.is_ascii() && kind(before) != kind(after);
                before != ' ' && (after == ' ' || differ || is_line(before) != is_line(after))
            }
            Self::Gemma => match (before, after) {
                (' ', _) | ('>', ' ') => false,
                ('\t' | '\n', _) => before != after,
                ('0'..='9', _) | (_, ' ' | '\t' | '\n' | '0'..='9') => true,
                _ => Self::Scripts.can_cut(before, after),
            },
            Self::Blanks | Self::BlanksAndPunctuation => {
                let (left, right) = (self.ascii_kind(before), self.ascii_kind(after));
                left != AsciiKind::Blank && left != right
            }
            _ => match (self.class_of(before), self.class_of(after)) {
                // These patterns never join a line break to the visible text after it, except to a
                // slash.
                (Class::Newline, right) if !matches!(self, Self::Gpt2 | Self::SmolLm) => {
                    !right.is_whitespace() && after != '/'
                }
                (left, _) if left.is_whitespace() => false,
                (_, Class::Newline) if matches!(self, Self::Gpt2 | Self::SmolLm) => true,
                (Class::Number, right) => right != Class::Number,
                (_, Class::Space | Class::Blank | Class::Number) => true,
                // An apostrophe may start a contraction, which belongs to the word.
                (left, right) => left.is_letter() && !right.is_letter_or_mark() && after != '\'',
            },
        }
    }

    /// A character's class. `tokenizers` finds SmolLM's digits with Rust's `is_numeric` and not
    /// with a regex, so there it knows the thirteen numbers that Unicode 17 added.
    #[inline(always)]
    pub(crate) fn class_of(self, c: char) -> Class {
        let is_new = || matches!(c, '\u{11DE0}'..='\u{11DE9}' | '\u{16FF4}'..='\u{16FF6}');
        if self == Self::SmolLm && is_new() { Class::Number } else { Class::of(c) }
    }

    /// Whether the pattern treats all characters outside ASCII alike.
    #[inline(always)]
    pub(crate) fn looks_only_at_ascii(self) -> bool {
        matches!(
            self,
            Self::Words | Self::Scripts | Self::Gemma | Self::Blanks | Self::BlanksAndPunctuation
        )
    }

    pub(crate) fn ascii_kind(self, c: char) -> AsciiKind {
        match c {
            ' ' | '\t' | '\r' | '\n' => AsciiKind::Blank,
            _ if self == Self::BlanksAndPunctuation && c.is_ascii_punctuation() => {
                AsciiKind::Punctuation
            }
            _ => AsciiKind::Word,
        }
    }

    /// The longest run of digits in one piece.
    #[inline(always)]
    pub fn max_digits(self) -> usize {
        match self {
            Self::Cl100k | Self::Llama3 | Self::O200k | Self::DeepSeek => 3,
            Self::SmolLm | Self::Qwen2 | Self::Qwen35 | Self::Tekken => 1,
            _ => usize::MAX,
        }
    }
}
