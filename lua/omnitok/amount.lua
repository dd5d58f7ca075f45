--- Reads a number of tokens as users write it: `8000`, `8,000`, `8k`, `1.5M` or `50%`.
local library = require("omnitok.library")

local M = {}

--- The statusline asks for the same few amounts at each redraw.
---@type table<string, { tokens?: integer, percent?: number }>
local parsed = {}

--- Parses an amount, and raises an error if it is not one.
---@param amount string|number
---@return { tokens?: integer, percent?: number }
function M.parse(amount)
  local text = tostring(amount)
  if not parsed[text] then
    local percent = tonumber(text:match("^(%d+%.?%d*)%%$"))
    local tokens = not percent and library.require().parse_amount(text) or nil
    if not percent and not tokens then
      error(("omnitok: a budget is a number of tokens, such as 50%% or 8k, not %s"):format(text), 0)
    end
    parsed[text] = { tokens = tokens, percent = percent }
  end
  return parsed[text]
end

--- Converts an amount to tokens. A percentage of a window that is not known gives nil.
---@param amount string|number
---@param window? integer
---@return integer? tokens, string? err
function M.in_tokens(amount, window)
  local found = M.parse(amount)
  if found.tokens or window then
    return found.tokens or math.min(math.floor(window * found.percent / 100), 2 ^ 53)
  end
  local hint = "give a number of tokens, or set the option context_window"
  return nil, ("omnitok: %s needs the model's window, which is not known; %s"):format(amount, hint)
end

return M
