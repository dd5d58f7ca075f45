//! The models that Ollama has pulled to this machine. Ollama itself need not be running.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use omnitok_error::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::environment;
use super::local::{Local, file_names, unreadable};
use super::remote::hash::{SHA256_DIGITS, is_hex};

/// Each folder of manifests, and its name for Ollama's own registry. The newer comes first.
const LAYOUTS: [(&str, &str); 2] =
    [("manifests-v2", "ollama.com"), ("manifests", "registry.ollama.ai")];

/// What an Ollama model has besides its GGUF file.
#[derive(Default)]
pub struct Modelfile {
    /// The system prompt for a chat that does not start with one.
    pub system: Option<String>,
    /// The role and content of each message that comes before every chat.
    pub messages: Vec<(String, String)>,
    /// The parameter `num_ctx`.
    pub context_window: Option<u64>,
    /// Whether Ollama writes chats with a template or renderer of its own, and not the GGUF's.
    pub has_own_template: bool,
}

/// A model's layers, or else a list with a manifest for each runner.
#[derive(Deserialize)]
struct Manifest {
    config: Option<Config>,
    layers: Option<Vec<Layer>>,
    manifests: Option<Vec<Manifest>>,
    /// In a list, the blob that has this manifest, unless its layers are written out.
    digest: Option<String>,
}

#[derive(Deserialize)]
struct Config {
    digest: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: String,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    content: String,
}

/// Finds the GGUF file and the other layers of `[[host/]namespace/]model[:tag]`.
pub fn open(name: &str) -> Result<(Local, Modelfile)> {
    let roots = match environment::path("OLLAMA_MODELS") {
        Some(root) => vec![root],
        None => ["~/.ollama/models", "/usr/share/ollama/.ollama/models"]
            .map(environment::expand_home)
            .into(),
    };
    for root in &roots {
        for (folder, registry) in LAYOUTS {
            if let Some(manifest) = find_manifest(root.join(folder), registry, name)? {
                return Pulled { root, manifest: &manifest, name }.open();
            }
        }
    }
    Err(Error::ModelNotFound(format!(
        "Ollama has no model {name:?} in {:?}; get it with `ollama pull`, \
         or set OLLAMA_MODELS to the store that has it",
        roots[0]
    )))
}

/// Finds a manifest, ignoring case as Ollama does. It follows only names that a folder lists, so it
/// never leaves the store.
fn find_manifest(mut path: PathBuf, registry: &str, name: &str) -> Result<Option<PathBuf>> {
    let (model, tag) =
        name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, "latest"));
    let parts = match *model.split('/').collect::<Vec<_>>() {
        [model] => [registry, "library", model, tag],
        [namespace, model] => [registry, namespace, model, tag],
        [host, namespace, model] => {
            let is_own = LAYOUTS.iter().any(|(_, own)| own.eq_ignore_ascii_case(host));
            [if is_own { registry } else { host }, namespace, model, tag]
        }
        _ => return Ok(None),
    };
    for part in parts {
        let names = match file_names(&path) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Err(unreadable(&path, &error));
            }
            names => names.unwrap_or_default(),
        };
        let alike = names.iter().filter(|name| name.eq_ignore_ascii_case(part));
        let Some(found) = alike.max_by_key(|name| *name == part) else { return Ok(None) };
        path.push(found);
    }
    Ok(path.is_file().then_some(path))
}

/// One model in a store.
struct Pulled<'a> {
    root: &'a Path,
    manifest: &'a Path,
    name: &'a str,
}

impl Pulled<'_> {
    fn open(&self) -> Result<(Local, Modelfile)> {
        let manifest = self.manifest_with_gguf()?;
        let blob = |kind| manifest.layer(kind).map(|digest| self.blob(digest)).transpose();
        let json = |path: Option<PathBuf>| -> Result<Value> {
            path.map_or(Ok(Value::Null), |path| self.json(&path))
        };
        let gguf = blob("model")?.expect("the manifest was chosen for this layer");
        let system = blob("system")?.map(|path| read(&path)).transpose()?;
        let messages = blob("messages")?.map(|path| self.json::<Vec<Message>>(&path));
        let messages = messages.transpose()?.into_iter().flatten();
        // Stores that other programs lay out often lack the configuration's blob.
        let config = manifest.config.as_ref().and_then(|config| config.digest.as_deref());
        let config = json(config.and_then(|digest| self.blob(digest).ok()))?;
        let modelfile = Modelfile {
            system: (system.filter(|text| !text.is_empty()))
                .map(|text| String::from_utf8_lossy(&text).into_owned()),
            messages: messages.map(|Message { role, content }| (role, content)).collect(),
            context_window: json(blob("params")?)?["num_ctx"].as_u64().filter(|&size| size > 0),
            has_own_template: manifest.layer("template").or(manifest.layer("prompt")).is_some()
                || config["renderer"].as_str().is_some_and(|renderer| !renderer.is_empty()),
        };
        Ok((Local::open(&gguf)?, modelfile))
    }

    /// The model's manifest, or the first in its list that has a GGUF file.
    fn manifest_with_gguf(&self) -> Result<Manifest> {
        let mut manifest: Manifest = self.json(self.manifest)?;
        let listed = manifest.manifests.take().unwrap_or_default();
        let mut candidates = vec![manifest];
        // Only the manifests for this machine's runners have been pulled.
        for listed in listed {
            let path = listed.digest.as_deref().map(|digest| self.path_of(digest)).transpose()?;
            let pulled = path.filter(|path| path.is_file()).map(|path| self.json(&path));
            candidates.push(pulled.transpose()?.unwrap_or(listed));
        }
        candidates.into_iter().find(|manifest| manifest.layer("model").is_some()).ok_or_else(|| {
            Error::Unsupported(format!(
                "Ollama keeps no GGUF file for {:?}, which runs in the cloud or is stored as \
                 tensors; load the model's Hub repository instead",
                self.name
            ))
        })
    }

    /// The path of a blob that the model cannot do without.
    fn blob(&self, digest: &str) -> Result<PathBuf> {
        let path = self.path_of(digest)?;
        match path.try_exists() {
            Ok(false) => Err(self.damaged("names a file that is missing")),
            _ => Ok(path),
        }
    }

    fn path_of(&self, digest: &str) -> Result<PathBuf> {
        let hash = digest.strip_prefix("sha256:").filter(|hash| is_hex(hash, SHA256_DIGITS));
        let hash = hash.ok_or_else(|| self.damaged("has a digest that is not a SHA-256"))?;
        Ok(self.root.join(format!("blobs/sha256-{hash}")))
    }

    fn json<T: DeserializeOwned>(&self, path: &Path) -> Result<T> {
        serde_json::from_slice(&read(path)?)
            .map_err(|_| self.damaged("is damaged, or names a file that is"))
    }

    fn damaged(&self, fault: &str) -> Error {
        let Self { manifest, name, .. } = self;
        Error::Format(format!("Ollama's manifest {manifest:?} {fault}; pull {name:?} again"))
    }
}

impl Manifest {
    /// The digest of the first layer of a kind, such as `model` or `system`.
    fn layer(&self, kind: &str) -> Option<&str> {
        let is_wanted = |layer: &&Layer| {
            layer.media_type.strip_prefix("application/vnd.ollama.image.") == Some(kind)
        };
        self.layers.iter().flatten().find(is_wanted).map(|layer| &*layer.digest)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| unreadable(path, &error))
}
