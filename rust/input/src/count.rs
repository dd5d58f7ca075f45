//! Counts many files with several models, reading each file once.

use std::fs;

use omnitok::{Error, Options, Result, Stream, Tokenizer, parallel};

use crate::read::{BLOCK_BYTES, Input, ReadOptions, Reader};

/// The most text that is held for a model that cannot count it in parts.
const MAX_HELD_BYTES: usize = 256 << 20;

type CountText<'a> = Box<dyn Fn(&str) -> Result<usize> + Sync + 'a>;

/// What counts a text.
pub enum Model<'a> {
    /// A tokenizer of the core, which counts a long text in parts.
    Native(&'a Tokenizer, Options),
    /// Another backend or a server. It gets each text whole, on the calling thread.
    Other(CountText<'a>),
}

impl Model<'_> {
    pub(crate) fn count(&self, text: &str) -> Result<usize> {
        match self {
            Self::Native(tokenizer, options) => tokenizer.count(text.into(), *options),
            Self::Other(count) => count(text),
        }
    }

    fn stream(&self) -> Option<Stream> {
        match self {
            Self::Native(tokenizer, options) => Some(tokenizer.counter(*options)),
            Self::Other(_) => None,
        }
    }
}

/// How [`count_files`] works.
pub struct CountOptions<'a> {
    /// How each file is read.
    pub reading: &'a ReadOptions,
    /// Whether several files may be counted at once. An editor keeps the other cores for itself.
    pub uses_all_cores: bool,
}

/// The count of one file.
pub struct FileCount {
    /// Its number of tokens for each model.
    pub num_tokens: Vec<usize>,
    /// Its number of characters.
    pub num_chars: usize,
    /// See [`Reader::is_guessed`].
    pub is_guessed: bool,
    /// See [`Reader::warning`].
    pub warning: Option<String>,
}

/// Returns each input's count, or `None` for a binary file that was skipped, or why it failed.
///
/// `progress` is told how many bytes have been read, and ends the work by returning an error.
pub fn count_files(
    inputs: &[Input],
    models: &[Model],
    options: &CountOptions,
    mut progress: impl FnMut(u64) -> Result<()>,
) -> Result<Vec<Result<Option<FileCount>>>> {
    let can_share =
        options.uses_all_cores && models.iter().all(|model| matches!(model, Model::Native(..)));
    // Short files are shared between the cores. A long one gets all the cores to itself.
    let sized: Vec<_> = inputs.iter().map(|input| (input, short_size(input))).collect();
    let (mut counts, mut done_bytes) = (Vec::with_capacity(inputs.len()), 0);
    for run in sized.chunk_by(|a, b| can_share && a.1.is_some() && b.1.is_some()) {
        if let [(input, _)] = run {
            let report = |byte_count| {
                done_bytes += byte_count;
                progress(done_bytes)
            };
            match count_file(input, models, options.reading, report) {
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                count => counts.push(count),
            }
            continue;
        }
        let work = |&(input, size): &(&Input, Option<usize>)| {
            (size.unwrap_or(0), count_file(input, models, options.reading, |_| Ok(())))
        };
        parallel::for_each(
            run,
            |(_, size)| size.unwrap_or(0),
            work,
            |results| {
                for (byte_count, count) in results {
                    done_bytes += byte_count as u64;
                    counts.push(count);
                }
                progress(done_bytes)
            },
        )?;
    }
    Ok(counts)
}

/// The size of a regular file that is read in one block.
fn short_size(input: &Input) -> Option<usize> {
    let metadata = fs::metadata(&input.path).ok().filter(|_| !input.is_standard_input())?;
    (metadata.is_file() && metadata.len() < BLOCK_BYTES as u64).then_some(metadata.len() as usize)
}

/// Counts one file, and tells `report` how many more bytes have been read as it goes.
fn count_file(
    input: &Input,
    models: &[Model],
    reading: &ReadOptions,
    mut report: impl FnMut(u64) -> Result<()>,
) -> Result<Option<FileCount>> {
    let Some(mut reader) = Reader::open(input, reading)? else { return Ok(None) };
    let stream = |model: &Model| if reader.is_at_end() { None } else { model.stream() };
    let mut streams: Vec<_> = models.iter().map(stream).collect();
    let (mut whole, mut num_chars, mut reported_bytes) = (String::new(), 0, 0);
    while let Some(part) = reader.next_part()? {
        num_chars += part.chars().count();
        streams.iter_mut().flatten().try_for_each(|stream| stream.push(part.as_bytes()))?;
        if streams.iter().any(Option::is_none) {
            hold(&mut whole, part)?;
        }
        report(reader.byte_count() - reported_bytes)?;
        reported_bytes = reader.byte_count();
    }
    let finish = |(model, stream): (&Model, Option<Stream>)| match stream {
        Some(stream) => Ok(stream.finish()?.0),
        None => model.count(&whole),
    };
    let num_tokens = models.iter().zip(streams).map(finish).collect::<Result<_>>()?;
    let (is_guessed, warning) = (reader.is_guessed(), reader.warning());
    Ok(Some(FileCount { num_tokens, num_chars, is_guessed, warning }))
}

fn hold(whole: &mut String, part: String) -> Result<()> {
    if whole.is_empty() {
        *whole = part;
    } else if whole.len() + part.len() > MAX_HELD_BYTES {
        let mib = MAX_HELD_BYTES >> 20;
        let cause = format!("it has more than {mib} MiB, which only the native backend counts");
        return Err(Error::Limit(format!("{cause}; split it")));
    } else {
        whole.try_reserve(part.len()).map_err(|_| Error::Memory("a file's text"))?;
        *whole += &part;
    }
    Ok(())
}
