--- Builds the library from the plugin's own sources.
local program = require("omnitok.install.program")

local M = {}

--- Whether there is a cargo that is recent enough. A distribution's often is not.
---@param root string
---@return boolean can_build, string oldest_version
function M.check(root)
  local manifest = table.concat(vim.fn.readfile(root .. "/Cargo.toml"), "\n")
  local oldest = manifest:match('rust%-version = "(.-)"')
  local done = program.run({ "cargo", "--version" }, root)
  local found = done and done.stdout:match("^cargo (%d+%.%d+%.%d+)")
  return found ~= nil and not vim.version.lt(found, oldest), oldest
end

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

---@param root string
---@return string file
function M.build(root)
  local command = { "cargo", "build", "--release", "--locked", "--package=omnitok-lua" }
  vim.list_extend(command, { "--quiet", "--message-format=json-render-diagnostics" })
  -- For musl, Rust links statically unless it is told not to, and then makes no such library.
  if require("omnitok.install.platform").is_musl() then
    vim.env.RUSTFLAGS = (vim.env.RUSTFLAGS or "") .. " -C target-feature=-crt-static"
  end
  local done = assert(program.run(command, root))
  local file = done.ok and artifact(done.stdout)
  if not file then
    local cause = ("\n" .. done.stderr):match("\n(error[^\n]*)") or "cargo gave no reason"
    local hint = "to see why, run `cargo build --release -p omnitok-lua` in " .. root
    error(("cargo failed (%s); %s"):format(cause, hint), 0)
  end
  return file
end

return M
