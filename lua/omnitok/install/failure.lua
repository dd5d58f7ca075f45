--- Remembers why the last build failed, so that a later start can give the cause and its remedy.
local M = {}

---@return string
local function record_path()
  return vim.fn.stdpath("state") .. "/omnitok-build-failure.txt"
end

---@param root string The folder that holds the plugin.
---@return string
local function subject(root)
  return ("%s %s"):format(require("omnitok.version"), vim.uv.fs_realpath(root))
end

--- Records the outcome of a build. If that cannot be written, the advice is only less precise.
---@param root string
---@param err? string Nil after a build that worked.
function M.record(root, err)
  if err then
    pcall(vim.fn.mkdir, vim.fs.dirname(record_path()), "p")
    pcall(vim.fn.writefile, { subject(root), err }, record_path())
  elseif M.last(root) then
    vim.uv.fs_unlink(record_path())
  end
end

--- Why the last build of this copy of the plugin failed, if it did.
---@param root string
---@return string?
function M.last(root)
  local ok, lines = pcall(vim.fn.readfile, record_path())
  return ok and lines[1] == subject(root) and lines[2] or nil
end

return M
