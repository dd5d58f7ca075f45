--- A loaded model. Checks arguments, and turns the library's failures into ordinary errors.
local expect = require("omnitok.expect")
local unwrap = require("omnitok.library").unwrap

---@class omnitok.Options
---@field parse_special? boolean Whether `<|endoftext|>` is its token. By default, for open models.
---@field add_special_tokens? boolean Whether to add BOS, EOS and the like. Default false.
local TEXT_OPTIONS = { parse_special = "boolean", add_special_tokens = "boolean" }

---@class omnitok.TruncateOptions: omnitok.Options
---@field keep? "start"|"end"|"ends" What is left of a text that is too long. Default `start`.
---@field ellipsis? string What marks the cut. It counts towards the budget.
local TRUNCATE_OPTIONS =
  vim.tbl_extend("error", TEXT_OPTIONS, { keep = "string", ellipsis = "string" })

---@class omnitok.ChunkOptions: omnitok.Options
---@field overlap? integer The most tokens that a chunk repeats of the one before. Default 0.
---@field format? "text"|"markdown"|"code" The structure that chunks follow. Default `text`.
local CHUNK_OPTIONS =
  vim.tbl_extend("error", TEXT_OPTIONS, { overlap = "number", format = "string" })

---@class omnitok.Chunk
---@field text string
---@field start integer Its first byte, as `string.sub` takes it.
---@field stop integer Its last byte.
---@field num_tokens integer
---@field headings string[] In Markdown, the headings above it, the outermost first.

---@class omnitok.DecodeOptions
---@field skip_special_tokens? boolean Whether to leave out special tokens. Default false.
local DECODE_OPTIONS = { skip_special_tokens = "boolean" }

---@class omnitok.Tokenizer
---@field name string The name that it was loaded by.
---@field exact boolean False if its counts are estimates.
---@field engine string What runs it: `omnitok`, or the `tokenizers` crate.
---@field context_window? integer The most tokens that the model takes, if that is known.
---@field package native any
local Tokenizer = {}
Tokenizer.__index = Tokenizer

---@param tokenizer any
---@return any native
local function native_of(tokenizer)
  return expect.receiver(tokenizer, Tokenizer, "tok:count(text)")
end

--- Checks and converts the arguments of a method that takes text.
---@param text string
---@param opts? omnitok.Options
---@param kinds? table<string, type> The options of a method that has more.
---@return string text, boolean? parse_special, boolean add_special_tokens
local function text_arguments(text, opts, kinds)
  expect.type("text", text, "string")
  opts = expect.options(opts, kinds or TEXT_OPTIONS)
  return text, opts.parse_special, opts.add_special_tokens == true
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

--- Whether the text has at most so many tokens. It reads no more than it must.
---@param text string
---@param max_tokens integer
---@param opts? omnitok.Options
---@return boolean
function Tokenizer:fits(text, max_tokens, opts)
  local native = native_of(self)
  expect.integer("max_tokens", max_tokens, 0)
  return unwrap(native:fits(max_tokens, text_arguments(text, opts)))
end

--- As much of the text as has at most so many tokens, in whole characters.
---@param text string
---@param max_tokens integer
---@param opts? omnitok.TruncateOptions
---@return string
function Tokenizer:truncate(text, max_tokens, opts)
  local native = native_of(self)
  expect.integer("max_tokens", max_tokens, 0)
  opts = expect.options(opts, TRUNCATE_OPTIONS)
  local keep, ellipsis = opts.keep or "start", opts.ellipsis or ""
  return unwrap(
    native:truncate(max_tokens, keep, ellipsis, text_arguments(text, opts, TRUNCATE_OPTIONS))
  )
end

--- All the text, in parts of at most so many tokens.
---@param text string
---@param max_tokens integer
---@param opts? omnitok.ChunkOptions
---@return omnitok.Chunk[]
function Tokenizer:chunk(text, max_tokens, opts)
  local native = native_of(self)
  expect.integer("max_tokens", max_tokens, 0)
  opts = expect.options(opts, CHUNK_OPTIONS)
  local overlap, format = opts.overlap or 0, opts.format or "text"
  expect.integer("overlap", overlap, 0)
  local chunks =
    unwrap(native:chunk(max_tokens, overlap, format, text_arguments(text, opts, CHUNK_OPTIONS)))
  for _, chunk in ipairs(chunks) do
    chunk.text = text:sub(chunk.start, chunk.stop)
  end
  return chunks
end

--- A request's input tokens as its provider bills them, and where they go.
---@param body table|string A request to OpenAI, Anthropic or Gemini, or its JSON.
---@param opts? omnitok.RequestOptions
---@return omnitok.RequestCount
function Tokenizer:count_request(body, opts)
  return require("omnitok.request").count(native_of(self), body, opts)
end

--- Returns a copy of a request that fits. Old tool results are cleared, and then old turns go.
---@param body table|string
---@param max_tokens integer
---@param opts? omnitok.TrimOptions
---@return table|string
function Tokenizer:trim_request(body, max_tokens, opts)
  return require("omnitok.request").trim(native_of(self), body, max_tokens, opts)
end

--- Checks and converts the arguments of a method that takes ids.
---@param name string
---@param ids integer[]
---@param opts? omnitok.DecodeOptions
---@return integer[] ids, boolean skip_special_tokens
local function id_arguments(name, ids, opts)
  expect.type(name, ids, "table")
  if not vim.islist(ids) then
    error(("omnitok: %s must be a list without gaps"):format(name), 0)
  end
  for _, id in ipairs(ids) do
    expect.type("each id", id, "number")
  end
  return ids, expect.options(opts, DECODE_OPTIONS).skip_special_tokens == true
end

--- The text of the ids, with U+FFFD for each broken character.
---@param ids integer[]
---@param opts? omnitok.DecodeOptions
---@return string
function Tokenizer:decode(ids, opts)
  return unwrap(native_of(self):decode(id_arguments("ids", ids, opts)))
end

--- Starts decoding the ids that follow a prompt, whose own text is not given out.
---@param prompt? integer[]
---@param opts? omnitok.DecodeOptions
---@return omnitok.StreamDecoder
function Tokenizer:stream_decoder(prompt, opts)
  local native = unwrap(native_of(self):stream_decoder(id_arguments("prompt", prompt or {}, opts)))
  return require("omnitok.decoder").wrap(native)
end

local M = {}

---@param name string
---@param native any
---@return omnitok.Tokenizer
function M.wrap(name, native)
  return setmetatable({
    name = name,
    exact = native.exact,
    engine = native.engine,
    context_window = native.context_window,
    native = native,
  }, Tokenizer)
end

return M
