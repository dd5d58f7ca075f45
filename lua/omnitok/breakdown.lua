--- `:Omnitok request`: lists the parts of a request, the largest first.
local figures = require("omnitok.figures")
local library = require("omnitok.library")
local message = require("omnitok.message")
local models = require("omnitok.models")
local previews = require("omnitok.preview")
local quickfix = require("omnitok.quickfix")
local task = require("omnitok.task")
local totals = require("omnitok.total")

local api = vim.api

local M = {}

--- Within a task: where each value of a JSON text starts, by paths such as `messages[3].content`.
---@param lines string[] They must be valid JSON, in which no string spans two lines.
---@return table<string, { lnum: integer, col: integer }>
local function positions_in(lines)
  local positions, stack = {}, {}
  for number, line in task.ipairs(lines) do
    local column = line:find("%S")
    while column do
      local char, last, top = line:sub(column, column), column, stack[#stack]
      if char == '"' then
        repeat
          last = line:find('["\\]', last + (line:byte(last) == 92 and 2 or 1)) or #line + 1
        until line:byte(last) ~= 92
      end
      if char == "}" or char == "]" then
        table.remove(stack)
      elseif char == "," then
        top.index, top.member = top.index and top.index + 1, nil
      elseif top and not top.member then
        local key = line:sub(column + 1, last - 1)
        top.member = top.index and ("%s[%d]"):format(top.path, top.index)
          or (top.path == "" and key or top.path .. "." .. key)
        positions[top.member] = { lnum = number, col = column }
      end
      if char == "{" or char == "[" then
        table.insert(stack, { path = top and top.member or "", index = char == "[" and 0 or nil })
      end
      column = line:find("%S", last + 1)
    end
  end
  return positions
end

--- The model to count a JSON body with: the one set for its buffer, its own, or the user's.
---@param buf integer
---@param named? string
---@return string
local function model_for(buf, named)
  local own = vim.b[buf].omnitok_model
  local hint = "choose one with :Omnitok model --buffer NAME"
  if not own and named and named:find("://", 1, true) then
    error("omnitok: a request's model must be a name, and this one is a URL; " .. hint, 0)
  end
  return own or named or models.chosen_name() or error("omnitok: it names no model; " .. hint, 0)
end

--- Within a task: lists a request that has been counted.
---@param request omnitok.CountedRequest
---@param total omnitok.Total
---@param place_of fun(path: string): table The fields of an entry that say where a part is.
local function show(request, total, place_of)
  local parts, items = vim.list_slice(request.count.parts), {}
  table.sort(parts, function(a, b)
    return a.num_tokens > b.num_tokens or (a.num_tokens == b.num_tokens and a.path < b.path)
  end)
  local function add(item, count, ...)
    local share = figures.percent(count, math.max(request.count.total, 1))
    local words = vim.trim(table.concat({ ... }, " "))
    item.text = ("%s · %s · %s"):format(figures.tokens(count, total.exact), share, words)
    table.insert(items, count > 0 and item or nil)
  end
  for _, part in ipairs(parts) do
    local name = part.name ~= part.path and part.name or ""
    add(place_of(part.path), part.num_tokens, part.kind, part.path, name)
  end
  local groups = request.count.groups or {}
  for _, group in ipairs(#groups < #parts and groups or {}) do
    add({ module = "in all" }, group.num_tokens, group.kind, group.name)
  end
  for _, what in ipairs(request.hidden) do
    local warning = { text = "not counted: " .. what, type = "W" }
    table.insert(items, vim.tbl_extend("force", place_of(what), warning))
  end
  quickfix.show(figures.summary(total), items)
end

--- Within a task: lists a chat's next request.
---@param buf integer
local function show_chat(buf)
  local total = totals.await(require("omnitok.tracker").get(buf))
  local preview = previews.get(buf)
  if not total or not preview.result.count then
    local cause = previews.failures[preview.plugin.name] or "it has no model that loads"
    error(("omnitok: this chat's request cannot be counted (%s)"):format(cause), 0)
  end
  show(preview.result, total, function()
    return {}
  end)
end

--- Within a task: lists the request in a buffer, with an entry at each part's JSON.
---@param buf integer
local function show_json(buf)
  local lines = api.nvim_buf_get_lines(buf, 0, -1, true)
  local text = table.concat(lines, "\n")
  local is_request, named = pcall(task.await, library.require().request_model(text))
  if not is_request then
    error(named .. "; use this command in a chat, or on a request's JSON", 0)
  end
  local tokenizer = models.load(model_for(buf, named ~= "" and named or nil)):await_tokenizer()
  local request = previews.count({ body = text, hidden = {} }, tokenizer)
  local positions = positions_in(lines)
  show(request, totals.of_request(request), function(path)
    return vim.tbl_extend("force", { bufnr = buf, lnum = 1 }, positions[path] or {})
  end)
end

--- Lists the next request of a chat, or the request whose JSON is in a buffer or a file.
---@param target string|integer A path, or a buffer's number.
function M.run(target)
  local buf = target
  if type(target) == "string" then
    local stat = vim.uv.fs_stat(target)
    if not stat or stat.type ~= "file" then
      error(("omnitok: %s is not a file"):format(target), 0)
    end
    buf = vim.fn.bufadd(target)
  end
  vim.fn.bufload(buf)
  local show_request = require("omnitok.chats").plugin_of(buf) and show_chat or show_json
  task.start(function()
    show_request(buf)
  end, message.problem)
end

return M
