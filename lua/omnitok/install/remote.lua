--- The web address of the repository that the plugin was cloned from.
---
--- A remote's URL may hold a password. So no part of it leaves this module but its host and path.
local program = require("omnitok.install.program")

local M = {}

--- The scheme that serves a remote's releases. That of ssh is a guess, and has another port.
local WEB_SCHEMES = { http = "http", https = "https", ssh = "https", git = "https" }

---@param url string
---@return string?
local function web_address(url)
  local scheme, authority, path = url:match("^(%a+)://([^/]+)/(.+)")
  if not scheme then
    -- As in `git@host:owner/repo`. One letter before the colon is a drive.
    scheme, authority, path = "ssh", url:match("^([^/:][^/:]+):/?([^/].*)")
  end
  local web_scheme = WEB_SCHEMES[scheme]
  local host, port = (authority or ""):gsub("^.*@", ""):match("^([%w.-]+)(:?%d*)$")
  if web_scheme and host and path:find("^[%w._~/%%+-]+$") then
    path = path:gsub("/+$", ""):gsub("%.git$", "")
    return ("%s://%s%s/%s"):format(web_scheme, host, scheme == web_scheme and port or "", path)
  end
end

---@param root string
---@return string address, string hint The hint says what to try if the address is wrong.
function M.address(root)
  -- Left to search, git might find a repository that merely holds the plugin, such as dotfiles.
  local done = program.run({ "git", "--git-dir=.git", "ls-remote", "--get-url" }, root)
  if not done then
    error("git is not on PATH; install it", 0)
  elseif not done.ok then
    error(root .. " has no git remote; install the plugin by cloning its repository", 0)
  end
  local hint = "give the repository's https address to `git remote set-url origin` in " .. root
  local address = web_address(vim.trim(done.stdout))
  return address or error("its git remote has no web address; " .. hint, 0), hint
end

return M
