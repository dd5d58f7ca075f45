//! DeepSeek V3.2's chat format, which its publisher defines in code and not in a template.

use once_cell::race::OnceBox;

use super::conversation::{Chat, calls, function, is_truthy, items_mut, reasoning, role, said};
use super::format::template_source;
use super::model::ChatModel;
use super::python_strings;
use super::template::Template;
use crate::error::{Error, Result};
use crate::request::{Json, Style};

pub const OPTIONS: [&str; 2] = ["thinking", "enable_thinking"];
/// What a system or a developer message may carry besides its content.
pub const MESSAGE_KEYS: [&str; 2] = ["tools", "response_format"];

const BOS: &str = "<｜begin▁of▁sentence｜>";
const EOS: &str = "<｜end▁of▁sentence｜>";
const USER: &str = "<｜User｜>";
const ASSISTANT: &str = "<｜Assistant｜>";
const DSML: &str = "｜DSML｜";
const THINK: &str = "<think>";
const END_THINK: &str = "</think>";

const SCRIPT: &str = "encoding/encoding_dsv32.py";
const MAX_SCRIPT_BYTES: usize = 4 << 20;

/// Makes each content one text, and each call its name and an object of arguments.
pub fn convert(chat: &mut Chat) -> Result<()> {
    if chat.is_on("continue_final_message") {
        let message = "DeepSeek V3.2's chat format cannot continue the final message";
        return Err(Error::Unsupported(message.into()));
    }
    chat.join_parts()?;
    for call in chat.messages.iter_mut().flat_map(|message| items_mut(message, "tool_calls")) {
        let (function, name) = function(call)?;
        let arguments = match function.get("arguments").filter(|it| is_truthy(it)) {
            Some(Json::String(text)) => Json::parse(text.as_bytes()),
            given => Ok(given.cloned().unwrap_or(Json::object([]))),
        };
        *call = match arguments {
            Ok(object @ Json::Object(_)) => {
                Json::object([("name", name.into()), ("arguments", object)])
            }
            Ok(_) | Err(Error::Argument(_)) => {
                let message = format!("the arguments of a call to {name:?} must be a JSON object");
                return Err(Error::Argument(message));
            }
            Err(error) => return Err(error),
        };
    }
    Ok(())
}

pub fn render(model: &ChatModel, wording: &Wording, chat: &Chat) -> Result<String> {
    let is_thinking = OPTIONS.iter().any(|name| chat.is_on(name));
    let is_question = |message: &Json| matches!(role(message), "user" | "developer");
    let last_question = chat.messages.iter().rposition(is_question).unwrap_or(0);
    let blocks = |message: &Json| wording.blocks(model, message);
    let mut prompt =
        [BOS, &blocks(&Json::object([("tools", chat.tools.clone().into())]))?].concat();
    let (mut call_count, mut result_count) = (0, 0);
    for (index, message) in chat.messages.iter().enumerate() {
        let fault =
            |fault: &str| Err(Error::Argument(format!("{} {fault}", chat.path(index, None))));
        let content = message.text("content").unwrap_or_default();
        // Reasoning is kept, and invited, only from the last question on.
        let thinks = is_thinking && index >= last_question;
        let reply_start = if thinks { THINK } else { END_THINK };
        if role(message) != "tool" {
            (call_count, result_count) = (calls(message).len(), 0);
        }
        match role(message) {
            "tool" if result_count == call_count => {
                return fault("is the result of no tool call before it");
            }
            "tool" => {
                result_count += 1;
                if result_count == 1 {
                    prompt += "\n\n<function_results>";
                }
                prompt.extend(["\n<result>", content, "</result>"]);
                if result_count == call_count {
                    prompt.extend(["\n</function_results>\n\n", reply_start]);
                }
            }
            "system" => prompt.extend([content, &blocks(message)?]),
            "user" => prompt.extend([USER, content, ASSISTANT, reply_start]),
            "developer" if content.is_empty() => {
                return fault("is a developer's, and needs content");
            }
            "developer" => {
                prompt.extend([USER, &blocks(message)?, "\n\n# The user's message is: "]);
                prompt.extend([content, ASSISTANT, reply_start]);
            }
            "assistant" => {
                let thought = reasoning(message).map(|it| it.to_text(Style::Spaced));
                let thought = thought.unwrap_or_default();
                if thinks && thought.is_empty() && call_count == 0 {
                    return fault("needs reasoning_content or tool_calls in thinking mode");
                }
                if thinks {
                    prompt.extend([&thought, END_THINK]);
                }
                prompt.extend([content, &invocations(calls(message)), EOS]);
            }
            other => {
                return Err(Error::Argument(format!(
                    "DeepSeek V3.2 has no role {other:?}; use system, developer, user, assistant \
                     or tool"
                )));
            }
        }
    }
    Ok(prompt)
}

