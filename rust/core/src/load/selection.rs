//! Chooses which of a model's files are its tokenizer, and reads them.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use omnitok_catalog::CATALOG;
use omnitok_fetch::Files;

use super::naming;
use crate::error::{Error, Result};
use crate::formats::{
    Companions, Contents, DEEPSEEK_SCRIPT, Format, GGUF_MAGIC, MAX_FILE_BYTES, Scope,
    TEMPLATE_FOLDER, as_utf8, check_file_size, read_gguf_head, unreadable,
};

const MODES: [&str; 5] = ["auto", "hf", "mistral", "grok2", "deepseek_v32"];

pub struct Selection {
    /// The mode that was asked for, or that the file names imply. With `auto`, the content decides.
    pub mode: &'static str,
    pub scope: Scope,
    pub file: String,
    pub path: PathBuf,
    /// The companion files, by name.
    companions: Vec<(String, PathBuf)>,
}

impl Selection {
    pub fn new(name: &str, files: &dyn Files, mode: Option<&str>) -> Result<Self> {
        let asked = mode.unwrap_or("auto");
        let mut mode = MODES.into_iter().find(|&mode| mode == asked).ok_or_else(|| {
            Error::Argument(format!("there is no mode {asked:?}; use one of {}", MODES.join(", ")))
        })?;
        let file = match files.single() {
            Some(file) => file.to_owned(),
            None => choose(name, files.list()?, mode)?,
        };
        if mode == "auto" && is_mistral_model(&file) {
            mode = "mistral";
        }
        let (path, is_gguf) =
            fetch(files, &file).map_err(|error| naming(name, &file, error))?.ok_or_else(|| {
                Error::ModelNotFound(format!("{name:?} has no file {file:?} to read"))
            })?;

        let mut companions = Vec::new();
        if !is_gguf {
            let names = CATALOG.files.companions.iter().map(String::as_str);
            let names = names.filter(|&name| name != "merges.txt" || file != "tokenizer.json");
            let names = names.chain((file == "encoder.json").then_some("vocab.bpe"));
            for name in names.chain((mode == "deepseek_v32").then_some(DEEPSEEK_SCRIPT)) {
                companions.extend(files.fetch(name)?.map(|path| (name.to_owned(), path)));
            }
            files.fetch_folder(TEMPLATE_FOLDER, ".jinja")?;
            companions.extend(named_templates(&path));
        }
        let scope = match (mode, files.single()) {
            ("mistral", _) => Scope::Mistral,
            (_, Some(_)) => Scope::File,
            (_, None) => Scope::Folder,
        };
        Ok(Self { mode, scope, file, path, companions })
    }

    /// The other files that decide this vocabulary's ids if they exist. A `tokenizer.json`, a GGUF
    /// and the files of the other modes are complete in themselves.
    pub fn deciding_files(&self) -> &'static [&'static str] {
        const FILES: [&str; 6] = [
            "tokenizer.json",
            "tokenizer_config.json",
            "config.json",
            "special_tokens_map.json",
            "added_tokens.json",
            "merges.txt",
        ];
        match &*self.file {
            "tokenizer.json" | "tekken.json" | "tokenizer.tok.json" => &[],
            file if file.ends_with(".gguf") || self.scope != Scope::Folder => &[],
            "vocab.json" => &FILES,
            _ => &FILES[..5],
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.companions.iter().map(|(_, path)| &**path).chain([&*self.path])
    }

    /// Reads the vocabulary's file: all of it, or the head of a GGUF.
    pub fn contents(&self) -> Result<Contents> {
        let file = File::open(&self.path).map_err(unreadable)?;
        let head = read_gguf_head(&mut BufReader::new(file))?;
        Contents::new(head.map_or_else(|| read_whole(&self.path), Ok)?)
    }

    /// Reads the files beside it.
    pub fn companions(&self) -> Companions {
        let read = |(name, path): &(String, PathBuf)| (name.clone(), read_whole(path));
        Companions(self.companions.iter().map(read).collect())
    }

    /// The mode, now that the format is known.
    pub fn mode_of(&self, format: Format) -> Result<&'static str> {
        let natural = match format {
            Format::Tekken => "mistral",
            Format::Grok => "grok2",
            _ => "hf",
        };
        match (self.mode, format) {
            ("auto", _) => Ok(natural),
            ("mistral", Format::SentencePiece) => Ok("mistral"),
            ("deepseek_v32", _) if natural == "hf" => Ok("deepseek_v32"),
            (mode, _) if mode == natural => Ok(mode),
            (mode, _) => Err(Error::Argument(format!(
                "it is {format}, which mode {mode:?} does not read; use mode {natural:?} or \"auto\""
            ))),
        }
    }
}

