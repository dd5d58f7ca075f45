//! Turns a model's name, as some service spells it, into its maker's spelling.

use crate::Catalog;

/// Who Bedrock says made a model, as in `us.anthropic.claude-…`.
const MAKERS: [&str; 3] = ["anthropic", "openai", "google"];

/// What the resource names of Google's services start with.
const RESOURCES: [&str; 3] = ["models/", "publishers/", "projects/"];

pub struct Name {
    /// In lower case and with its date, such as `claude-sonnet-4-5-20250929`.
    pub model: String,
    /// Whether the name needed more changes than lowering its case and removing providers and a
    /// fine-tune's wrapping.
    pub is_respelled: bool,
    pub is_fine_tune: bool,
    pub on_vertex: bool,
    /// Whether it asks for Claude's window of a million tokens.
    pub has_long_window: bool,
}

impl Catalog {
    pub(crate) fn parse(&self, name: &str) -> Name {
        let name = name.trim().to_ascii_lowercase();
        // Claude Code writes the first, and GitHub Copilot the second.
        let without_window = ["[1m]", "-1m"].iter().find_map(|suffix| name.strip_suffix(suffix));
        let without_window = without_window.filter(|name| name.contains("claude"));
        let name = without_window.unwrap_or(&name);
        let (mut rest, mut is_hosted) = (name, name.starts_with("arn:aws"));
        while let Some((provider, later)) = rest.split_once(['/', ':'])
            && self.providers.iter().any(|known| known == provider)
        {
            is_hosted |= self.hosts.iter().any(|host| host == provider);
            rest = later;
        }
        let (route, last) = rest.rsplit_once('/').unwrap_or(("", rest));
        is_hosted |= self.hosts.iter().any(|host| rest.split(['/', ':']).next() == Some(host));
        // `models/gpt2` is somebody's folder.
        let is_resource = RESOURCES.iter().any(|start| rest.starts_with(start))
            && route.ends_with("models")
            && (last.starts_with("gemini") || last.starts_with("claude"));
        let on_vertex =
            name[..name.len() - last.len()].contains("vertex") || is_resource && route != "models";

        let plain = fine_tuned_from(rest).replace('@', "-");
        let model = match is_hosted || is_resource {
            true => respell(fine_tuned_from(self.without_host(last))),
            // What still has a slash is a path or a repository, whatever it starts with.
            false if rest.contains(['/', '\\']) => rest.to_owned(),
            false => respell(&plain),
        };
        Name {
            is_respelled: model != plain || without_window.is_some(),
            has_long_window: without_window.is_some(),
            model,
            is_fine_tune: last.starts_with("ft:"),
            on_vertex,
        }
    }

    fn without_host<'a>(&self, name: &'a str) -> &'a str {
        let is_host = |host: &&str| self.hosts.iter().any(|known| known == host);
        name.split_once(':').filter(|(host, _)| is_host(host)).map_or(name, |(_, model)| model)
    }
}

/// The model that `ft:MODEL:owner:suffix:id` was tuned from. Any other name stands for itself.
fn fine_tuned_from(name: &str) -> &str {
    name.strip_prefix("ft:").and_then(|rest| rest.split(':').next()).unwrap_or(name)
}

fn respell(name: &str) -> String {
    // Ollama's tag is a size. Those of Bedrock and OpenRouter say nothing of the model.
    let name = name.replace("gpt-oss:", "gpt-oss-").replace('@', "-");
    let mut name = name.split(':').next().unwrap_or_default();
    let on_bedrock = without_maker(name);
    if let Some(model) = on_bedrock {
        let is_revision = |tag: &str| matches!(tag, "1" | "v1" | "v2");
        name = match model.rsplit_once('-') {
            Some((model, tag)) if is_revision(tag) && model.contains('-') => model,
            _ => model,
        };
    }
    ClaudeName::parse(name).map_or_else(|| name.to_owned(), |claude| claude.spelled())
}

/// The model in `MAKER.MODEL` or `REGION.MAKER.MODEL`.
fn without_maker(name: &str) -> Option<&str> {
    fn after_maker(name: &str) -> Option<&str> {
        name.split_once('.').filter(|(maker, _)| MAKERS.contains(maker)).map(|(_, model)| model)
    }
    after_maker(name).or_else(|| after_maker(name.split_once('.')?.1))
}

/// A parsed name of Claude. The version may come before or after the tier, with a dot or a dash.
pub struct ClaudeName<'a> {
    /// Major and minor.
    pub version: (u32, u32),
    tier: Option<&'a str>,
    tags: Vec<&'a str>,
}

impl<'a> ClaudeName<'a> {
    /// `None` unless the name is Claude's and has a version.
    pub fn parse(name: &'a str) -> Option<Self> {
        let mut words = name.strip_prefix("claude-")?.split(['-', '.']).peekable();
        let is_tier = |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphabetic());
        let tier = words.next_if(is_tier);
        let major = words.next_if(|word| is_version_number(word))?.parse().ok()?;
        let minor = words.next_if(|word| is_version_number(word)).map_or(Ok(0), str::parse).ok()?;
        let tier = tier.or_else(|| words.next_if(is_tier));
        Some(Self { version: (major, minor), tier, tags: words.collect() })
    }

    /// Whether what follows the version may be a garbled part of it, as in `claude-opus-4-8x`. The
    /// version decides the vocabulary, so nothing is guessed then.
    pub fn has_unclear_version(&self) -> bool {
        self.tags.first().is_some_and(|tag| {
            tag.starts_with(|c: char| !c.is_ascii_alphabetic())
                && !tag.bytes().all(|byte| byte.is_ascii_digit())
        })
    }

    /// Spells the name as Anthropic does. Since Claude 4, the version follows the tier.
    fn spelled(&self) -> String {
        let version = match self.version {
            (major, 0) => major.to_string(),
            (major, minor) => format!("{major}-{minor}"),
        };
        let mut words = [Some("claude"), self.tier, Some(&version)];
        if self.version.0 < 4 {
            words.swap(1, 2);
        }
        words.into_iter().flatten().chain(self.tags.iter().copied()).collect::<Vec<_>>().join("-")
    }
}

/// Whether a model refuses a thinking block once anything before that block has changed. Claude
/// does from version 5.1 on. A name with no version is taken for the newest model.
pub fn binds_thinking(model: &str) -> bool {
    let model = model.to_ascii_lowercase();
    let Some(start) = model.find("claude-") else { return false };
    let name = model[start..].split(['[', '@', ':']).next().unwrap_or_default();
    ClaudeName::parse(name).is_none_or(|claude| claude.version >= (5, 1))
}

/// Whether a word is part of a version, unlike a date or a snapshot's number.
pub fn is_version_number(word: &str) -> bool {
    matches!(word.len(), 1 | 2) && word.bytes().all(|byte| byte.is_ascii_digit())
}
