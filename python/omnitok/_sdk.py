"""Turns the objects that SDKs take into the plain data that they send.

Each SDK has its own way to make a schema of a class or a function, so that SDK is asked. None is
imported until an argument needs it.
"""

from __future__ import annotations

import importlib
import io
import types
from collections.abc import Callable, Collection, Mapping

from omnitok.errors import UnsupportedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: The types by which OpenAI's and Anthropic's SDKs say that an argument was left out.
_OMITTED = ("NotGiven", "Omit")

#: What those SDKs' `parse` methods add to a reply. A provider never reads it.
_PARSED = ("parsed", "parsed_arguments", "parsed_output")


def as_sent(body: object) -> object:
    """Return a request with the schemas that an SDK would send for its classes and functions.

    The conversation is left as it is, since `to_plain` takes its objects one at a time.
    """
    fields = body if isinstance(body, dict | str | bytes) else to_plain(body)
    if not isinstance(fields, dict):
        return fields
    fields = dict(fields)
    if _is_type(fields.get("response_format")):
        parsing = _module("openai.lib._parsing._completions", "response_format")
        fields["response_format"] = parsing.type_to_response_format_param(fields["response_format"])
    if _is_type(fields.get("text_format")):
        parsing = _module("openai.lib._parsing._responses", "text_format")
        _set_format(fields, "text", parsing.type_to_text_format_param(fields.pop("text_format")))
    if _is_type(fields.get("output_format")):
        transform = _module("anthropic", "output_format").transform_schema
        adapter = _module("pydantic", "output_format").TypeAdapter(fields.pop("output_format"))
        schema = transform(adapter.json_schema())
        _set_format(fields, "output_config", {"type": "json_schema", "schema": schema})
    if "tools" in fields:
        fields["tools"] = tools_as_sent(fields["tools"])
    if "contents" in fields and isinstance(config := to_plain(fields.get("config")), dict):
        fields["config"] = {key: _as_google_sends(key, value) for key, value in config.items()}
    return fields


def tools_as_sent(tools: Any) -> Any:
    """Convert each plain function or class among the tools to the schema that LangChain sends."""
    if not isinstance(tools, list | tuple):
        return tools
    bare = type | types.FunctionType | types.MethodType
    return [_langchain_tool(tool) if isinstance(tool, bare) else tool for tool in tools]


def trimmed(body: object, trim: Callable[[object], dict[str, Any]]) -> dict[str, Any]:
    """Have `trim` shorten what an SDK would send, and give back the caller's own classes."""
    given = to_plain(body)
    sent = as_sent(given)
    shorter = trim(sent)
    if not (isinstance(given, dict) and isinstance(sent, dict)):
        return shorter
    return {
        key: shorter.get(key, value) if sent.get(key) is value else value
        for key, value in given.items()
    }


def to_plain(value: Any) -> object:
    """Return the top level of an object as built-in data. The core calls this for what is inside.

    An object that is not understood comes back as it is, and the core refuses it. So does an
    iterator, since counting would use up the messages that the caller is about to send.
    """
    if isinstance(value, type):
        return value.model_json_schema() if hasattr(value, "model_json_schema") else value
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, Mapping):
        return dict(value)
    for base in type(value).__mro__:
        match base.__module__.partition(".")[0], base.__name__:
            case _, name if name in _OMITTED:
                return None
            case "enum", "Enum":
                return value.value
            case "numpy", _:
                return value.tolist()
            case "PIL", "Image":
                return _image_part(value)
            case "langchain_core", "BaseMessage":
                return _langchain_message(value)
            case "langchain_core", "BaseTool":
                return _langchain_tool(value)
            case "langchain_core", "PromptValue":
                return value.to_messages()
            case "pydantic", "BaseModel" if hasattr(base, "model_fields"):
                return _model_fields(value)
    if hasattr(value, "__dataclass_fields__"):
        import dataclasses

        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Collection) and not isinstance(value, str | bytes):
        return list(value)
    # Anthropic's SDK calls `to_dict` on a tool, such as a function under `@beta_tool`.
    methods = (getattr(value, name, None) for name in ("model_dump", "to_dict"))
    dump = next(filter(callable, methods), None)
    return dump() if dump else value


def _model_fields(model: Any) -> dict[str, Any]:
    """Return a Pydantic model's fields under their aliases, which are the names that an API has."""
    aliases = {name: field.alias for name, field in type(model).model_fields.items()}
    is_reply = type(model).__module__.startswith(("openai.", "anthropic."))
    return {
        aliases.get(name) or name: value
        for name, value in model
        if value is not None and not (is_reply and name in _PARSED)
    }


def _set_format(fields: dict[str, Any], key: str, format: object) -> None:
    settings = to_plain(fields.get(key))
    fields[key] = {**(settings if isinstance(settings, dict) else {}), "format": format}


def _is_type(value: object) -> bool:
    """Tell whether a value is a class, or an annotation such as `list[Model]`."""
    return isinstance(value, type | types.UnionType) or hasattr(value, "__origin__")


def _as_google_sends(key: str, value: Any) -> Any:
    """Return one field of the `config` of Google's SDK."""
    # The SDK also writes out the references of a schema that is given as a dict.
    is_schema = _is_type(value) or (isinstance(value, dict) and "$defs" in value)
    if key in ("response_schema", "responseSchema") and is_schema:
        import copy

        return _module("google.genai._transformers", key).t_schema(None, copy.deepcopy(value))
    if key == "tools" and isinstance(value, list | tuple):
        return [tool if isinstance(tool, dict) else _google_tool(tool) for tool in value]
    return value


def _google_tool(tool: object) -> object:
    client = types.SimpleNamespace(vertexai=False)
    return _module("google.genai._transformers", "config.tools").t_tool(client, tool)


def _image_part(image: Any) -> dict[str, Any]:
    """Return a PIL image as the part that Google's SDK makes of it. Only its size is billed."""
    file = io.BytesIO()
    (image.convert("RGB") if image.mode == "CMYK" else image).save(file, "PNG", compress_level=1)
    return {"inline_data": {"mime_type": "image/png", "data": file.getvalue()}}


def _langchain_message(message: Any) -> object:
    convert = _module("langchain_core.messages", "a message").convert_to_openai_messages
    text_format = "string" if isinstance(message.content, str) else "block"
    converted = convert([message], text_format=text_format)
    # LangChain would split Anthropic's tool results into messages. The core reads them in place.
    return converted[0] if len(converted) == 1 else {"role": "user", "content": message.content}


def _langchain_tool(tool: object) -> object:
    calling = _module("langchain_core.utils.function_calling", "tools")
    return calling.convert_to_openai_tool(tool)


def _module(name: str, argument: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise UnsupportedError(
            f"{argument} holds a class or a function, and the package that makes a schema of it "
            f"cannot be imported ({error}); install that package, or give the schema itself"
        ) from None
