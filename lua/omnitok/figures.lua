--- Formats counts and shares of the context window.
local config = require("omnitok.config")

local M = {}

--- `9876`, `12.4k`, `1.2M`.
---@param count integer
---@return string
function M.short(count)
  if count < 10000 then
    return tostring(count)
  elseif count < 999950 then
    return ("%.1fk"):format(count / 1e3)
  end
  return ("%.1fM"):format(count / 1e6)
end

--- `12,412`, or `~12,412` for an estimate.
---@param count integer
---@param exact boolean
---@return string
function M.full(count, exact)
  local grouped = ("%d"):format(count):reverse():gsub("%d%d%d", "%0,"):gsub(",$", "")
  return (exact and "" or "~") .. grouped:reverse()
end

--- `1 token`, `12,412 tokens`.
---@param count integer
---@param exact boolean
---@return string
function M.tokens(count, exact)
  return M.full(count, exact) .. (count == 1 and " token" or " tokens")
end

--- The total of a plain count.
---@param count integer
---@param tokenizer? omnitok.Tokenizer Nil for a guess.
---@param is_read_exactly? boolean False if a file's encoding was guessed, or a file is missing.
---@return omnitok.Total
function M.total(count, tokenizer, is_read_exactly)
  return {
    count = count,
    exact = tokenizer ~= nil and tokenizer.exact and is_read_exactly ~= false,
    tokenizer = tokenizer,
    window = config.options.context_window or (tokenizer and tokenizer.context_window),
  }
end

--- `10%`. It is rounded, but never up to 100.
---@param count integer
---@param window integer
---@return string
function M.percent(count, window)
  local percent = math.floor(count / math.max(window, 1) * 100 + 0.5)
  return ("%d%%"):format(count < window and math.min(percent, 99) or percent)
end

--- `1 message`, `3 binary files`.
---@param count integer
---@param noun string
---@return string
function M.counted(count, noun)
  return ("%s %s%s"):format(M.full(count, true), noun, count == 1 and "" or "s")
end

---@param count integer
---@return string
function M.files(count)
  return M.counted(count, "file")
end

--- What a total holds beside its buffer, such as `with 3 files`.
---@param total omnitok.Total
---@return string?
function M.subject(total)
  if total.is_request then
    return "in the request"
  end
  return (total.file_count or 0) > 0 and "with " .. M.files(total.file_count) or nil
end

--- `12,412 tokens · 10% of 128,000 · gpt-4o`, or `12,412 tokens in 3 files · …`.
---@param total omnitok.Total
---@param subject? string What was counted.
---@return string
function M.summary(total, subject)
  local shown = require("omnitok.models").shown
  subject = subject or M.subject(total)
  local tokens = (total.hidden and "≥" or "") .. M.tokens(total.count, total.exact)
  local parts = { subject and tokens .. " " .. subject or tokens }
  if total.window then
    table.insert(
      parts,
      M.percent(total.count, total.window) .. " of " .. M.full(total.window, true)
    )
  end
  local standing_in = total.stands_in_for and " for " .. shown(total.stands_in_for) or ""
  table.insert(parts, shown(total.tokenizer.name) .. standing_in)
  table.insert(parts, total.warning)
  table.insert(parts, total.hidden and "not counted: " .. table.concat(total.hidden, ", "))
  return table.concat(parts, " · ")
end

return M
