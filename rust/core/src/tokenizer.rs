//! The public face of a loaded model.

use std::ops::Range;
use std::sync::Arc;

use crate::engine::{Engine, Tally};
use crate::error::{Error, Result};
use crate::parallel;
use crate::stream::Stream;
use crate::text::Text;

/// How text is to be encoded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Options {
    /// Whether text such as `<|endoftext|>` is its special token, or ordinary text.
    pub parse_special: bool,
    /// Whether to add the markers that the model expects around a text. OpenAI's have none.
    pub add_special_tokens: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { parse_special: true, add_special_tokens: false }
    }
}

/// An encoded text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Encoding {
    /// The ids.
    pub tokens: Vec<u32>,
    /// How many code points the text has.
    pub num_chars: usize,
}

/// A model's tokens.
pub struct Vocab;

/// What a tokenizer says of itself.
pub(crate) struct Identity {
    pub name: String,
    pub exact: bool,
    pub fingerprint: String,
}

/// A model's tokenizer. It is immutable, cheap to clone, and shared freely between threads.
#[derive(Clone)]
pub struct Tokenizer {
    identity: Arc<Identity>,
    engine: Arc<Engine>,
}

impl Tokenizer {
    pub(crate) fn new(identity: Identity, engine: Engine) -> Self {
        Self { identity: Arc::new(identity), engine: Arc::new(engine) }
    }

    /// The name that it was loaded by.
    pub fn name(&self) -> &str {
        &self.identity.name
    }

    /// False if another tokenizer stands in for the model's own.
    pub fn is_exact(&self) -> bool {
        self.identity.exact
    }

    /// A hash of its content: tokenizers with equal fingerprints give equal ids.
    pub fn fingerprint(&self) -> &str {
        &self.identity.fingerprint
    }

    /// The text's ids and its number of characters.
    pub fn encode(&self, text: Text, options: Options) -> Result<Encoding> {
        let tally = Tally::Ids(Vec::with_capacity(text.as_bytes().len() / 4 + 8));
        let (tally, num_chars) = match text.as_str() {
            Some(text) => (self.run(text, options, tally)?, text.chars().count()),
            None => self.run_repairing(text, options, tally)?,
        };
        Ok(Encoding { tokens: tally.into_ids(), num_chars })
    }

    /// The text's number of tokens. The memory needed follows its longest piece, not its length.
    pub fn count(&self, text: Text, options: Options) -> Result<usize> {
        let tally = match text.as_str() {
            Some(text) => self.run(text, options, Tally::Count(0))?,
            None => self.run_repairing(text, options, Tally::Count(0))?.0,
        };
        Ok(tally.count())
    }

    /// Starts counting a text that will arrive in parts.
    pub fn counter(&self, options: Options) -> Stream {
        Stream::new(self.clone(), options, Tally::Count(0))
    }

    /// [`encode`](Self::encode) for each text, on all cores.
    pub fn encode_batch(&self, texts: &[Text], options: Options) -> Result<Vec<Encoding>> {
        for_each(texts, |text| self.encode(text, options))
    }

    /// [`count`](Self::count) for each text, on all cores.
    pub fn count_batch(&self, texts: &[Text], options: Options) -> Result<Vec<usize>> {
        for_each(texts, |text| self.count(text, options))
    }

    /// Where each token lies, in characters. Tokens that share a character each cover all of it.
    pub fn offsets(&self, text: Text, options: Options) -> Result<Vec<Range<usize>>> {
        self.engine.offsets(&text.repaired(), options.parse_special)
    }

    /// The bytes that the ids spell, which need not end on a whole character.
    pub fn decode_bytes(&self, ids: &[u32], skip_special_tokens: bool) -> Result<Vec<u8>> {
        self.engine.decode(ids, skip_special_tokens).map_err(|id| self.unknown_id(id))
    }

    /// The text that the ids spell, with U+FFFD for each broken character.
    pub fn decode(&self, ids: &[u32], skip_special_tokens: bool) -> Result<String> {
        let bytes = self.decode_bytes(ids, skip_special_tokens)?;
        Ok(Text::Bytes(&bytes).repaired().into_owned())
    }

    /// The error for an id that is not in the vocabulary, or is not even a `u32`.
    pub fn unknown_id(&self, id: impl ToString) -> Error {
        Error::UnknownId { id: id.to_string(), model: self.identity.name.clone() }
    }

    /// Whether the two sides of `at` encode apart to the same ids as together. It looks only at
    /// the character on each side, and says no unless both are whole and valid.
    pub(crate) fn can_cut(&self, bytes: &[u8], at: usize) -> bool {
        let (before, after) =
            (bstr::decode_last_utf8(&bytes[..at]).0, bstr::decode_utf8(&bytes[at..]).0);
        before.zip(after).is_some_and(|(before, after)| self.engine.can_cut(before, after))
    }

    /// Adds to `tally` the tokens of a part of a text, which lies between safe cuts. A part is
    /// `continued` unless it starts the text. No markers are added.
    pub(crate) fn run_part(
        &self,
        part: &str,
        _continued: bool,
        parse_special: bool,
        tally: &mut Tally,
    ) -> Result<()> {
        self.engine.run(part, parse_special, tally)
    }

    /// Each token's characters within such a part.
    pub(crate) fn part_offsets(
        &self,
        part: &str,
        _continued: bool,
        parse_special: bool,
    ) -> Result<Vec<Range<usize>>> {
        self.engine.offsets(part, parse_special)
    }

    /// The ids that these options put before a text, and after it.
    pub(crate) fn markers(&self, _options: Options) -> (&[u32], &[u32]) {
        (&[], &[])
    }

    /// Which engine runs it: `omnitok`, or the `tokenizers` crate.
    pub fn engine_name(&self) -> &'static str {
        "omnitok"
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    fn run(&self, text: &str, options: Options, mut tally: Tally) -> Result<Tally> {
        self.engine.run(text, options.parse_special, &mut tally)?;
        Ok(tally)
    }

    /// Invalid text is repaired a window at a time, not copied whole.
    fn run_repairing(&self, text: Text, options: Options, tally: Tally) -> Result<(Tally, usize)> {
        let mut stream = Stream::new(self.clone(), options, tally);
        stream.push(text.as_bytes())?;
        stream.into_tally()
    }
}

fn for_each<R: Send>(texts: &[Text], work: impl Fn(Text) -> Result<R> + Sync) -> Result<Vec<R>> {
    let byte_count = texts.iter().map(|text| text.as_bytes().len()).sum();
    parallel::map(texts, byte_count, |&text| work(text)).into_iter().collect()
}
