--- Downloads the library from a release of the plugin's own repository, and checks its SHA-256.
local platform = require("omnitok.install.platform")
local program = require("omnitok.install.program")
local remote = require("omnitok.install.remote")

local CHECKSUMS = "SHA256SUMS"
local MAX_BYTES = 256 * 2 ^ 20
local STALL_TIMEOUT_SECONDS = 60
local DIGEST = ("%x"):rep(64)

local M = {}

--- Saves a URL in a temporary file, which Neovim removes when it exits.
---@param url string
---@param hints { missing: string, failed: string }
---@return string file
local function fetch(url, hints)
  local file = vim.fn.tempname()
  local done = program.run({
    "curl",
    "--disable", -- a .curlrc could add credentials, or change what is written
    "--silent",
    "--show-error",
    "--fail",
    "--location",
    "--proto-redir",
    vim.startswith(url, "https:") and "=https" or "=http,https",
    "--connect-timeout",
    tostring(STALL_TIMEOUT_SECONDS),
    "--speed-time",
    tostring(STALL_TIMEOUT_SECONDS),
    "--max-filesize",
    tostring(MAX_BYTES),
    "--write-out",
    "%{http_code}",
    "--output",
    file,
    url,
  })
  if not done then
    error("curl is not on PATH; install it", 0)
  elseif done.stdout == "404" then
    error(("there is no %s; %s"):format(url, hints.missing), 0)
  elseif not done.ok then
    error(("%s failed (%s); %s"):format(url, done.stderr:match("[^\n]*"), hints.failed), 0)
  end
  return file
end

--- Before 0.12, Neovim's own sha256() takes no binary data.
---@param file string
---@return string
local function sha256(file)
  local folder, name = vim.fs.dirname(file), vim.fs.basename(file)
  local done = jit.os == "Windows"
      and program.run({ "certutil", "-hashfile", name, "SHA256" }, folder)
    or program.run({ "sha256sum", name }, folder)
    or program.run({ "shasum", "-a", "256", name }, folder)
  local digest = done and done.stdout:match(DIGEST)
  return digest or error("neither sha256sum nor shasum runs here; install one", 0)
end

---@param checksums string A file as sha256sum writes it.
---@param name string
---@return string?
local function published_sha256(checksums, name)
  for line in io.lines(checksums) do
    local digest, listed = line:match("^(" .. DIGEST .. ") [ *](%S+)")
    if listed == name then
      return digest
    end
  end
end

---@param root string The folder that holds the plugin.
---@param version string
---@return string file
function M.download(root, version)
  local name = platform.library_name()
  local address, remote_hint = remote.address(root)
  local release = ("%s/releases/download/v%s/"):format(address, version)
  local hints = {
    missing = "check out a version of the plugin that has a public release",
    failed = "check the network and try again, or " .. remote_hint,
  }
  local expected = published_sha256(fetch(release .. CHECKSUMS, hints), name)
  if not expected then
    error(("%s%s does not list %s; %s"):format(release, CHECKSUMS, name, hints.missing), 0)
  end
  local file = fetch(release .. name, hints)
  if sha256(file):lower() ~= expected:lower() then
    error(("%s%s does not match its checksum; try again"):format(release, name), 0)
  end
  return file
end

return M
