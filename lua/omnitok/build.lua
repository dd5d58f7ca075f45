--- Builds the native library with cargo. It requires no other module, since it runs before the
--- plugin is loaded.
local M = {}

local IS_WINDOWS = vim.fn.has("win32") == 1

--- The library among the files that cargo reports.
---@param messages string
---@return string?
local function artifact(messages)
  for line in vim.gsplit(messages, "\n") do
    local ok, message = pcall(vim.json.decode, line)
    if ok and vim.tbl_get(message, "target", "name") == "omnitok_native" then
      return vim.iter(message.filenames or {}):find(function(file)
        return file:match("%.so$") or file:match("%.dylib$") or file:match("%.dll$")
      end)
    end
  end
end

--- Renames a copy into place: overwriting a library that is loaded crashes the editor.
---@param file string
---@param root string
---@return string? err
local function install(file, root)
  local function path(infix)
    -- Lua looks for `.so` on macOS too.
    return ("%s/lua/omnitok/native%s.%s"):format(root, infix, IS_WINDOWS and "dll" or "so")
  end
  local copy = path("." .. vim.uv.os_getpid())
  local ok, err = vim.uv.fs_copyfile(file, copy)
  if ok and IS_WINDOWS then
    -- There a loaded library can be moved, but not replaced.
    vim.uv.fs_rename(path(""), path(".old"))
  end
  if ok then
    ok, err = vim.uv.fs_rename(copy, path(""))
  end
  return not ok and ("omnitok: cannot install its library: " .. err) or nil
end

--- Starts the build.
---@param root string The folder that holds the plugin.
---@param callback fun(err?: string)
function M.start(root, callback)
  local cargo = vim.fn.exepath("cargo")
  if cargo == "" then
    return callback("omnitok: building needs cargo on PATH; install Rust from https://rustup.rs")
  end
  local command = { cargo, "build", "--release", "--locked", "--package=omnitok-lua" }
  vim.list_extend(command, { "--quiet", "--message-format=json-render-diagnostics" })
  local function on_exit(done)
    local file = done.code == 0 and artifact(done.stdout)
    if file then
      return callback(install(file, root))
    end
    local cause = ("\n" .. done.stderr):match("\n(error[^\n]*)") or ("exit status " .. done.code)
    local cure = "to see why, run `cargo build --release -p omnitok-lua` in " .. root
    callback(("omnitok: the build failed (%s); %s"):format(cause, cure))
  end
  vim.system(command, { cwd = root, text = true }, vim.schedule_wrap(on_exit))
end

return M
