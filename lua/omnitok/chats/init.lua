--- Finds the chat plugin that a buffer belongs to.
---
--- Each other module in this folder reads one plugin's chat. It must never send a request, read a
--- key, run a tool or change the chat. It may raise an error, as when its plugin has changed.
local M = {}

---@class omnitok.NextRequest
---@field body table|string The request, in any provider's shape.
---@field hidden string[] What the request will also hold, but cannot be seen yet.
---@field window? integer The plugin's own limit on the request.
---@field warning? string What the plugin will do that the user does not expect.

---@class omnitok.ChatPlugin
---@field name string
---@field module string The plugin's main module.
---@field draft_buffer? fun(buf: integer): integer Where the user types, if that is another buffer.
---@field model fun(buf: integer): string? The chat's model. This runs at each redraw.
---@field state fun(buf: integer): string A quick summary, which changes when the request does.
---@field request fun(buf: integer): omnitok.NextRequest Runs within a task.

local MODULES_BY_FILETYPE = {
  Avante = "omnitok.chats.avante",
  AvanteInput = "omnitok.chats.avante",
  AvanteSelectedCode = "omnitok.chats.avante",
  AvanteSelectedFiles = "omnitok.chats.avante",
  codecompanion = "omnitok.chats.codecompanion",
  ["copilot-chat"] = "omnitok.chats.copilot_chat",
}

---@param buf integer
---@return omnitok.ChatPlugin? plugin, string filetype
function M.plugin_of(buf)
  local filetype = vim.api.nvim_get_option_value("filetype", { buf = buf })
  local module = MODULES_BY_FILETYPE[filetype]
  local plugin = module and require(module)
  return plugin and package.loaded[plugin.module] and plugin or nil, filetype
end

--- The model that a buffer's chat talks to, if it is a chat and that can be seen.
---@param buf integer
---@return string?
function M.model_of(buf)
  local plugin = M.plugin_of(buf)
  if plugin then
    local ok, name = pcall(plugin.model, buf)
    return ok and type(name) == "string" and name ~= "" and name or nil
  end
end

--- Runs `body` while some fields of a plugin's modules have other values. The body must not yield.
---@generic T
---@param replacements { [1]: table, [2]: string, [3]: any }[] Each is a table, a key and a value.
---@param body fun(): T
---@return T
function M.with_replaced(replacements, body)
  local originals = {}
  for index, field in ipairs(replacements) do
    originals[index] = rawget(field[1], field[2])
    rawset(field[1], field[2], field[3])
  end
  local ok, result = pcall(body)
  for index, field in ipairs(replacements) do
    rawset(field[1], field[2], originals[index])
  end
  return ok and result or error(result, 0)
end

--- An object that reads as `original` does, but has these fields, and keeps what is assigned to it.
---@param original table
---@param fields table
---@return table
function M.stand_in(original, fields)
  return setmetatable(fields, { __index = original })
end

function M.do_nothing() end

return M
