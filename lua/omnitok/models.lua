--- Which model a buffer is counted with. Each is loaded once, whatever number of buffers use it.
local config = require("omnitok.config")

local M = {}

---@type table<string, omnitok.Load>
local loads = {}

--- The model of a buffer that has none of its own.
---@return string
function M.global_name()
  return tostring(vim.g.omnitok_model or config.options.model)
end

---@param buf integer
---@return string name, boolean is_local
function M.name_for(buf)
  local own = vim.b[buf].omnitok_model
  return own and tostring(own) or M.global_name(), own ~= nil
end

---@param name string
---@return omnitok.Load
function M.load(name)
  if not loads[name] then
    local given = config.options.load
    local opts = name == config.options.model and given or { download_dir = given.download_dir }
    -- Every display marks an estimate, so the plugin accepts one unless it is told not to.
    opts = vim.tbl_extend("force", opts, { estimate = given.estimate ~= false })
    loads[name] = require("omnitok.load").start(name, opts)
  end
  return loads[name]
end

---@class omnitok.KnownModel
---@field name string
---@field exact boolean
---@field context_window? integer

--- The names in the catalog, in alphabetical order. There are none without the library.
---@return omnitok.KnownModel[]
function M.known()
  local native = require("omnitok.library").find()
  return native and native.models() or {}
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
