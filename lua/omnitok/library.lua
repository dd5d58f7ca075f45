--- Finds the native library, on first use.
local version = require("omnitok.version")

local M = {}

--- The folder that holds the plugin.
M.root = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h")

--- The native module, or why it cannot be used. Searching again at each redraw would be slow.
---@type table?, string?
local found, failure

--- Says how a library differs from the one that this plugin needs, if it does.
---@param native table
---@return string?
function M.mismatch(native)
  if native.version ~= version then
    return ("has version %s, and the plugin %s"):format(native.version, version)
  elseif not (native.is_built_from and native.is_built_from(M.root .. "/rust/lua/src")) then
    return "is from another commit than the plugin"
  end
end

--- The native module, or nil and a message that says how to get it.
---@return table? native, string? err
function M.find()
  if found or failure then
    return found, failure
  end
  local ok, native = pcall(require, "omnitok.native")
  local cause
  if ok then
    cause = M.mismatch(native)
  else
    cause = native:find("not found:", 1, true) and "is not built"
      or ("does not load (%s)"):format((native:gsub("%s+", " ")))
  end
  if not cause then
    found = native
    return found
  end
  local last = require("omnitok.install.failure").last(M.root)
  local advice = last and ("the last build failed: %s; after that, run"):format(last) or "run"
  failure = ("omnitok: its library %s; %s :Omnitok build"):format(cause, advice)
  return nil, failure
end

--- The native module, or an error.
---@return table
function M.require()
  local native, err = M.find()
  return native or error(err, 0)
end

--- Looks again after a build.
---@param has_succeeded boolean
---@return boolean is_in_use False if the old library stays loaded until Neovim restarts.
function M.retry(has_succeeded)
  if type(package.loaded["omnitok.native"]) == "table" then
    failure = failure and has_succeeded and "omnitok: its library is new; restart Neovim to use it"
      or nil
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
