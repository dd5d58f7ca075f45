--- `:Omnitok yank` and `:Omnitok context yank`: yank a prompt, or as much of it as fits a budget.
---
--- Unlike the other commands they do their work at once, since the next key may put the register.
local amounts = require("omnitok.amount")
local config = require("omnitok.config")
local context_text = require("omnitok.context.text")
local figures = require("omnitok.figures")
local files = require("omnitok.files")
local message = require("omnitok.message")
local models = require("omnitok.models")
local task = require("omnitok.task")

local api = vim.api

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
    local text = table.concat(api.nvim_buf_get_lines(0, first - 1, stop, true), "\n") .. "\n"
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

--- Reads the context as it is now, without the current buffer.
---@param tokenizer omnitok.Tokenizer
---@return omnitok.Prompt
local function read_context(tokenizer)
  local totals, own = require("omnitok.context.totals"), files.source_of(api.nvim_get_current_buf())
  local prompt = task.block(function()
    local exact = totals.await(tokenizer)
    local others = vim.tbl_filter(function(member)
      return member ~= own
    end, vim.tbl_keys(require("omnitok.context.members").all))
    return { context = context_text.blocks(others), file_count = #others, exact = exact }
  end, CONTEXT_WAIT_MS)
  return prompt or error("omnitok: the context is still being read, so nothing was yanked", 0)
end

--- The context, followed by the current buffer under its path.
---@param prompt omnitok.Prompt
---@return string text, integer head_bytes, string closing The buffer's text lies between those two.
local function with_buffer(prompt)
  local own = table.concat(api.nvim_buf_get_lines(0, 0, -1, true), "\n") .. "\n"
  local block, fence =
    context_text.block(files.source_of(api.nvim_get_current_buf()), { text = own })
  local text = prompt.context .. (prompt.file_count > 0 and "\n" or "") .. block
  return text, #text - #own - #fence - 1, "\n" .. fence .. "\n"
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
  local beside = prompt and prompt.file_count > 0 and " with " .. figures.files(prompt.file_count)
    or ""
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
  local text, head_bytes, closing = with_buffer(prompt)
  local opts = config.text_options()
  if tokenizer:fits(text, max_tokens, opts) then
    return text
  end
  local closed = vim.tbl_extend("force", opts, { ellipsis = closing })
  local ok, cut = pcall(tokenizer.truncate, tokenizer, text, max_tokens, closed)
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
  local totals = not range and package.loaded["omnitok.context.totals"]
  local prompt = totals
    and totals.applies_to(api.nvim_get_current_buf())
    and read_context(tokenizer)
  if prompt and prompt.file_count > 0 then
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

--- Yanks the context and the whole buffer. A buffer that is empty or no prompt is left out.
---@param register? string
function M.context(register)
  local tokenizer = prepare(register)
  local prompt = read_context(tokenizer)
  local is_empty = vim.fn.line("$") == 1 and vim.fn.getline(1) == ""
  local is_prompt = require("omnitok.context.totals").applies_to(api.nvim_get_current_buf())
  local text = is_prompt and not is_empty and with_buffer(prompt) or prompt.context
  if text == "" then
    error("omnitok: there is nothing to yank; add files with :Omnitok context add", 0)
  end
  finish(register, text, tokenizer, prompt)
end

return M
