--- `:Omnitok yank` and `:Omnitok context yank`: yank a prompt, or as much of it as fits a budget.
---
--- Unlike the other commands they do their work at once, since the next key may put the register.
local amounts = require("omnitok.amount")
local config = require("omnitok.config")
local figures = require("omnitok.figures")
local message = require("omnitok.message")
local models = require("omnitok.models")
local task = require("omnitok.task")

local LOAD_WAIT_NS = 2e9
local CONTEXT_WAIT_MS = 20000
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

--- Checks the register's name, and waits a moment for the buffer's model.
---@param register? string
---@return omnitok.Tokenizer
local function prepare(register)
  if register and not register:find("^[%a%d+*]$") then
    error(("omnitok: %s is not a register; try a letter or +"):format(register), 0)
  end
  local load = models.load((models.name_for(0)))
  if not load:wait_until(vim.uv.hrtime() + LOAD_WAIT_NS) then
    error("omnitok: the model is still loading, so nothing was yanked", 0)
  end
  local tokenizer, err = load:result()
  return tokenizer or error(err, 0)
end

---@class omnitok.Prompt
---@field context string The other files, each under its path.
---@field file_count integer
---@field exact boolean Whether each file was read exactly.
---@field own string The buffer, under its path.
---@field fence string What ends the buffer's block.

--- The buffer and its context as they are now, or nil if the buffer has no context.
---@param tokenizer omnitok.Tokenizer
---@return omnitok.Prompt?
local function read_prompt(tokenizer)
  local totals, buf = package.loaded["omnitok.context.totals"], vim.api.nvim_get_current_buf()
  if not totals or not totals.applies_to(buf) then
    return nil
  end
  local text, source = require("omnitok.context.text"), require("omnitok.files").source_of(buf)
  local prompt = task.block(function()
    totals.await(tokenizer)
    local others = vim.tbl_filter(function(member)
      return member ~= source
    end, vim.tbl_keys(require("omnitok.context.members").all))
    local beside = totals.beside(buf, tokenizer)
    return {
      context = text.blocks(others),
      file_count = #others,
      exact = not beside or beside.exact,
    }
  end, CONTEXT_WAIT_MS) or error(
    "omnitok: the context is still being read, so nothing was yanked",
    0
  )
  local lines = table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, true), "\n")
  prompt.own, prompt.fence = text.block(source, { text = lines })
  return prompt.file_count > 0 and prompt or nil
end

---@param register? string
---@param text string
---@param tokenizer omnitok.Tokenizer
---@param prompt? omnitok.Prompt
---@param cut_line? integer
local function finish(register, text, tokenizer, prompt, cut_line)
  set_register(register or vim.v.register, text)
  local exact = tokenizer.exact and (not prompt or prompt.exact)
  local size = figures.tokens(tokenizer:count(text, config.text_options()), exact)
  local beside = prompt and " with " .. figures.files(prompt.file_count) or ""
  local cut = cut_line and (", cut at line %d"):format(cut_line) or ""
  message.info(("%s yanked%s%s"):format(size, beside, cut))
end

---@param text string
---@return integer
local function line_feeds_in(text)
  return select(2, text:gsub("\n", ""))
end

--- The whole context, and as much of the buffer as then fits.
---@param tokenizer omnitok.Tokenizer
---@param prompt omnitok.Prompt
---@param max_tokens integer
---@return string text, integer? cut_line
local function prompt_that_fits(tokenizer, prompt, max_tokens)
  local text, opts = prompt.context .. "\n" .. prompt.own, config.text_options()
  if tokenizer:fits(text, max_tokens, opts) then
    return text
  end
  -- The buffer's text starts after its path and its opening fence.
  local head_bytes = #prompt.context
    + 1
    + select(2, prompt.own:find("\n" .. prompt.fence .. "\n", 1, true))
  local closing = "\n" .. prompt.fence .. "\n"
  local ok, cut = pcall(
    tokenizer.truncate,
    tokenizer,
    text,
    max_tokens,
    vim.tbl_extend("force", opts, { ellipsis = closing })
  )
  if not ok or #cut <= head_bytes + #closing then
    local size = figures.tokens(tokenizer:count(prompt.context, opts), tokenizer.exact)
    error(
      ("omnitok: the context takes %s and leaves no room, so nothing was yanked"):format(size),
      0
    )
  end
  return cut, 1 + line_feeds_in(cut:sub(head_bytes + 1, -#closing - 2))
end

--- Yanks what fits of some lines, or of the buffer with its context.
---@param range? { first: integer, last: integer } Lines from 1.
---@param amount string|integer Such as `8k` or `50%`.
---@param register? string By default the one that `y` would use.
function M.run(range, amount, register)
  local tokenizer = prepare(register)
  local max_tokens, err = amounts.in_tokens(amount, figures.total(0, tokenizer).window)
  max_tokens = math.min(max_tokens or error(err, 0), 2 ^ 32 - 1)
  local prompt = not range and read_prompt(tokenizer) or nil
  if prompt then
    local text, cut_line = prompt_that_fits(tokenizer, prompt, max_tokens)
    return finish(register, text, tokenizer, prompt, cut_line)
  end
  range = range or { first = 1, last = vim.fn.line("$") }
  local text, is_whole = text_that_fits(tokenizer, range.first, range.last, max_tokens)
  if text == "" then
    error("omnitok: not one character fits, so nothing was yanked", 0)
  end
  finish(
    register,
    text,
    tokenizer,
    nil,
    not is_whole and range.first + line_feeds_in(text:sub(1, -2)) or nil
  )
end

--- Yanks the whole buffer and its context.
---@param register? string
function M.context(register)
  local tokenizer = prepare(register)
  local prompt = read_prompt(tokenizer)
    or error("omnitok: this buffer has no context; add files with :Omnitok context add", 0)
  local is_empty = vim.fn.line("$") == 1 and vim.fn.getline(1) == ""
  finish(register, prompt.context .. (is_empty and "" or "\n" .. prompt.own), tokenizer, prompt)
end

return M
