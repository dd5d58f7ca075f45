--- `:Omnitok show`: colours the tokens of the visible lines, and gives the id under the cursor.
local highlights = require("omnitok.highlights")
local task = require("omnitok.task")
local trackers = require("omnitok.tracker")

local api, fn = vim.api, vim.fn

local COLOURS = api.nvim_create_namespace("omnitok.show")
local ID = api.nvim_create_namespace("omnitok.id")
local MAX_BYTES_PER_CELL = 4
local LINE_END = vim.v.maxcol - 1

local M = {}

---@alias omnitok.Token integer[] Its id, then its start and end as lines and byte columns from 0.

--- The tokens that are coloured, for each buffer that shows them.
---@type table<integer, omnitok.Token[]>
local shown = {}

--- The regions of text that the current window shows.
---@return integer[][] regions
local function visible_regions()
  local view, regions = fn.winsaveview(), {}
  local cell_count = api.nvim_win_get_width(0) * (vim.wo.wrap and api.nvim_win_get_height(0) or 1)
  local max_bytes = cell_count * MAX_BYTES_PER_CELL
  local line, last = view.topline, math.min(fn.line("w$") + 1, fn.line("$"))
  while line <= last do
    local fold_end, previous = fn.foldclosedend(line), regions[#regions]
    if fold_end > 0 then
      line = fold_end
    elseif fn.col({ line, "$" }) > max_bytes then
      local hidden_cells = view.leftcol + (line == view.topline and view.skipcol or 0)
      local column = math.max(fn.virtcol2col(0, line, hidden_cells + 1) - 1, 0)
      table.insert(regions, { line - 1, column, line - 1, column + max_bytes })
    elseif previous and previous[3] == line - 1 and previous[4] == 0 then
      previous[3] = line
    else
      table.insert(regions, { line - 1, 0, line, 0 })
    end
    line = line + 1
  end
  return regions
end

---@param buf integer
local function mark_id(buf)
  api.nvim_buf_clear_namespace(buf, ID, 0, -1)
  if buf ~= api.nvim_get_current_buf() then
    return
  end
  local line, column = unpack(api.nvim_win_get_cursor(0))
  local row, ids, seen_at = line - 1, {}, nil
  for index, token in ipairs(shown[buf]) do
    local has_begun = token[2] < row or (token[2] == row and token[3] <= column)
    local has_ended = token[4] < row or (token[4] == row and token[5] <= column)
    -- A character may be several tokens, and another window may list them again.
    if has_begun and not has_ended and (seen_at or index - 1) == index - 1 then
      table.insert(ids, token[1])
      seen_at = index
    end
  end
  if ids[1] then
    local label = (ids[2] and " ids " or " id ") .. table.concat(ids, " ")
    -- Cut off at the window's edge, it would read as another id.
    local width = api.nvim_win_get_width(0) - fn.getwininfo(fn.win_getid())[1].textoff
    local fits = fn.col("$") <= width * MAX_BYTES_PER_CELL and fn.virtcol("$") + #label <= width
    api.nvim_buf_set_extmark(buf, ID, row, column, {
      virt_text = { { label, "OmnitokId" } },
      virt_text_pos = fits and "eol" or "right_align",
      strict = false,
    })
  end
end

---@param buf integer
local function paint(buf)
  api.nvim_buf_clear_namespace(buf, COLOURS, 0, -1)
  local colour
  for _, token in ipairs(shown[buf]) do
    local id, row, column, end_row, end_column = unpack(token)
    -- A colour that follows from the id stays put while the text around it changes.
    local own = id % highlights.TOKEN_GROUP_COUNT
    colour = own == colour and (own + 1) % highlights.TOKEN_GROUP_COUNT or own
    local group = "OmnitokToken" .. colour + 1
    local extent = { end_row = end_row, end_col = end_column, hl_group = group, strict = false }
    api.nvim_buf_set_extmark(buf, COLOURS, row, column, extent)
    for ended_row = row, end_row - 1 do
      local sign = { virt_text = { { " ", group } }, virt_text_pos = "overlay", strict = false }
      api.nvim_buf_set_extmark(buf, COLOURS, ended_row, LINE_END, sign)
    end
  end
  mark_id(buf)
end

---@type omnitok.Query
local function refresh(document, tracker)
  local buf, regions, tokens = tracker.buf, {}, {}
  for _, win in ipairs(api.nvim_tabpage_list_wins(0)) do
    if api.nvim_win_get_buf(win) == buf then
      vim.list_extend(regions, api.nvim_win_call(win, visible_regions))
    end
  end
  for _, region in ipairs(regions) do
    vim.list_extend(tokens, task.await(document:tokens(region)))
  end
  if shown[buf] then
    shown[buf] = tokens
    paint(buf)
  end
end

--- Asks for new tokens when a window shows other text. Opening a fold has no autocommand.
---@param win integer
---@param buf integer
local function on_win(_, win, buf)
  if shown[buf] then
    vim.schedule(function()
      if shown[buf] and api.nvim_win_is_valid(win) and api.nvim_win_get_buf(win) == buf then
        local view = buf .. vim.json.encode(api.nvim_win_call(win, visible_regions))
        if vim.w[win].omnitok_view ~= view and trackers.can_count(buf) then
          vim.w[win].omnitok_view = view
          trackers.get(buf):watch(M, refresh)
        end
      end
    end)
  end
  return false
end

--- Turns the colours on or off in a tracker's buffer.
---@param tracker omnitok.Tracker
function M.toggle(tracker)
  local buf = tracker.buf
  shown[buf] = not shown[buf] and {} or nil
  tracker:watch(M, shown[buf] and refresh)
  api.nvim_buf_clear_namespace(buf, COLOURS, 0, -1)
  api.nvim_buf_clear_namespace(buf, ID, 0, -1)
end

api.nvim_set_decoration_provider(COLOURS, { on_win = on_win })

local autocommands = api.nvim_create_augroup("omnitok.show", {})
api.nvim_create_autocmd({ "CursorMoved", "CursorMovedI" }, {
  group = autocommands,
  callback = function(event)
    if shown[event.buf] then
      mark_id(event.buf)
    end
  end,
})
api.nvim_create_autocmd("BufUnload", {
  group = autocommands,
  callback = function(event)
    -- After `:edit!` it is loaded again.
    vim.schedule(function()
      shown[event.buf] = api.nvim_buf_is_loaded(event.buf) and shown[event.buf] or nil
    end)
  end,
})

return M
