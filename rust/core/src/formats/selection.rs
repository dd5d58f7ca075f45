//! Which of a model's files are its tokenizer, and which mode they make it.

use std::path::{Path, PathBuf};

use super::contents::{self, Format};
use super::{config, gguf, invalid, naming};
use crate::error::{Error, Result};
use crate::source::Files;

const MODES: [&str; 5] = ["auto", "hf", "mistral", "grok2", "deepseek_v32"];

pub struct Selection {
    /// As asked for, or as the names of the files show. `auto` leaves it to the content.
    pub mode: &'static str,
    pub file: String,
    pub path: PathBuf,
    /// The files that add to it, by name.
    companions: Vec<(&'static str, PathBuf)>,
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
            let merges = (file != "tokenizer.json").then_some("merges.txt");
            for name in config::FILES.into_iter().chain(merges) {
                companions.extend(files.fetch(name)?.map(|path| (name, path)));
            }
            if mode == "deepseek_v32" {
                // Chats take their fixed wording from this file, as text.
                files.fetch("encoding/encoding_dsv32.py")?;
            }
        }
        Ok(Self { mode, file, path, companions })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.companions.iter().map(|(_, path)| &**path).chain([&*self.path])
    }

    /// The text of a companion, if there is one of that name.
    pub fn text(&self, name: &str) -> Result<Option<String>> {
        let found = self.companions.iter().find(|(companion, _)| *companion == name);
        let text = found.map(|(_, path)| contents::read_text(path)).transpose();
        text.map_err(|error| invalid(format!("the {name} beside it is unusable: {error}")))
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
    type Test = fn(&str) -> bool;
    /// In order of preference: the mode that reads a file, how to name it, and how to know it.
    const CANDIDATES: [(&str, &str, Test); 10] = [
        ("mistral", "tekken.json", |file| file == "tekken.json"),
        ("mistral", "tokenizer.model.v*", is_mistral_model),
        ("grok2", "tokenizer.tok.json", |file| file == "tokenizer.tok.json"),
        ("hf", "tokenizer.json", |file| file == "tokenizer.json"),
        ("hf", "tokenizer.model", |file| file == "tokenizer.model"),
        ("hf", "spiece.model", |file| file == "spiece.model"),
        ("hf", "vocab.json", |file| file == "vocab.json"),
        ("hf", "*.tiktoken", |file| file.ends_with(".tiktoken")),
        ("hf", "*.model", |file| file.ends_with(".model")),
        ("hf", "*.gguf", |file| file.ends_with(".gguf") && !file.contains("mmproj")),
    ];
    let reader = if mode == "deepseek_v32" { "hf" } else { mode };
    let candidates = CANDIDATES.iter().filter(|(mode, ..)| reader == "auto" || reader == *mode);
    listed.sort();
    for (_, kind, is_one) in candidates.clone() {
        let found: Vec<&str> =
            listed.iter().map(String::as_str).filter(|file| is_one(file)).collect();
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
    let kinds: Vec<&str> = candidates.map(|&(_, kind, _)| kind).collect();
    Err(Error::ModelNotFound(format!(
        "{name:?} has no tokenizer for mode {mode:?}: there is no {}",
        kinds.join(", ")
    )))
}

/// `tokenizer.model.v3`, or `….model.v7m1`.
fn is_mistral_model(file: &str) -> bool {
    file.rsplit_once(".model.v").is_some_and(|(_, version)| {
        version.starts_with(|c: char| c.is_ascii_digit())
            && version.chars().all(|c| c.is_ascii_digit() || c == 'm')
    })
}

/// A local copy, and whether it is a GGUF. Only the head of one is fetched, whatever its name.
fn fetch(files: &dyn Files, file: &str) -> Result<Option<(PathBuf, bool)>> {
    let is_small = [".json", ".model", ".tiktoken"].iter().any(|suffix| file.ends_with(suffix));
    if !is_small && !is_mistral_model(file) {
        let head = files.fetch_head(file, &|reader| gguf::read_head(reader).map(drop))?;
        if head.as_deref().is_none_or(gguf::is_gguf) {
            return Ok(head.map(|path| (path, true)));
        }
    }
    Ok(files.fetch(file)?.map(|path| (path, false)))
}
