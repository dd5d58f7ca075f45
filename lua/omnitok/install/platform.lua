--- Which of a release's libraries this Neovim can load. That follows from how Neovim was built,
--- and not from the machine, which may be emulating another.
local M = {}

local PROCESSORS = { x64 = "x86_64", arm64 = "aarch64" }
local SYSTEMS = {
  Linux = "unknown-linux-gnu.so",
  musl = "unknown-linux-musl.so",
  OSX = "apple-darwin.so",
  Windows = "pc-windows-msvc.dll",
}

---@return boolean
function M.is_musl()
  local maps = io.open("/proc/self/maps")
  if not maps then
    return false
  end
  local mapped = maps:read("*a")
  maps:close()
  return mapped:find("/ld-musl-", 1, true) ~= nil
end

--- The file's name in a release, after Rust's name for the target.
---@return string
function M.library_name()
  local processor, system = PROCESSORS[jit.arch], SYSTEMS[M.is_musl() and "musl" or jit.os]
  if not processor or not system then
    local hint = "use Neovim for Linux, macOS or Windows, on x86-64 or 64-bit Arm"
    error(("none is released for %s on %s; %s"):format(jit.os, jit.arch, hint), 0)
  end
  return ("omnitok-nvim-%s-%s"):format(processor, system)
end

return M
