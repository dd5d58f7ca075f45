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

---@param tokenizer? omnitok.Tokenizer
---@return integer?
function M.window(tokenizer)
  return config.options.context_window or (tokenizer and tokenizer.context_window)
end

--- `10%`. It is rounded, but never up to 100.
---@param count integer
---@param window integer
---@return string
function M.percent(count, window)
  local percent = math.floor(count / window * 100 + 0.5)
  return ("%d%%"):format(count < window and math.min(percent, 99) or percent)
end

--- `1 file`, `3 binary files`.
---@param count integer
---@param kind? string
---@return string
function M.files(count, kind)
  local noun = (kind and kind .. " " or "") .. (count == 1 and "file" or "files")
  return M.full(count, true) .. " " .. noun
end

--- `12,412 tokens · 10% of 128,000 · gpt-4o`, or `12,412 tokens in 3 files · …`.
---@param count integer
---@param tokenizer omnitok.Tokenizer
---@param files? { count: integer, exact: boolean } `exact` is false if any was not read exactly.
---@return string
function M.summary(count, tokenizer, files)
  local tokens = M.tokens(count, tokenizer.exact and (not files or files.exact))
  local parts = { tokens .. (files and " in " .. M.files(files.count) or ""), tokenizer.name }
  local window = M.window(tokenizer)
  if window then
    table.insert(parts, 2, M.percent(count, window) .. " of " .. M.full(window, true))
  end
  return table.concat(parts, " · ")
end

return M
