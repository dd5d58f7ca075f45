--- Builds or downloads the native library, and puts it in place. The library that is there stays
--- until a new one has been seen to load.
---
--- Everything in this folder blocks: it runs in a Neovim of its own, and fails with a message.
local cargo = require("omnitok.install.cargo")
local release = require("omnitok.install.release")
local version = require("omnitok.version")

local uv = vim.uv

local IS_WINDOWS = vim.fn.has("win32") == 1

local M = {}

---@param file string
local function try_out(file)
  local open, err = package.loadlib(file, "luaopen_omnitok_native")
  if not open then
    local cause = err:gsub(vim.pesc(file) .. ":? *", ""):gsub("%s+", " ")
    error(("the new library does not load here (%s)"):format(cause), 0)
  end
  local mismatch = require("omnitok.library").mismatch(open())
  if mismatch then
    error("the new library " .. mismatch, 0)
  end
end

---@param ok? boolean
---@param err? string
local function check_write(ok, err)
  if not ok then
    error(("cannot install its library (%s); make that folder writable"):format(err), 0)
  end
end

--- Windows lets a library that is loaded be moved, but neither replaced nor removed.
---@param new string
---@param target string
---@param old string
---@return boolean? ok, string? err
local function swap(new, target, old)
  uv.fs_rename(target, old)
  local ok, err = uv.fs_rename(new, target)
  if not ok then
    uv.fs_rename(old, target)
  end
  return ok, err
end

--- Renames a copy into place: overwriting a library that is loaded crashes the editor.
---@param file string
---@param root string
---@param hint string What to do if it does not load.
local function put_in_place(file, root, hint)
  -- Lua looks for `.so` on macOS too.
  local folder, extension = root .. "/lua/omnitok/", IS_WINDOWS and "dll" or "so"
  local function path(infix)
    return ("%snative%s.%s"):format(folder, infix, extension)
  end
  local new = path(".new" .. uv.os_getpid())
  local ok, err = pcall(function()
    check_write(uv.fs_copyfile(file, new))
    local loads, why = pcall(try_out, new)
    if not loads then
      error(("%s; %s"):format(why, hint), 0)
    elseif IS_WINDOWS then
      check_write(swap(new, path(""), path(".old" .. uv.os_getpid())))
    else
      check_write(uv.fs_rename(new, path("")))
    end
  end)
  uv.fs_unlink(new)
  for name in vim.fs.dir(folder) do
    if name:find("^native%.old%d+%.") then
      uv.fs_unlink(folder .. name)
    end
  end
  if not ok then
    error(err, 0)
  end
end

---@param root string
local function build(root)
  put_in_place(cargo.build(root), root, "build it with a Rust for the same system as Neovim's")
end

---@param root string
---@param alternative string What else to do if this fails.
local function download(root, alternative)
  local ok, file = pcall(release.download, root, version)
  if not ok then
    error(("cannot download its library: %s; or, %s"):format(file, alternative), 0)
  end
  put_in_place(file, root, "check out a release of the plugin, or, " .. alternative)
end

--- Builds the library. If there is no Rust, or if the build fails, downloads it.
---@param root string
---@return string outcome
local function install(root)
  local can_build, rust = cargo.check(root)
  if not can_build then
    download(root, ("to build it, install Rust %s or later from https://rustup.rs"):format(rust))
    return "its library is downloaded"
  end
  local is_built, build_err = pcall(build, root)
  if is_built then
    return "its library is built"
  end
  download(root, "mend the build: " .. build_err)
  return "its library is downloaded, since " .. build_err
end

---@param root string The folder that holds the plugin.
---@return string outcome
function M.run(root)
  local ok, outcome = pcall(install, root)
  require("omnitok.install.failure").record(root, not ok and outcome or nil)
  return ok and outcome or error(outcome, 0)
end

return M
