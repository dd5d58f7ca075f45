--- A loaded model. Checks arguments, and turns the library's failures into ordinary errors.

---@class omnitok.LoadOptions
---@field estimate? boolean Accept a stand-in for a model whose tokenizer is not published.

---@class omnitok.Options
---@field parse_special? boolean Whether `<|endoftext|>` is its special token. Default true.
---@field add_special_tokens? boolean Whether to add the model's markers. Default false.

---@class omnitok.Tokenizer
---@field name string The name that it was loaded by.
---@field exact boolean False if another tokenizer stands in for the model's own.
---@field private native userdata
local Tokenizer = {}
Tokenizer.__index = Tokenizer

---@param name string
---@param value any
---@param kind type
local function expect(name, value, kind)
  if type(value) ~= kind then
    error(("omnitok: %s must be a %s, not %s"):format(name, kind, type(value)), 0)
  end
end

---@param opts? table
---@param name string
---@param default boolean
---@return boolean
local function flag(opts, name, default)
  expect("opts", opts or {}, "table")
  if not opts or opts[name] == nil then
    return default
  end
  expect(name, opts[name], "boolean")
  return opts[name]
end

--- Passes the library's results on, or raises its message.
---@return any ...
local function unwrap(result, ...)
  if result == nil then
    error("omnitok: " .. ..., 0)
  end
  return result, ...
end

---@param tokenizer any
---@return any native
local function native_of(tokenizer)
  if getmetatable(tokenizer) ~= Tokenizer then
    error("omnitok: call a tokenizer's methods with a colon, as in tok:count(text)", 0)
  end
  return tokenizer.native
end

--- What the library's methods on text take.
---@param text string
---@param opts? omnitok.Options
---@return string text, boolean parse_special, boolean add_special_tokens
local function text_arguments(text, opts)
  expect("text", text, "string")
  return text, flag(opts, "parse_special", true), flag(opts, "add_special_tokens", false)
end

--- The text's ids and its two counts. Invalid UTF-8 counts as U+FFFD.
---@param text string
---@param opts? omnitok.Options
---@return integer[] tokens, integer num_tokens, integer num_chars
function Tokenizer:encode(text, opts)
  local tokens, num_chars = unwrap(native_of(self):encode(text_arguments(text, opts)))
  return tokens, #tokens, num_chars
end

--- The text's number of tokens, with no table built.
---@param text string
---@param opts? omnitok.Options
---@return integer
function Tokenizer:count(text, opts)
  return unwrap(native_of(self):count(text_arguments(text, opts)))
end

--- The text that the ids spell, with U+FFFD for each broken character.
---@param ids integer[]
---@param opts? { skip_special_tokens?: boolean }
---@return string
function Tokenizer:decode(ids, opts)
  local native = native_of(self)
  expect("ids", ids, "table")
  if not vim.islist(ids) then
    error("omnitok: ids must be a list without gaps", 0)
  end
  for _, id in ipairs(ids) do
    expect("each id", id, "number")
  end
  return unwrap(native:decode(ids, flag(opts, "skip_special_tokens", false)))
end

local M = {}

---@param name string
---@param opts? omnitok.LoadOptions
---@return omnitok.Tokenizer
function M.load(name, opts)
  expect("name", name, "string")
  local library = require("omnitok.library").require()
  local native = unwrap(library.from_pretrained(name, flag(opts, "estimate", false)))
  return setmetatable({ name = name, exact = native.exact, native = native }, Tokenizer)
end

return M
