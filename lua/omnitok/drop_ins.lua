--- Modules that other plugins call, provided under their names when the user asks.
---
--- Each keeps one tokenizer. Its callers do not protect the loader, so that never raises: it loads
--- in the background, and a failure is one message and leaves the tokenizer that was there.
local message = require("omnitok.message")
local unwrap = require("omnitok.library").unwrap

local M = {}

---@param unloaded string The error that callers expect before a load.
---@return fun(name: any, opts?: table) load, fun(): omnitok.Tokenizer, table? current
local function slot(unloaded)
  local pending, tokenizer, options = {}, nil, nil

  local function load(name, opts)
    local ok, started = pcall(require("omnitok.load").start, name, opts)
    if not ok then
      return message.problem(started)
    end
    table.insert(pending, { load = started, opts = opts })
    started:on_end(function(err)
      return err and message.problem(err)
    end)
  end

  -- The latest load that succeeds is the one in force.
  local function current()
    while pending[1] do
      local latest = table.remove(pending)
      local loaded = latest.load:result()
      if loaded then
        pending, tokenizer, options = {}, loaded, latest.opts
      end
    end
    return tokenizer or error(unloaded, 0), options
  end

  return load, current
end

---@type table<string, fun(): table>
local MODULES = {}

function MODULES.avante_tokenizers()
  local load, current = slot("Tokenizer not initialized")
  return {
    ---@param model string
    from_pretrained = function(model)
      load(model)
    end,
    ---@param text string
    ---@return integer[] tokens, integer num_tokens, integer num_chars
    encode = function(text)
      return current():encode(text)
    end,
  }
end

function MODULES.tiktoken_core()
  local load, current = slot("Core BPE not initialized")
  local last_pieces = setmetatable({}, { __mode = "k" })
  return {
    ---@param path string
    ---@param special_tokens table<string, integer>
    ---@param pattern string
    new = function(path, special_tokens, pattern)
      -- A full path is never taken for a model's name.
      local name = type(path) == "string" and (vim.uv.fs_realpath(path) or path) or path
      load(name, { special_tokens = special_tokens, pattern = pattern or false })
    end,
    ---@param text string
    ---@return integer[] tokens, integer last_piece_token_count, 0
    encode = function(text)
      local tokenizer, opts = current()
      local tokens = tokenizer:encode(text, { parse_special = false })
      last_pieces[tokenizer] = last_pieces[tokenizer]
        or unwrap(tokenizer.native:last_piece(opts.pattern))
      return tokens, unwrap(last_pieces[tokenizer]:count(text)), 0
    end,
  }
end

---@param names any[]
function M.check(names)
  for _, name in pairs(names) do
    if not MODULES[name] then
      local known = "avante_tokenizers, tiktoken_core"
      error(("omnitok: %s is not one of the drop-ins %s"):format(name, known), 0)
    end
  end
end

--- Has `require` find these modules here, ahead of any other of the same name.
---@param names string[]
function M.install(names)
  for _, name in pairs(names) do
    package.preload[name] = MODULES[name]
  end
end

return M
