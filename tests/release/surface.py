"""Lists omnitok's public surface in each front, as a set of lines."""

import contextlib
import importlib
import inspect
import io
import re

import omnitok
import omnitok.cli
from devkit import neovim
from devkit.fixtures import ROOT
from tests.release import manual

MODULES = ["backends", "compat.tiktoken", "compat.vllm", "dataset", "grammar", "logprobs"]
_SPECIAL_METHODS = {"__call__", "__iter__", "__len__", "__getitem__", "__eq__", "__bool__"}
#: These are public types that users get and never make.
_NO_CONSTRUCTOR = {"omnitok.Tokenizer", "omnitok.RequestCount", "omnitok.grammar.Grammar"}

_LUA = """
vim.cmd("runtime plugin/omnitok.lua")
local omnitok, lines = require("omnitok"), {}
local function add(prefix, names)
  for name in pairs(names) do
    if not name:find("^_") and name ~= "native" then
      table.insert(lines, prefix .. name)
    end
  end
end
local function methods(object)
  local index = getmetatable(object).__index
  return type(index) == "table" and index or getmetatable(object)
end
local tok = omnitok.from_pretrained("gpt2")
add("omnitok.", omnitok)
add("tok.", tok)
add("tok:", methods(tok))
add("decoder:", methods(tok:stream_decoder()))
for _, name in ipairs(vim.fn.getcompletion("Omnitok ", "cmdline")) do
  table.insert(lines, ":Omnitok " .. name)
end
for _, map in ipairs(vim.api.nvim_get_keymap("")) do
  table.insert(lines, map.lhs:find("omnitok") and map.mode .. "map " .. map.lhs or nil)
end
for _, module in ipairs({ "avante_tokenizers", "tiktoken_core" }) do
  omnitok.setup({ drop_ins = { module } })
  add(module .. ".", require(module))
end
return lines
"""


def python():
    lines = set()
    for name in ["omnitok", *(f"omnitok.{module}" for module in MODULES)]:
        module = importlib.import_module(name)
        for member in module.__all__:
            lines |= _describe(f"{name}.{member}", getattr(module, member))
    for backend in ("native", "python"):
        tok = omnitok.from_pretrained("gpt2", backend=backend)
        made = {"vocab": tok.vocab, "document": tok.document(), "decoder": tok.stream_decoder()}
        for name, thing in made.items():
            lines |= _members(f"{backend} {name}", type(thing))
    return lines


def _describe(name, thing):
    lines = {name}
    if inspect.isclass(thing):
        lines |= _members(name, thing)
        bases = (base for base in thing.__mro__[1:] if issubclass(base, Exception))
        lines |= {f"{name} is a {base.__name__}" for base in bases}
    if callable(thing) and name not in _NO_CONSTRUCTOR:
        with contextlib.suppress(ValueError):
            lines |= _parameters(name, inspect.signature(thing))
    return lines


def _members(name, kind):
    own = {key for base in kind.__mro__ if "omnitok" in base.__module__ for key in vars(base)}
    public = (key for key in own if not key.startswith("_") or key in _SPECIAL_METHODS)
    return {line for key in public for line in _describe(f"{name}.{key}", getattr(kind, key))}


def _parameters(name, signature):
    """A line for each way to pass a parameter, and for each default."""
    lines = set()
    for index, (key, parameter) in enumerate(signature.parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            lines.add(f"{name}({parameter.kind.description})")
            continue
        if parameter.kind is not parameter.KEYWORD_ONLY:
            lines.add(f"{name}({key}) is at {index}")
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            lines.add(f"{name}({key}=)")
        default = parameter.default
        lines.add(
            f"{name}({key}) " + ("is required" if default is parameter.empty else f"= {default!r}")
        )
    return lines


def shell():
    """Commands and flags, as `--help` lists them."""
    commands = re.findall(r"^    ([a-z]+)\b", _help(), re.M)
    return {
        " ".join(["omnitok", *command, flag])
        for command in [[], *([name] for name in commands)]
        for flag in re.findall(r"(?:^  |, )(--?[a-z][\w-]*)", _help(*command), re.M)
    }


def _help(*command):
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        omnitok.cli.main([*command, "--help"])
    return output.getvalue()


def lua(plugin=ROOT):
    return set(neovim.run_lua(_LUA, plugin=plugin)[0])


def variables(checkout=ROOT):
    return manual.variables(checkout)
