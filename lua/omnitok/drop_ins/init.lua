--- The modules that other plugins count tokens with, provided by omnitok when the user asks.
local chats = require("omnitok.chats")
local config = require("omnitok.config")
local expect = require("omnitok.expect")
local library = require("omnitok.library")
local loading = require("omnitok.load")
local message = require("omnitok.message")
local models = require("omnitok.models")

local M = {}

--- Each drop-in that has been made, with its loader.
---@type table<string, { module: table, loader: omnitok.Loader }>
local provided = {}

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

--- What avante asks for with every provider but Cohere, whatever the model.
local AVANTE_PLACEHOLDER = "gpt-4o"

--- The model to count with in place of avante's placeholder: its chat's, or else the user's if they
--- have asked for that.
---@return omnitok.Tokenizer?
local function avante_chat_tokenizer()
  local avante = require("omnitok.chats.avante")
  local ok, name = false, nil
  if package.loaded.avante then
    ok, name = pcall(avante.model)
  end
  local is_placeholder = not ok or (avante.provider() or {}).tokenizer_id == AVANTE_PLACEHOLDER
  local own = ok and is_placeholder and models.ready(name)
  local is_users = is_placeholder and config.options.drop_ins_use_model
  return own or (is_users and models.ready(models.global_name())) or nil
end

--- avante.nvim's native module.
---@param loader omnitok.Loader
---@return table
local function avante_tokenizers(loader)
  local requested, last_used
  return {
    ---@param model string
    from_pretrained = function(model)
      requested = model
      loader:request(model, function()
        expect.type("model", model, "string")
        if model ~= models.global_name() then
          models.forget(model) -- so that a load that failed is tried again
        end
        return models.load(model)
      end)
    end,
    ---@param text string
    ---@return integer[] tokens, integer num_tokens, integer num_chars
    encode = function(text)
      local chats_own = requested == AVANTE_PLACEHOLDER and avante_chat_tokenizer()
      local tokenizer = chats_own or loader:tokenizer() or error("Tokenizer not initialized", 0)
      if last_used and tokenizer ~= last_used then
        pcall(require("omnitok.chats.avante").forget_count)
      end
      last_used = tokenizer
      -- The module that this replaces parses special tokens, but a provider does not.
      return tokenizer:encode(text, { parse_special = not chats_own })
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

--- The model of the chat that codecompanion is working on: the current one, or else the last.
---@return string?
local function codecompanion_model()
  local ok, last = pcall(function()
    return require("codecompanion").last_chat().bufnr
  end)
  return chats.model_of(vim.api.nvim_get_current_buf()) or (ok and chats.model_of(last)) or nil
end

--- codecompanion.nvim's own module, with its guess replaced.
---@param loader omnitok.Loader
---@param module string
---@return table
local function codecompanion(loader, module)
  local tokens = type(package.loaded[module]) == "table" and package.loaded[module]
    or require_original(module)
  local guess = tokens.calculate
  function tokens.calculate(text, opts)
    local ok, count = pcall(function()
      local tokenizer = package.loaded.codecompanion and models.ready(codecompanion_model())
      if not tokenizer then
        loader:follow_users_model()
      end
      return (tokenizer or loader:tokenizer()):count(text, { parse_special = false })
    end)
    return ok and count or guess(text, opts)
  end
  return tokens
end

---@class omnitok.DropIn
---@field plugin string The main module of the plugin that it is for.
---@field module string What that plugin requires.
---@field make fun(loader: omnitok.Loader, module: string): table
---@field adopt? fun(module: table) Hands it to a plugin that has already looked for the module.
---@field is_in_use? fun(module: table): boolean Whether a plugin that is loaded counts with it.

---@type table<string, omnitok.DropIn>
local DROP_INS = {
  avante_tokenizers = {
    plugin = "avante",
    module = "avante_tokenizers",
    make = avante_tokenizers,
    adopt = function(module)
      local ok, provider = pcall(require("omnitok.chats.avante").provider)
      module.from_pretrained(ok and provider and provider.tokenizer_id or AVANTE_PLACEHOLDER)
    end,
  },
  codecompanion = {
    plugin = "codecompanion",
    module = "codecompanion.utils.tokens",
    make = codecompanion,
  },
  tiktoken_core = {
    plugin = "CopilotChat",
    module = "tiktoken_core",
    make = tiktoken_core,
    adopt = function(module)
      local holder = package.loaded["CopilotChat.tiktoken"]
      if type(holder) == "table" then
        -- With no tokenizer on record, it calls `new` before its next count.
        holder.tiktoken_core, holder.tokenizer = module, nil
      end
    end,
    is_in_use = function(module)
      return (package.loaded["CopilotChat.tiktoken"] or {}).tiktoken_core == module
    end,
  },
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
  provided[name] = { module = drop_in.make(loader, drop_in.module), loader = loader }
  return provided[name].module
end

--- Gives a drop-in to a plugin that has loaded first. It may hold the original module, so that very
--- table gets the new functions.
---@param name string
local function provide_late(name)
  local drop_in, original = DROP_INS[name], package.loaded[DROP_INS[name].module]
  local module = provide(name)
  if type(original) == "table" then
    for key, value in pairs(module) do
      original[key] = value
    end
    module, provided[name].module = original, original
  end
  package.loaded[drop_in.module] = module
  if drop_in.adopt then
    drop_in.adopt(module)
  end
end

--- Whether a plugin is on the runtimepath, or waits in lazy.nvim to be loaded.
---@param plugin string
---@return boolean
local function is_installed(plugin)
  local paths = vim.tbl_map(function(spec)
    return spec.dir
  end, package.loaded.lazy and require("lazy").plugins() or {})
  return vim.loader.find(plugin, { paths = paths })[1] ~= nil
end

---@class omnitok.DropInStatus
---@field plugin string
---@field state "in use"|"bypassed"|"not loaded"|"not installed"
---@field failure? string The last load that failed or stalled.

--- Says whether a drop-in's plugin counts with it.
---@param name string
---@return omnitok.DropInStatus
function M.status(name)
  local drop_in, made = DROP_INS[name], provided[name]
  local status = {
    plugin = drop_in.plugin,
    failure = made and made.loader.failed and made.loader.failed.failure,
  }
  local is_loaded, found = package.loaded[drop_in.plugin], package.loaded[drop_in.module]
  local module = made and made.module
  local is_replaced = type(found) == "table" and found ~= module
  local is_unused = is_loaded and drop_in.is_in_use and not (module and drop_in.is_in_use(module))
  if is_replaced or is_unused then
    status.state = "bypassed"
  elseif is_loaded then
    status.state = "in use"
  else
    status.state = is_installed(drop_in.plugin) and "not loaded" or "not installed"
  end
  return status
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

--- Makes `require` find these modules here, and hands them to plugins that are loaded already.
---@param names string[]
function M.install(names)
  for _, name in pairs(names) do
    local drop_in = DROP_INS[name]
    package.preload[drop_in.module] = function()
      return provide(name)
    end
    local has_looked = type(package.loaded[drop_in.module]) == "table"
      or (name == "tiktoken_core" and package.loaded["CopilotChat.tiktoken"])
    if has_looked and not provided[name] and library.find() then
      provide_late(name)
    end
  end
end

return M
