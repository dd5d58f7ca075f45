//! The name of a repository, and the GGUF file that `owner/repo:QUANT` chooses in it.

use omnitok_error::{Error, Result};

/// `[owner/]repo[:QUANT]`, in characters that are safe in a URL and in a folder's name.
#[derive(Clone, Copy)]
pub struct Repository<'a> {
    pub id: &'a str,
    pub quant: Option<&'a str>,
}

impl<'a> Repository<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let is_word = |word: &str| {
            (1..=96).contains(&word.len())
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
                && word.trim_matches(['.', '-']) == word
                && !word.contains("--")
                && !word.contains("..")
        };
        let (id, quant) = match name.split_once(':') {
            Some((id, quant)) if id.contains('/') => (id, Some(quant)),
            _ => (name, None),
        };
        id.splitn(2, '/').chain(quant).all(is_word).then_some(Self { id, quant })
    }

    /// Its folder in a cache.
    pub fn folder(&self) -> String {
        format!("models--{}", self.id.replace('/', "--"))
    }
}

/// Chooses the file for a quantization: the one with the fewest hyphens, and then the first by
/// name. For a model in several parts, that is the part with the vocabulary.
pub fn choose_gguf<'a>(files: impl Iterator<Item = &'a String>, quant: &str) -> Result<String> {
    let models: Vec<_> = files
        .map(|file| (file, file.rsplit('/').next().unwrap_or(file).to_lowercase()))
        .filter(|(_, name)| name.ends_with(".gguf") && !name.contains("mmproj"))
        .collect();
    let wanted = quant.to_lowercase();
    let spellings = [("-", ".gguf"), ("-", "-"), (".", ".gguf"), (".", "-")]
        .map(|(before, after)| format!("{before}{wanted}{after}"));
    let matching = models.iter().filter(|(_, name)| {
        let name = format!("-{name}");
        spellings.iter().any(|spelling| name.contains(spelling))
    });
    let best =
        matching.map(|(file, _)| *file).min_by_key(|file| (file.matches('-').count(), *file));
    best.cloned().ok_or_else(|| {
        let others: Vec<_> = models.iter().map(|(file, _)| file).take(30).collect();
        Error::ModelNotFound(format!(
            "the repository lists no GGUF file of type {quant}; choose one of {others:?}, \
             or refresh if it is new"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantization_chooses_the_plainest_file_of_exactly_that_type() {
        let files = [
            "mmproj-F16.gguf",
            "m-x-F16.gguf",
            "m-BF16.gguf",
            "m-Q4_K_M-imat.gguf",
            "m-Q4_K_M.gguf",
            "m.q5_k.gguf",
            "Q8_0/m-Q8_0-00002-of-00002.gguf",
            "Q8_0/m-Q8_0-00001-of-00002.gguf",
            "Q2_K.gguf",
        ]
        .map(String::from);
        let choose = |quant| choose_gguf(files.iter(), quant).ok();
        for (quant, index) in [("F16", 1), ("q4_k_m", 4), ("Q5_K", 5), ("Q8_0", 7), ("Q2_K", 8)] {
            assert_eq!(choose(quant).as_ref(), Some(&files[index]));
        }
        assert_eq!(choose("Q4_K"), None);
    }
}
