--- Finds the native library, on first use.
local M = {}

--- The folder that holds the plugin.
M.root = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h")

--- The native module, or an error that says how to build it.
---@return table
function M.require()
  local ok, native = pcall(require, "omnitok.native")
  if not ok then
    local cause = native:find("not found:", 1, true) and "is not built"
      or ("does not load (%s)"):format(native:gsub("%s+", " "))
    error(("omnitok: its library %s; run `make` in %s"):format(cause, M.root), 0)
  end
  return native
end

return M
