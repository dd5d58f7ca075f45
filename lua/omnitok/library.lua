--- Finds the native library, on first use.
local version = require("omnitok.version")

local M = {}

--- The folder that holds the plugin.
M.root = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h")

--- Why it cannot be used. Searching the runtimepath again at each redraw would be slow.
---@type string?
local failure

--- The native module, or nil and a message that says how to build it.
---@return table? native, string? err
function M.find()
  if failure then
    return nil, failure
  end
  local ok, native = pcall(require, "omnitok.native")
  local cause
  if not ok then
    cause = native:find("not found:", 1, true) and "is not built"
      or ("does not load (%s)"):format((native:gsub("%s+", " ")))
  elseif native.version ~= version then
    cause = ("has version %s, and the plugin %s"):format(native.version, version)
  else
    return native
  end
  failure = ("omnitok: its library %s; run :Omnitok build"):format(cause)
  return nil, failure
end

--- The native module, or an error.
---@return table
function M.require()
  local native, err = M.find()
  return native or error(err, 0)
end

--- Looks again after a build.
---@return boolean is_in_use False if the old library stays loaded until Neovim restarts.
function M.retry()
  if type(package.loaded["omnitok.native"]) == "table" then
    failure = failure and "omnitok: its library is new; restart Neovim to use it"
    return false
  end
  failure, package.loaded["omnitok.native"] = nil, nil
  return M.find() ~= nil
end

--- Passes the results of one of the library's functions on, or raises its message.
---@return any ...
function M.unwrap(result, ...)
  if result == nil then
    error("omnitok: " .. ..., 0)
  end
  return result, ...
end

return M
