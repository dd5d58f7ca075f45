--- `:Omnitok yank`: yanks as much of some lines as fits in a number of tokens.
---
--- Unlike the other commands it does its work at once, since the next key may put the register.
local config = require("omnitok.config")
local figures = require("omnitok.figures")
local message = require("omnitok.message")
local models = require("omnitok.models")

local LOAD_WAIT_NS = 2e9
local FIRST_LINE_COUNT = 256

local M = {}

--- Reads ever more lines until they do not fit, so that the cost follows the budget.
---@param tokenizer omnitok.Tokenizer
---@param first integer
---@param last integer
---@param max_tokens integer
---@return string text, boolean is_whole
local function text_that_fits(tokenizer, first, last, max_tokens)
  local line_count, opts = FIRST_LINE_COUNT, config.text_options()
  while true do
    local stop = math.min(first - 1 + line_count, last)
    local text = table.concat(vim.api.nvim_buf_get_lines(0, first - 1, stop, true), "\n") .. "\n"
    if not tokenizer:fits(text, max_tokens, opts) then
      return tokenizer:truncate(text, max_tokens, opts), false
    elseif stop == last then
      return text, true
    end
    line_count = line_count * 2
  end
end

--- Sets a register as `y` does: the unnamed one gets the text too, and whole lines are linewise.
---@param register string
---@param text string
local function set_register(register, text)
  local is_linewise = vim.endswith(text, "\n")
  local lines = vim.split(is_linewise and text:sub(1, -2) or text, "\n", { plain = true })
  for index, line in ipairs(lines) do
    lines[index] = line:gsub("%z", "\n") -- a register holds NUL as a line feed
  end
  local kind = is_linewise and "V" or "v"
  if register == "+" or register == "*" then
    vim.fn.setreg('"', lines, kind)
  end
  vim.fn.setreg(register, lines, kind .. "u")
end

---@param first integer The first line, from 1.
---@param last integer
---@param max_tokens integer
---@param register? string By default the one that `y` would use.
function M.run(first, last, max_tokens, register)
  if register and not register:find("^[%a%d+*]$") then
    error(("omnitok: %s is not a register; try a letter or +"):format(register), 0)
  end
  local load = models.load((models.name_for(0)))
  if not load:wait_until(vim.uv.hrtime() + LOAD_WAIT_NS) then
    error("omnitok: the model is still loading, so nothing was yanked", 0)
  end
  local tokenizer, err = load:result()
  local text, is_whole = text_that_fits(tokenizer or error(err, 0), first, last, max_tokens)
  if text == "" then
    error("omnitok: not one character fits, so nothing was yanked", 0)
  end
  set_register(register or vim.v.register, text)

  local size = figures.tokens(tokenizer:count(text, config.text_options()), tokenizer.exact)
  local last_yanked = first + select(2, text:sub(1, -2):gsub("\n", ""))
  local cut = is_whole and "" or (", cut at line %d"):format(last_yanked)
  message.info(("%s yanked%s"):format(size, cut))
end

return M