fn invocations(calls: &[Json]) -> String {
    let parameter = |(name, value): &(String, Json)| {
        let (is_string, text) = (value.as_str().is_some(), value.to_text(Style::Spaced));
        format!("<{DSML}parameter name=\"{name}\" string=\"{is_string}\">{text}</{DSML}parameter>")
    };
    let invocation = |call: &Json| {
        let arguments = call.get("arguments").map_or(&[][..], Json::fields);
        let parameters = Vec::from_iter(arguments.iter().map(parameter)).join("\n");
        let name = call.text("name").unwrap_or_default();
        format!("<{DSML}invoke name=\"{name}\">\n{parameters}\n</{DSML}invoke>\n")
    };
    match String::from_iter(calls.iter().map(invocation)) {
        none if none.is_empty() => none,
        all => format!("\n\n<{DSML}function_calls>\n{all}</{DSML}function_calls>"),
    }
}

/// The text on either side of a paragraph's one variable.
type Paragraph = (String, String);

/// The prompt's fixed paragraphs. They are the model's data, and are read from its files on demand.
#[derive(Default)]
pub struct Wording {
    tools: OnceBox<Paragraph>,
    response_format: OnceBox<Paragraph>,
}

impl Wording {
    /// The paragraphs for the tools and the response format that a message carries.
    fn blocks(&self, model: &ChatModel, message: &Json) -> Result<String> {
        let missing = |what: &str| {
            Error::Unsupported(format!(
                "the files of '{}' lack DeepSeek V3.2's wording for {what}; put its repository's \
                 {SCRIPT} in the tokenizer's folder",
                model.name
            ))
        };
        let mut text = String::new();
        if let Some(tools) = message.get("tools").filter(|it| is_truthy(it)) {
            let Json::Array(tools) = tools else {
                return Err(Error::Type("the tools of a message must be a list".into()));
            };
            let schemas = tools.iter().map(|tool| Ok(function(tool)?.0.write(Style::Spaced)));
            let schemas = schemas.collect::<Result<Vec<_>>>()?.join("\n");
            let (before, after) = self.tools.get_or_try_init(|| {
                let found = match from_script(model, "TOOLS_SYSTEM_TEMPLATE", "{tool_schemas}")? {
                    None => tools_from_template(model)?,
                    found => found,
                };
                found.map(Box::new).ok_or_else(|| missing("tools"))
            })?;
            text.extend(["\n\n", before, &schemas, after]);
        }
        if let Some(schema) = message.get("response_format").filter(|it| is_truthy(it)) {
            let (before, after) = self.response_format.get_or_try_init(|| {
                let found = from_script(model, "response_format_template", "{schema}")?;
                found.map(Box::new).ok_or_else(|| missing("a response format"))
            })?;
            text.extend(["\n\n", before, &schema.write(Style::Spaced), after]);
        }
        Ok(text)
    }
}

fn from_script(model: &ChatModel, name: &str, variable: &str) -> Result<Option<Paragraph>> {
    let script = model.info.deepseek_script.as_deref().unwrap_or_default();
    if script.len() > MAX_SCRIPT_BYTES {
        return Err(Error::Limit(format!(
            "{SCRIPT} of '{}' is larger than such a file may be, which is {} MiB",
            model.name,
            MAX_SCRIPT_BYTES >> 20
        )));
    }
    Ok(python_strings::assigned(script, name).and_then(|text| {
        let text = text.replace("{dsml_token}", DSML).replace("{thinking_start_token}", THINK);
        let text = text.replace("{thinking_end_token}", END_THINK);
        text.split_once(variable).map(|(before, after)| (before.into(), after.into()))
    }))
}

/// What the model's template puts between a system message and a user's, when it has tools.
fn tools_from_template(model: &ChatModel) -> Result<Option<Paragraph>> {
    const PROBE: &str = "omnitok_probe";
    let Some(source) = template_source(model, None, true)? else { return Ok(None) };
    let function = Json::object([("name", "probe".into())]);
    let schema = function.write(Style::Spaced);
    let tools = Some(vec![Json::object([("type", "function".into()), ("function", function)])]);
    let messages = vec![said("system", PROBE), said("user", PROBE)];
    let text =
        Template::new(model, source)?.render(&Chat { messages, tools, ..Chat::default() })?;
    let after_system = text.split_once(&format!("{PROBE}\n\n")).map(|(_, rest)| rest);
    let between = after_system.and_then(|rest| rest.rsplit_once(&[USER, PROBE].concat()));
    let sides = between.and_then(|(paragraph, _)| paragraph.rsplit_once(&schema));
    Ok(sides.map(|(before, after)| (before.into(), after.into())))
}
