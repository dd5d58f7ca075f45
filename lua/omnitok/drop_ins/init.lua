--- The modules that other plugins count tokens with, provided by omnitok when the user asks.
local expect = require("omnitok.expect")
local library = require("omnitok.library")
local loading = require("omnitok.load")
local message = require("omnitok.message")

local M = {}

--- The loader of each drop-in that its plugin has required.
---@type table<string, omnitok.Loader>
M.loaders = {}

--- Requires a module as if there were no drop-in for it.
---@param module string
---@return table
local function require_original(module)
  local ours = package.preload[module]
  package.preload[module], package.loaded[module] = nil, nil
  local ok, original = pcall(require, module)
  package.preload[module] = ours
  return ok and original or error(original, 0)
end

--- avante.nvim's native module.
---@param loader omnitok.Loader
---@return table
local function avante_tokenizers(loader)
  return {
    ---@param model string
    from_pretrained = function(model)
      loader:request(model, function()
        expect.type("model", model, "string")
        local models = require("omnitok.models")
        if model ~= models.global_name() then
          models.forget(model) -- so that a load that failed is tried again
        end
        return models.load(model)
      end)
    end,
    ---@param text string
    ---@return integer[] tokens, integer num_tokens, integer num_chars
    encode = function(text)
      local tokenizer = loader:tokenizer() or error("Tokenizer not initialized", 0)
      return tokenizer:encode(text, { parse_special = true })
    end,
  }
end

--- cl100k's split pattern, as CopilotChat.nvim writes it.
local COPILOT_CHAT_PATTERN = [[(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|]]
  .. [[ ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+]]
local O200K_LAST_LINE = "\nIGNvY29z 199997%s*$"

--- CopilotChat passes cl100k's pattern with o200k's ranks too, which doubles the count of Hindi.
--- Its user wants the model's count, so that one pairing gets o200k's pattern.
---@param path string
---@param pattern string
---@return string
local function pattern_for(path, pattern)
  local file = pattern == COPILOT_CHAT_PATTERN and io.open(path, "rb")
  if not file then
    return pattern
  end
  local tail = file:seek("end", -32) and file:read(32) or ""
  file:close()
  return tail:find(O200K_LAST_LINE) and library.require().o200k_pattern() or pattern
end

--- CopilotChat.nvim's native module.
---@param loader omnitok.Loader
---@return table
local function tiktoken_core(loader)
  local patterns, last_pieces = {}, setmetatable({}, { __mode = "k" })
  return {
    --- Special tokens are ignored, since `encode` never parses them. CopilotChat passes cl100k's
    --- with any ranks, and in o200k their ids are those of ordinary tokens.
    ---@param path string
    ---@param pattern string
    new = function(path, _, pattern)
      loader:request(path, function()
        expect.type("path", path, "string")
        expect.type("pattern", pattern, "string")
        -- A full path is never taken for a model's name.
        path = vim.fn.fnamemodify(path, ":p")
        patterns[path] = pattern_for(path, pattern)
        return loading.start(path, { pattern = patterns[path], special_tokens = {} })
      end)
    end,
    ---@param text string
    ---@return integer[] tokens, integer last_piece_token_count, 0
    encode = function(text)
      local tokenizer = loader:tokenizer() or error("Core BPE not initialized", 0)
      local tokens = tokenizer:encode(text, { parse_special = false })
      if not last_pieces[tokenizer] then
        local pattern = patterns[tokenizer.name] or library.require().o200k_pattern()
        last_pieces[tokenizer] = library.unwrap(tokenizer.native:last_piece(pattern))
      end
      return tokens, library.unwrap(last_pieces[tokenizer]:count(text)), 0
    end,
  }
end

--- codecompanion.nvim's own module, with its guess replaced. It names no model, so the user's is
--- used.
---@param loader omnitok.Loader
---@param module string
---@return table
local function codecompanion(loader, module)
  local tokens = type(package.loaded[module]) == "table" and package.loaded[module]
    or require_original(module)
  local guess = tokens.calculate
  function tokens.calculate(text, opts)
    local ok, count = pcall(function()
      loader:follow_users_model()
      return loader:tokenizer():count(text, { parse_special = false })
    end)
    return ok and count or guess(text, opts)
  end
  return tokens
end

---@class omnitok.DropIn
---@field module string What its plugin requires.
---@field make fun(loader: omnitok.Loader, module: string): table
---@field is_patch? true It changes the plugin's own module, even after that has loaded.

---@type table<string, omnitok.DropIn>
local DROP_INS = {
  avante_tokenizers = { module = "avante_tokenizers", make = avante_tokenizers },
  codecompanion = { module = "codecompanion.utils.tokens", make = codecompanion, is_patch = true },
  tiktoken_core = { module = "tiktoken_core", make = tiktoken_core },
}

--- Makes a drop-in's module. Without the library, the plugin gets what it would without omnitok.
---@param name string
---@return table
local function provide(name)
  local drop_in = DROP_INS[name]
  local native, err = library.find()
  if not native then
    message.problem(err)
    return require_original(drop_in.module)
  end
  local loader = require("omnitok.drop_ins.loader").new(name)
  local module = drop_in.make(loader, drop_in.module)
  M.loaders[name] = loader
  return module
end

--- Whether the plugin has already got its module from somewhere else.
---@param name string
---@return boolean
function M.is_bypassed(name)
  return type(package.loaded[DROP_INS[name].module]) == "table" and not M.loaders[name]
end

---@param names any[]
function M.check(names)
  for _, name in pairs(names) do
    if not DROP_INS[name] then
      local known = table.concat(vim.fn.sort(vim.tbl_keys(DROP_INS)), ", ")
      error(("omnitok: %s is not one of the drop-ins %s"):format(name, known), 0)
    end
  end
end

--- Makes `require` find these modules here, ahead of any other of the same name.
---@param names string[]
function M.install(names)
  for _, name in pairs(names) do
    package.preload[DROP_INS[name].module] = function()
      return provide(name)
    end
    if DROP_INS[name].is_patch and M.is_bypassed(name) and library.find() then
      provide(name)
    end
  end
end

return M
