//! The public face of a loaded model.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use crate::engine::Vocab;
use crate::engine::{Engine, Part, Roles, Tally};
use crate::error::{Error, Result};
use crate::parallel;
use crate::stream::Stream;
use crate::text::Text;

/// How much text an engine gets at a time if it copies it or finds offsets, where safe cuts allow.
const WINDOW_BYTES: usize = if cfg!(test) { 16 } else { 16 << 10 };

/// How much of a long text a thread takes at a time.
const SHARE_BYTES: usize = if cfg!(test) { 24 } else { 128 << 10 };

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

/// Where a tokenizer came from.
pub(crate) struct Identity {
    pub name: String,
    pub exact: bool,
    pub path: Option<PathBuf>,
}

/// What a model's files say, besides how to encode.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Metadata {
    pub fingerprint: String,
    pub mode: String,
    /// The ids that go before a text, and after it.
    pub markers: (Vec<u32>, Vec<u32>),
    pub roles: Roles,
    pub context_window: Option<u64>,
    pub chat_template: Option<String>,
}

/// A model's tokenizer. It is immutable, cheap to clone, and shared freely between threads.
#[derive(Clone)]
pub struct Tokenizer {
    identity: Arc<Identity>,
    metadata: Arc<Metadata>,
    engine: Arc<dyn Engine>,
}

impl Tokenizer {
    pub(crate) fn new(identity: Identity, metadata: Metadata, engine: Arc<dyn Engine>) -> Self {
        Self { identity: Arc::new(identity), metadata: Arc::new(metadata), engine }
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
        &self.metadata.fingerprint
    }

