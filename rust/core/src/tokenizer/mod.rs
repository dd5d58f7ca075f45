//! A loaded model, with the calls that encode and decode.

mod decoder;
mod halves;
mod long;
mod stream;

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

pub use decoder::StreamDecoder;
pub use stream::Stream;

pub use crate::engine::Vocab;
use crate::engine::{DigitRun, Engine, Part, TokenSink};
use crate::error::{Error, Result, interrupt, memory};
use crate::formats::Overrides;
use crate::load::{self, LoadOptions, Loaded};
use crate::parallel;
use crate::spec::{Framing, ModelInfo};
use crate::text::Text;

/// How much text an engine gets at a time when it has to copy the text or find offsets. A window is
/// longer if there is no safe cut near its end.
const WINDOW_BYTES: usize = if cfg!(test) { 16 } else { 16 << 10 };

/// How much of a long text a thread takes at a time.
const SHARE_BYTES: usize = if cfg!(test) { 24 } else { 128 << 10 };

/// How far a safe cut is looked for at the end of a window or a share.
const SEARCHED_BYTES: usize = 1024;

const UNCUT: &str = "a text that this model needs whole";

/// How text is to be encoded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Options {
    /// Whether text such as `<|endoftext|>` is its special token, or ordinary text.
    pub parse_special: bool,
    /// Whether to add the special tokens that the model expects around a text.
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

/// The encodings of several neighbouring texts of a batch. Their ids share one allocation, because
/// freeing another thread's allocation takes longer than encoding a short text.
pub struct Encodings {
    ids: Vec<u32>,
    /// Each text's range in `ids`, and its number of characters.
    texts: Vec<(Range<usize>, usize)>,
}

impl Encodings {
    /// Each text's ids and its number of characters.
    pub fn iter(&self) -> impl Iterator<Item = (&[u32], usize)> {
        self.texts.iter().map(|(range, num_chars)| (&self.ids[range.clone()], *num_chars))
    }
}

/// Loads the tokenizer of a model or an encoding.
pub fn from_pretrained(name: &str, options: &LoadOptions) -> Result<Tokenizer> {
    load::load(name, options).map(Tokenizer::new)
}

/// Loads the content of a `tokenizer.json` or of a rank file. `name` is only for messages.
pub fn from_memory(name: &str, content: &[u8], overrides: Overrides) -> Result<Tokenizer> {
    load::from_memory(name, content, overrides).map(Tokenizer::new)
}

/// A model's tokenizer. It is immutable, cheap to clone, and shared freely between threads.
#[derive(Clone)]
pub struct Tokenizer {
    info: Arc<ModelInfo>,
    engine: Arc<dyn Engine>,
    mistral_file: Option<Arc<File>>,
}

impl Tokenizer {
    fn new(Loaded { info, engine, mistral_file }: Loaded) -> Self {
        Self { info: Arc::new(info), engine, mistral_file: mistral_file.map(Arc::new) }
    }

    /// What is known of the model besides its vocabulary.
    pub fn info(&self) -> &ModelInfo {
        &self.info
    }

