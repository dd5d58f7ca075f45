--- What the plugin says to the user.
local M = {}

---@type table<string, true>
local said = {}

--- Control characters in a name or a server's answer become visible, and the text one line.
---@param text string
---@return string
function M.printable(text)
  return vim.fn.strtrans((text:gsub("%z", "\n")))
end

---@param text string
function M.info(text)
  vim.notify(M.printable(text), vim.log.levels.INFO)
end

--- Reports a problem, unless it has been reported already.
---@param text string
function M.problem(text)
  if not said[text] then
    said[text] = true
    -- This may be called during a redraw. An error's level would abort the running command.
    vim.schedule(function()
      vim.notify(M.printable(text), vim.log.levels.WARN)
    end)
  end
end

--- Lets problems be reported again, since the user has asked for something anew.
function M.forget()
  said = {}
end

return M
