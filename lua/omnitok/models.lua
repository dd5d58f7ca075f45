--- Which model a buffer is counted with. Each is loaded once, whatever number of buffers use it.
local chats = require("omnitok.chats")
local config = require("omnitok.config")
local library = require("omnitok.library")
local message = require("omnitok.message")

local DEFAULT_MODEL = "gpt-4o"

local M = {}

---@type table<string, omnitok.Load>
local loads = {}

--- The model that the user has chosen for all buffers, if they have.
---@return string?
function M.chosen_name()
  local name = vim.g.omnitok_model or config.options.model or os.getenv("OMNITOK_MODEL")
  return name and name ~= "" and tostring(name) or nil
end

--- The model of a buffer that has none of its own.
---@return string
function M.global_name()
  return M.chosen_name() or DEFAULT_MODEL
end

--- Whether to count with a model that a chat names. It must be no URL, and not have failed to load.
---@param name? string
---@return boolean
function M.is_usable(name)
  return name ~= nil
    and not name:find("://", 1, true)
    and not (loads[name] and loads[name]:has_failed())
end

--- A buffer's model: the one set for it, or its chat's, or else the global one.
---@param buf integer
---@return string name, "buffer"|"chat"|nil origin
function M.name_for(buf)
  local own = vim.b[buf].omnitok_model
  if own then
    return tostring(own), "buffer"
  end
  local chats_model = chats.model_of(buf)
  if M.is_usable(chats_model) then
    return chats_model, "chat"
  end
  return M.global_name()
end

--- A model's name as messages show it. A URL loses its password and its query.
---@param name string
---@return string
function M.shown(name)
  local native = library.find()
  return message.printable(native and native.shown_name(name) or (name:gsub("://.*", "://…")))
end

---@type table<string, string>
local short_names = {}

--- A model's name as the statusline shows it. A path is cut to the part that names the model.
---@param name string
---@return string
function M.short(name)
  if not short_names[name] then
    local path = M.shown(name):gsub("%?.*", ""):gsub("[/\\]tokenizer%.%a+$", "")
    short_names[name] = path:gsub("/resolve/[^/]+$", ""):match("([^/\\]+)[/\\]*$") or path
  end
  return short_names[name]
end

---@param name string
---@return omnitok.Load
function M.load(name)
  if not loads[name] then
    local given = config.options.load
    local is_configured = name
      == (config.options.model or os.getenv("OMNITOK_MODEL") or DEFAULT_MODEL)
    local opts = is_configured and given or { download_dir = given.download_dir }
    -- Every display marks an estimate, so the plugin accepts one unless it is told not to.
    opts = vim.tbl_extend("force", opts, { estimate = given.estimate ~= false })
    loads[name] = require("omnitok.load").start(name, opts)
  end
  return loads[name]
end

--- A chat's tokenizer, for a plugin that cannot wait. A built-in model is there at once, and any
--- other once it has loaded in the background.
---@param name? string
---@return omnitok.Tokenizer?
function M.ready(name)
  if not M.is_usable(name) then
    return nil
  end
  local load = M.load(name)
  local is_ready = load:wait_until(0) or library.require().is_built_in(name)
  return is_ready and load:result() or nil
end

--- Within a task: loads a buffer's model. If a chat's own does not load, the global one stands in.
---@param buf integer
---@return omnitok.Tokenizer
function M.await_for(buf)
  local name, origin = M.name_for(buf)
  local tokenizer, err = M.load(name):await()
  if not tokenizer and origin == "chat" then
    return M.load(M.global_name()):await_tokenizer()
  end
  return tokenizer or error(err, 0)
end

--- Lets a model be loaded anew.
---@param name? string Nil for all of them.
function M.forget(name)
  if name then
    loads[name] = nil
  else
    loads = {}
  end
end

return M
