//! How much a tokenizer's files may hold. Each limit is several times what real models need.

use omnitok_model::{MAX_TOKENS, Model};

use crate::error::{Error, Result};
use crate::spec::{Spec, Split};

/// The most that is read of one file: four times the largest tokenizer that we know of.
pub const MAX_FILE_BYTES: u64 = 128 << 20;

/// The most that there may be of something.
pub struct Limit {
    max: usize,
    of: &'static str,
}

pub const TOKENS: Limit = Limit { max: MAX_TOKENS, of: "tokens" };
pub const TOKEN_BYTES: Limit = Limit { max: 16 << 10, of: "bytes in one token" };
pub const PATTERN_BYTES: Limit = Limit { max: 64 << 10, of: "bytes of regex" };
pub const FRAMING_TOKENS: Limit = Limit { max: 1 << 10, of: "special tokens around a text" };

/// Unigram tries every token length at every position. SentencePiece trains none longer than 512.
pub const UNIGRAM_CHARS: Limit = Limit { max: 1 << 10, of: "characters in one Unigram token" };

/// Merges are found by trying every way to split a piece in two.
pub const PIECE_CHARS: Limit = Limit { max: 1 << 10, of: "characters in one piece" };

/// T5's configuration states only how many sentinels there are.
pub const SENTINELS: Limit = Limit { max: 1 << 16, of: "extra_ids" };

/// A `tekken.json` only states their number, so a small file could ask for millions.
pub const TEKKEN_SPECIAL_TOKENS: Limit = Limit { max: 1 << 16, of: "special tokens" };

/// Each stage of a split takes a frame of the stack.
pub const STAGES: Limit = Limit { max: 256, of: "stages in one sequence" };

/// `tokenizers` parses a sequence again for each sequence that encloses it.
pub const SEQUENCE_DEPTH: Limit = Limit { max: 8, of: "sequences within one another" };

/// Once parsed, a value takes about 50 bytes and an object 700, however short they are in the file.
pub const JSON_VALUES: Limit = Limit { max: 16 << 20, of: "JSON values" };
pub const JSON_OBJECTS: Limit = Limit { max: 2 << 20, of: "JSON objects" };

impl Limit {
    pub fn check(&self, count: usize) -> Result<()> {
        let Self { max, of } = *self;
        if count <= max {
            return Ok(());
        }
        Err(Error::Limit(format!(
            "it has more than {max} {of}, which is the limit; check that it is the right file"
        )))
    }

    pub fn check_each(&self, counts: impl Iterator<Item = usize>) -> Result<()> {
        self.check(counts.max().unwrap_or(0))
    }
}

pub fn checked_id(id: u64) -> Result<u32> {
    u32::try_from(id).ok().filter(|&id| (id as usize) < MAX_TOKENS).ok_or_else(|| {
        Error::Limit(format!("it has a token with id {id}, and ids must be below {MAX_TOKENS}"))
    })
}

pub fn check_file_size(byte_count: u64) -> Result<()> {
    if byte_count <= MAX_FILE_BYTES {
        return Ok(());
    }
    let mebibytes = MAX_FILE_BYTES >> 20;
    Err(Error::Limit(format!("it is larger than a tokenizer may be, which is {mebibytes} MiB")))
}

/// Checks JSON's size before parsing. It counts punctuation, even inside strings, as an estimate.
pub fn check_json(json: &[u8]) -> Result<()> {
    let count = |mark: u8| {
        // Sums that fit a byte are taken a whole vector at a time.
        let in_chunk = |chunk: &[u8]| chunk.iter().map(|&byte| u8::from(byte == mark)).sum::<u8>();
        json.chunks(128).map(|chunk| usize::from(in_chunk(chunk))).sum::<usize>()
    };
    JSON_OBJECTS.check(count(b'{'))?;
    JSON_VALUES.check(count(b',') + count(b'['))
}

/// Checks the limits that apply to every format, before tables and regexes are compiled.
pub fn check_model(spec: &Spec, model: &Model) -> Result<()> {
    TOKEN_BYTES.check_each(model.tokens.iter().map(Vec::len))?;
    TOKEN_BYTES.check_each(spec.added.iter().map(|token| token.text.len()))?;
    UNIGRAM_CHARS.check_each(spec.unigram.iter().map(|unigram| unigram.max_token_chars))?;
    if let Split::Regexes(_, regexes) = &spec.split {
        PATTERN_BYTES.check(regexes.iter().map(String::len).sum())?;
    }
    spec.added.iter().try_for_each(|token| checked_id(token.id.into()).map(drop))
}