/// The tokenizer file of a folder.
fn choose(name: &str, mut listed: Vec<String>, mode: &str) -> Result<String> {
    let reader = if mode == "deepseek_v32" { "hf" } else { mode };
    let candidates =
        CATALOG.files.vocabularies.iter().filter(|(mode, _)| reader == "auto" || reader == mode);
    listed.sort();
    for (_, kind) in candidates.clone() {
        let found: Vec<&str> =
            listed.iter().map(String::as_str).filter(|file| matches(kind, file)).collect();
        match found[..] {
            [] => {}
            [first, second, ..] if kind.starts_with('*') => {
                return Err(Error::Argument(format!(
                    "{name:?} has {} files that could be its tokenizer, such as {first:?} and \
                     {second:?}; name one, or for a repository of GGUFs write owner/repo:QUANT",
                    found.len()
                )));
            }
            [.., newest] => return Ok(newest.to_owned()),
        }
    }
    let kinds: Vec<&str> = candidates.map(|(_, kind)| kind.as_str()).collect();
    Err(Error::ModelNotFound(format!(
        "{name:?} has no tokenizer for mode {mode:?}: there is no {}",
        kinds.join(", ")
    )))
}

/// Whether `file` is of a kind that the catalog names.
fn matches(kind: &str, file: &str) -> bool {
    match kind.strip_prefix('*') {
        // A projector is the part of a model that sees images, and has no vocabulary.
        Some(".gguf") if file.to_ascii_lowercase().contains("mmproj") => false,
        Some(suffix) => file.ends_with(suffix),
        None if kind.ends_with('*') => is_mistral_model(file),
        None => file == kind,
    }
}

/// `tokenizer.model.v3`, or `….model.v7m1`.
fn is_mistral_model(file: &str) -> bool {
    file.rsplit_once(".model.v").is_some_and(|(_, version)| {
        version.starts_with(|c: char| c.is_ascii_digit())
            && version.chars().all(|c| c.is_ascii_digit() || c == 'm')
    })
}

/// Fetches a file, and returns its path and whether it is a GGUF. Only the head of a GGUF is
/// fetched, whatever its name.
fn fetch(files: &dyn Files, file: &str) -> Result<Option<(PathBuf, bool)>> {
    let is_small =
        [".json", ".model", ".tiktoken", ".txt"].iter().any(|suffix| file.ends_with(suffix));
    if !is_small && !is_mistral_model(file) {
        let head = files.fetch_head(file, &|reader| read_gguf_head(reader).map(drop))?;
        if head.as_deref().is_none_or(is_gguf) {
            return Ok(head.map(|path| (path, true)));
        }
    }
    Ok(files.fetch(file)?.map(|path| (path, false)))
}

fn is_gguf(path: &Path) -> bool {
    let mut magic = [0; GGUF_MAGIC.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == GGUF_MAGIC
}

/// The named chat templates beside the vocabulary at `path`, in order.
fn named_templates(path: &Path) -> Vec<(String, PathBuf)> {
    let entries = path.with_file_name(TEMPLATE_FOLDER).read_dir().into_iter().flatten().flatten();
    let mut templates: Vec<_> = entries
        .map(|entry| (format!("{TEMPLATE_FOLDER}/{}", entry.file_name().display()), entry.path()))
        .filter(|(name, path)| name.ends_with(".jinja") && path.is_file())
        .collect();
    templates.sort();
    templates
}

fn read_whole(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(unreadable)?;
    check_file_size(file.metadata().map_err(unreadable)?.len())?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
    as_utf8(bytes)
}

/// Reads a file that was kept open. It does not seek, since threads and forks share the position.
pub fn read_again(file: &File) -> Result<Vec<u8>> {
    let byte_count = file.metadata().map_err(unreadable)?.len();
    check_file_size(byte_count)?;
    let mut bytes = vec![0; byte_count as usize];
    #[cfg(unix)]
    std::os::unix::fs::FileExt::read_exact_at(file, &mut bytes, 0).map_err(unreadable)?;
    #[cfg(windows)]
    std::os::windows::fs::FileExt::seek_read(file, &mut bytes, 0).map_err(unreadable)?;
    as_utf8(bytes)
}
