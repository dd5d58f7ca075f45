--- What a buffer comes to when it is sent: its own text, with its context, or a whole request.
--- The statusline, `count` and `budget` all ask here, so they always agree.
local chats = require("omnitok.chats")
local config = require("omnitok.config")
local figures = require("omnitok.figures")
local models = require("omnitok.models")
local previews = require("omnitok.preview")
local trackers = require("omnitok.tracker")

local M = {}

---@class omnitok.Total
---@field count integer
---@field exact boolean
---@field tokenizer? omnitok.Tokenizer Nil for a guess.
---@field window? integer
---@field hidden? string[] What is not in the count. If there is any, the count is a lower bound.
---@field file_count? integer The number of other files that the context adds.
---@field is_request? boolean
---@field stands_in_for? string The chat's model, if another had to count for it.
---@field warning? string
---@field is_stale? boolean Whether the context is being counted again.

--- The total of a request that has been counted.
---@param request omnitok.CountedRequest
---@return omnitok.Total
function M.of_request(request)
  return {
    count = request.count and request.count.total or request.draft_count,
    exact = (request.count or request.tokenizer).exact,
    tokenizer = request.tokenizer,
    window = config.options.context_window or request.window or request.tokenizer.context_window,
    hidden = request.hidden[1] and request.hidden,
    is_request = true,
    warning = request.warning,
  }
end

---@param preview omnitok.Preview
---@return omnitok.Total?
local function of_chat(preview)
  local request, draft = preview.result, trackers.get(preview.buf)
  if not request or not draft.count or draft.tokenizer ~= request.tokenizer then
    return nil
  end
  local total = M.of_request(request)
  total.count = math.max(total.count + draft.count - request.draft_count, 0)
  -- The request is only a rehearsal of the plugin's, so even an open model's count is an estimate.
  total.exact = total.exact and not request.count
  if not select(2, models.name_for(preview.buf)) then
    total.stands_in_for, total.exact = chats.model_of(preview.buf) or "an unknown model", false
    total.window = config.options.context_window or request.window
  end
  return total
end

--- The last known total of a buffer, or nil while its first count runs. It never waits.
---@param tracker omnitok.Tracker
---@return omnitok.Total?
function M.of(tracker)
  local tokenizer, preview = tracker.tokenizer, previews.get(tracker.buf)
  if not tracker.count then
    return nil
  elseif preview and preview.plugin then
    return of_chat(preview)
  elseif preview and preview.result and not tracker.selection then
    return M.of_request(preview.result)
  end
  local total = figures.total(tracker.count, tokenizer)
  local context = package.loaded["omnitok.context.totals"]
  local others = context and context.beside(tracker.buf, tokenizer)
  if others and not others.token_count then
    return nil
  elseif others then
    total.count, total.exact = total.count + others.token_count, total.exact and others.exact
    total.file_count, total.is_stale = others.file_count, others.is_stale
  end
  return total
end

--- Within a task: the total as it is now. Nil if the buffer has no count.
---@param tracker omnitok.Tracker
---@return omnitok.Total?
function M.await(tracker)
  tracker:await()
  if tracker.count and not (previews.await(tracker.buf) or {}).result then
    local context = package.loaded["omnitok.context.totals"]
    if context and context.applies_to(tracker.buf) then
      context.await(tracker.tokenizer)
    end
  end
  tracker:await()
  return tracker.count and M.of(tracker)
end

return M