    /// Which engine runs it: `omnitok`, or the `tokenizers` crate.
    pub fn engine_name(&self) -> &'static str {
        self.engine.name()
    }

    /// What kind of tokenizer it is: `hf`, `mistral`, `grok2` or `deepseek_v32`.
    pub fn mode(&self) -> &str {
        &self.metadata.mode
    }

    /// The most tokens that the model takes, if its files say.
    pub fn context_window(&self) -> Option<u64> {
        self.metadata.context_window
    }

    /// The model's Jinja template for chats, if its files have one.
    pub fn chat_template(&self) -> Option<&str> {
        self.metadata.chat_template.as_deref()
    }

    /// The file with its vocabulary, unless that is built in.
    pub fn path(&self) -> Option<&Path> {
        self.identity.path.as_deref()
    }

    /// The model's tokens.
    pub fn vocab(&self) -> Vocab {
        Vocab { engine: self.engine.clone(), roles: self.metadata.roles }
    }

    /// The text's ids and its number of characters.
    pub fn encode(&self, text: Text, options: Options) -> Result<Encoding> {
        let tally = Tally::for_ids(text.as_bytes().len());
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

    /// [`encode`](Self::encode) for each text, on all cores. `deliver` gets the results in order,
    /// some at a time, and stops the work by returning an error.
    pub fn encode_batch<E>(
        &self,
        texts: &[Text],
        options: Options,
        deliver: impl FnMut(Vec<Result<Encoding>>) -> Result<(), E>,
    ) -> Result<(), E> {
        let byte_count = |text: &Text| text.as_bytes().len();
        parallel::for_each(texts, byte_count, |&text| self.encode(text, options), deliver)
    }

    /// The same for [`count`](Self::count).
    pub fn count_batch<E>(
        &self,
        texts: &[Text],
        options: Options,
        deliver: impl FnMut(Vec<Result<usize>>) -> Result<(), E>,
    ) -> Result<(), E> {
        let byte_count = |text: &Text| text.as_bytes().len();
        parallel::for_each(texts, byte_count, |&text| self.count(text, options), deliver)
    }

    /// Where each token lies, in characters. Tokens that share a character each cover all of it,
    /// and a marker covers nothing.
    pub fn offsets(&self, text: Text, options: Options) -> Result<Vec<Range<usize>>> {
        let (text, (before, after)) = (text.repaired(), self.markers(options));
        let mut offsets = self.part_offsets(&text, false, options.parse_special)?;
        let char_count = text.chars().count();
        offsets.splice(..0, before.iter().map(|_| 0..0));
        offsets.extend(after.iter().map(|_| char_count..char_count));
        Ok(offsets)
    }

    /// The bytes that the ids spell, which need not end on a whole character.
    pub fn decode_bytes(&self, ids: &[u32], skip_special_tokens: bool) -> Result<Vec<u8>> {
        self.engine.decode(ids, skip_special_tokens)?.map_err(|id| self.unknown_id(id))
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

    /// False if [`can_cut`](Self::can_cut) never says yes, so that no search is worth starting.
    pub(crate) fn has_safe_cuts(&self) -> bool {
        self.engine.has_safe_cuts()
    }

    /// Adds to `tally` the tokens of a part of a text, which lies between safe cuts. A part is
    /// `continued` unless it starts the text. No markers are added.
    pub(crate) fn run_part(
        &self,
        part: &str,
        continued: bool,
        parse_special: bool,
        tally: &mut Tally,
    ) -> Result<()> {
        let part = Part { text: part, continued, parse_special };
        if part.text.len() <= WINDOW_BYTES || !self.engine.copies_text() {
            return self.engine.run(part, tally);
        }
        self.windows(part, WINDOW_BYTES).try_for_each(|window| self.engine.run(window, tally))
    }

    /// Each token's characters within such a part.
    pub(crate) fn part_offsets(
        &self,
        part: &str,
        continued: bool,
        parse_special: bool,
    ) -> Result<Vec<Range<usize>>> {
        let (mut offsets, mut shift) = (Vec::new(), 0);
        for window in self.windows(Part { text: part, continued, parse_special }, WINDOW_BYTES) {
            let found = self.engine.offsets(window)?.into_iter();
            offsets.extend(found.map(|chars| chars.start + shift..chars.end + shift));
            shift += window.text.chars().count();
        }
        Ok(offsets)
    }

    /// The ids that these options put before a text, and after it.
    pub(crate) fn markers(&self, options: Options) -> (&[u32], &[u32]) {
        let (before, after) = &self.metadata.markers;
        if options.add_special_tokens { (before, after) } else { (&[], &[]) }
    }

    /// Cuts `part` at the first safe place after each `byte_count` bytes.
    fn windows<'a>(&self, part: Part<'a>, byte_count: usize) -> impl Iterator<Item = Part<'a>> {
        let mut rest = Some(part);
        std::iter::from_fn(move || {
            let part = rest.take()?;
            let bytes = part.text.as_bytes();
            let end = if self.has_safe_cuts() { bytes.len() } else { 0 };
            let cut = (byte_count..end).find(|&at| self.can_cut(bytes, at));
            rest = cut.map(|cut| Part { text: &part.text[cut..], continued: true, ..part });
            Some(Part { text: &part.text[..cut.unwrap_or(bytes.len())], ..part })
        })
    }

    /// [`run_part`](Self::run_part), on all cores if the part is long.
    pub(crate) fn run_shared(&self, part: Part, tally: &mut Tally) -> Result<()> {
        let run = |part: Part, tally: &mut Tally| {
            self.run_part(part.text, part.continued, part.parse_special, tally)
        };
        if part.text.len() < 2 * SHARE_BYTES
            || !self.has_safe_cuts()
            || parallel::thread_count() < 2
        {
            return run(part, tally);
        }
        let shares: Vec<Part> = self.windows(part, SHARE_BYTES).collect();
        let empty = tally.another();
        let run_share = |&share: &Part| {
            let mut found = empty.another();
            run(share, &mut found).map(|()| found)
        };
        parallel::for_each(
            &shares,
            |share| share.text.len(),
            run_share,
            |results| results.into_iter().try_for_each(|found| tally.append(found?)),
        )
    }

    fn run(&self, text: &str, options: Options, mut tally: Tally) -> Result<Tally> {
        let (before, after) = self.markers(options);
        tally.extend(before);
        self.run_shared(
            Part { text, continued: false, parse_special: options.parse_special },
            &mut tally,
        )?;
        tally.extend(after);
        Ok(tally)
    }

    /// Invalid text is repaired a window at a time, not copied whole.
    fn run_repairing(&self, text: Text, options: Options, tally: Tally) -> Result<(Tally, usize)> {
        let mut stream = Stream::new(self.clone(), options, tally);
        stream.push(text.as_bytes())?;
        stream.into_tally()
    }
}
