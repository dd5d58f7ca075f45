--- Messages to the user. Each is one printable line, and a problem is reported once.
local M = {}

---@type table<string, true>
local said = {}

--- Makes one line of a name or a server's answer, with its control characters visible.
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

--- Lets problems be reported again, since the user has run a new command.
function M.forget()
  said = {}
end

return M
