--- Gets the native library in the background, by running `build.lua` in another Neovim.
---
--- That one reads the plugin as it is after an update, and may try out a new library at no risk to
--- the editor. This requires no other module, since it runs before the plugin is loaded.
local M = {}

---@param root string The folder that holds the plugin.
---@param callback fun(err?: string, outcome?: string) Each is a message for the user.
function M.start(root, callback)
  local function on_exit(done)
    if done.code == 0 and done.signal == 0 then
      return callback(nil, vim.trim(done.stdout))
    end
    local crash = "omnitok: the build was cut short; to see why, run `nvim -l build.lua` in "
    callback(done.stderr:match("omnitok: [^\n]*") or crash .. root)
  end
  local command = { vim.v.progpath, "--clean", "-l", root .. "/build.lua" }
  vim.system(command, { text = true }, vim.schedule_wrap(on_exit))
end

return M
