--- `:Omnitok sections`: shows the count of each Markdown section at the end of its heading.
local figures = require("omnitok.figures")
local task = require("omnitok.task")
require("omnitok.highlights")

local api, fn = vim.api, vim.fn

local LABELS = api.nvim_create_namespace("omnitok.sections")
--- How many lines above and below a window get their labels, so that scrolling finds them there.
local MARGIN_LINES = 100

local M = {}

--- Only the headings near the windows are labelled, so that a key costs the same in any buffer.
---@type omnitok.Query
local function refresh(document, tracker)
  local buf, sections = tracker.buf, {}
  for _, win in ipairs(fn.win_findbuf(buf)) do
    if api.nvim_win_is_valid(win) then
      local first, last =
        math.max(fn.line("w0", win) - MARGIN_LINES, 0), fn.line("w$", win) + MARGIN_LINES
      vim.list_extend(sections, task.await(document:sections(first, last)))
    end
  end
  if not tracker:is_watched_by(M) then -- They were hidden meanwhile.
    return
  end
  api.nvim_buf_clear_namespace(buf, LABELS, 0, -1)
  for _, section in ipairs(sections) do
    local row, count = section[1], section[4]
    api.nvim_buf_set_extmark(buf, LABELS, row, 0, {
      id = row + 1,
      virt_text = { { " " .. figures.tokens(count, tracker.tokenizer.exact), "OmnitokSection" } },
      strict = false,
    })
  end
end

--- Shows or hides the counts in a tracker's buffer.
---@param tracker omnitok.Tracker
function M.toggle(tracker)
  api.nvim_buf_clear_namespace(tracker.buf, LABELS, 0, -1)
  tracker:watch(M, not tracker:is_watched_by(M) and refresh or nil)
end

api.nvim_create_autocmd({ "WinScrolled", "BufWinEnter" }, {
  group = api.nvim_create_augroup("omnitok.sections", {}),
  callback = function()
    require("omnitok.tracker").ask_again(M)
  end,
})

return M