    /// Which engine runs it: `omnitok`, or the `tokenizers` crate.
    pub fn engine_name(&self) -> &'static str {
        self.engine.name()
    }

    /// The file of a model in mode `mistral`, even if it has been deleted since the load.
    pub fn mistral_file(&self) -> Result<Option<Vec<u8>>> {
        self.mistral_file.as_deref().map(load::read_again).transpose()
    }

    /// The options for encoding a text with this model.
    ///
    /// Unless `parse_special` says otherwise, text such as `<|endoftext|>` is what the model's own
    /// service or library makes of it: ordinary text for a hosted model, and the token for an open
    /// model.
    #[inline]
    pub fn options(&self, parse_special: Option<bool>, add_special_tokens: bool) -> Options {
        Options { parse_special: parse_special.unwrap_or(!self.info.is_hosted), add_special_tokens }
    }

    /// The model's tokens.
    pub fn vocab(&self) -> Vocab {
        Vocab { engine: self.engine.clone(), special_ids: self.info.special_ids }
    }

    /// The text's ids and its number of characters.
    #[inline]
    pub fn encode(&self, text: Text, options: Options) -> Result<Encoding> {
        let sink = TokenSink::for_ids(text.as_bytes().len());
        let (sink, num_chars) = self.add_text(text, options, sink)?;
        Ok(Encoding { tokens: sink.into_ids(), num_chars })
    }

    /// Adds a text's tokens to `sink`, and also returns its number of characters.
    #[inline]
    fn add_text(
        &self,
        text: Text,
        options: Options,
        sink: TokenSink,
    ) -> Result<(TokenSink, usize)> {
        match text.as_str() {
            Some(text) => Ok((self.run(text, options, sink)?, text.chars().count())),
            None => self.run_repairing(text, options, sink),
        }
    }

    /// The text's number of tokens. The memory needed follows its longest piece, not its length.
    #[inline]
    pub fn count(&self, text: Text, options: Options) -> Result<usize> {
        let sink = match text.as_str() {
            Some(text) => self.run(text, options, TokenSink::Count(0))?,
            None => self.run_repairing(text, options, TokenSink::Count(0))?.0,
        };
        Ok(sink.count())
    }

    /// Starts counting a text that will arrive in parts.
    pub fn counter(&self, options: Options) -> Stream {
        Stream::new(self.clone(), options, TokenSink::Count(self.framing(options).0.len()))
    }

    /// [`encode`](Self::encode) for each text, on all cores. `deliver` gets the results in order,
    /// some at a time, and stops the work by returning an error.
    pub fn encode_batch<E>(
        &self,
        texts: &[Text],
        options: Options,
        deliver: impl FnMut(Vec<Result<Encodings>>) -> Result<(), E>,
    ) -> Result<(), E> {
        let byte_count = |index: usize| texts[index].as_bytes().len();
        let encode = |share: Range<usize>| {
            let mut sink = TokenSink::for_ids(share.clone().map(byte_count).sum());
            let mut found = Vec::with_capacity(share.len());
            for &text in &texts[share] {
                let start = sink.count();
                let (filled, num_chars) = self.add_text(text, options, sink)?;
                sink = filled;
                found.push((start..sink.count(), num_chars));
            }
            Ok(Encodings { ids: sink.into_ids(), texts: found })
        };
        parallel::for_each_share(texts.len(), byte_count, encode, deliver)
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
    /// and BOS and EOS cover nothing.
    pub fn offsets(&self, text: Text, options: Options) -> Result<Vec<Range<usize>>> {
        let (text, (before, after)) = (text.repaired(), self.framing(options));
        let mut offsets = self.part_offsets(&text, false, options.parse_special)?;
        let char_count = text.chars().count();
        offsets.splice(..0, before.iter().map(|_| 0..0));
        offsets.extend(after.iter().map(|_| char_count..char_count));
        Ok(offsets)
    }

    /// The bytes that the ids spell, which need not end on a whole character.
    pub fn decode_bytes(&self, ids: &[u32], skip_special_tokens: bool) -> Result<Vec<u8>> {
        // A sample tells how long the text will be. Growing it and copying it take twice as much.
        let sample =
            ids.iter().skip(1000).step_by(1009).filter_map(|&id| self.engine.token_bytes(id));
        memory::ensure(
            3 * 1009 * sample.map(|token| token.len() + 2).sum::<usize>(),
            "the decoded text",
        )?;
        self.engine.decode(ids, skip_special_tokens)?.map_err(|id| self.unknown_id(id))
    }

    /// The text that the ids spell, with U+FFFD for each broken character.
    pub fn decode(&self, ids: &[u32], skip_special_tokens: bool) -> Result<String> {
        let bytes = self.decode_bytes(ids, skip_special_tokens)?;
        Ok(Text::Bytes(&bytes).repaired().into_owned())
    }

    /// The error for an id that is not in the vocabulary, or is not even a `u32`.
    pub fn unknown_id(&self, id: impl ToString) -> Error {
        Error::UnknownId { id: id.to_string(), model: self.info.name.clone() }
    }

    /// Whether the two sides of `at` encode apart to the same ids as together. It looks only at
    /// the character on each side, and says no unless both are whole and valid.
    pub(crate) fn can_cut(&self, bytes: &[u8], at: usize) -> bool {
        around(bytes, at).is_some_and(|(before, after)| self.engine.can_cut(before, after))
    }

    /// Returns the byte offset of the last safe cut that is at `start` or later.
    pub(crate) fn last_cut_from(&self, bytes: &[u8], start: usize) -> Option<usize> {
        // A long run with no cut, such as one of digits, repeats a few pairs of ASCII characters.
        // Trying each pair only once makes the search several times as fast.
        let mut tried_pairs = [0_u128; 128];
        let mut is_worth_trying = |before: u8, after: u8| {
            if !before.is_ascii() || !after.is_ascii() {
                let is_inside_char = after & 0xC0 == 0x80;
                return !is_inside_char;
            }
            let (tried, bit) = (&mut tried_pairs[usize::from(before)], 1 << after);
            let is_new = *tried & bit == 0;
            *tried |= bit;
            is_new
        };
        (start.max(1)..bytes.len())
            .rfind(|&at| is_worth_trying(bytes[at - 1], bytes[at]) && self.can_cut(bytes, at))
    }

    /// Whether the vocabulary proves a cut at `at` safe. This is slower than
    /// [`can_cut`](Self::can_cut), so use it only for text in which that method finds no cut.
    pub(crate) fn vocabulary_allows_cut(&self, bytes: &[u8], at: usize) -> bool {
        around(bytes, at)
            .is_some_and(|(before, after)| self.engine.vocabulary_allows_cut(before, after))
    }

    pub(crate) fn digit_run(&self) -> Option<DigitRun> {
        self.engine.digit_run()
    }

    /// False if [`can_cut`](Self::can_cut) never says yes, so that no search is worth starting.
    pub(crate) fn has_safe_cuts(&self) -> bool {
        self.engine.has_safe_cuts()
    }

    /// Adds to `sink` the tokens of a part of a text, which lies between safe cuts. A part is
    /// `continued` unless it starts the text. BOS and EOS are not added.
    pub(crate) fn run_part(
        &self,
        part: &str,
        continued: bool,
        parse_special: bool,
        sink: &mut TokenSink,
    ) -> Result<()> {
        let part = Part { text: part, continued, parse_special };
        if part.text.len() <= WINDOW_BYTES || !self.engine.copies_text() {
            return self.engine.run(part, sink);
        }
        self.windows(part, WINDOW_BYTES).try_for_each(|window| {
            memory::ensure(window.text.len() * self.engine.memory_per_byte(), UNCUT)?;
            self.engine.run(window, sink)?;
            interrupt::check()
        })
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
            memory::ensure(window.text.len() * (self.engine.memory_per_byte() + 16), UNCUT)?;
            let found = self.engine.offsets(window)?;
            interrupt::check()?;
            if offsets.is_empty() && shift == 0 {
                (offsets, shift) = (found, window.text.chars().count());
                continue;
            }
            memory::reserve(&mut offsets, found.len() + 8, "the text's offsets")?;
            offsets.extend(found.into_iter().map(|chars| chars.start + shift..chars.end + shift));
            shift += window.text.chars().count();
        }
        Ok(offsets)
    }

    /// The ids that these options put before a text, and after it.
    pub(crate) fn framing(&self, options: Options) -> (&[u32], &[u32]) {
        let Framing { before, after } = &self.info.framing;
        if options.add_special_tokens { (before, after) } else { (&[], &[]) }
    }

    /// Cuts `part` at a safe place soon after each `byte_count` bytes, where there is one.
    fn windows<'a>(&self, part: Part<'a>, byte_count: usize) -> impl Iterator<Item = Part<'a>> {
        let mut rest = Some(part);
        std::iter::from_fn(move || {
            let part = rest.take()?;
            let bytes = part.text.as_bytes();
            let end = if self.has_safe_cuts() { bytes.len() } else { 0 };
            // Looking at every byte of a text with no cuts would take longer than encoding it.
            let near = |start: usize| start..end.min(start + byte_count.min(SEARCHED_BYTES));
            let cut = (byte_count..end)
                .step_by(byte_count)
                .flat_map(near)
                .find(|&at| self.can_cut(bytes, at));
            rest = cut.map(|cut| Part { text: &part.text[cut..], continued: true, ..part });
            Some(Part { text: &part.text[..cut.unwrap_or(bytes.len())], ..part })
        })
    }

    /// [`run_part`](Self::run_part), on all cores if the part is long.
    pub(crate) fn run_shared(&self, part: Part, sink: &mut TokenSink) -> Result<()> {
        let run = |part: Part, sink: &mut TokenSink| {
            self.run_part(part.text, part.continued, part.parse_special, sink)
        };
        if part.text.len() < 2 * SHARE_BYTES
            || !self.has_safe_cuts()
            || parallel::thread_count() < 2
        {
            return run(part, sink);
        }
        let shares: Vec<Part> = self.windows(part, SHARE_BYTES).collect();
        let empty = sink.another();
        let run_share = |&share: &Part| {
            let mut found = empty.another();
            run(share, &mut found).map(|()| found)
        };
        parallel::for_each(
            &shares,
            |share| share.text.len(),
            run_share,
            |results| results.into_iter().try_for_each(|found| sink.append(found?)),
        )
    }

    #[inline]
    fn run(&self, text: &str, options: Options, mut sink: TokenSink) -> Result<TokenSink> {
        let part = Part { text, continued: false, parse_special: options.parse_special };
        if text.len() <= WINDOW_BYTES && !options.add_special_tokens {
            return self.engine.run(part, &mut sink).map(|()| sink);
        }
        let (before, after) = self.framing(options);
        sink.extend(before)?;
        self.run_shared(part, &mut sink)?;
        sink.extend(after)?;
        Ok(sink)
    }

    /// Invalid text is repaired a window at a time, not copied whole.
    fn run_repairing(
        &self,
        text: Text,
        options: Options,
        mut sink: TokenSink,
    ) -> Result<(TokenSink, usize)> {
        sink.extend(self.framing(options).0)?;
        let mut stream = Stream::new(self.clone(), options, sink);
        stream.push(text.as_bytes())?;
        stream.into_sink()
    }
}

/// The characters before a byte offset and after it, if both are whole and valid.
#[inline]
fn around(bytes: &[u8], at: usize) -> Option<(char, char)> {
    bstr::decode_last_utf8(&bytes[..at]).0.zip(bstr::decode_utf8(&bytes[at..]).0)
}
