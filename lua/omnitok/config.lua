--- The plugin's options.
local expect = require("omnitok.expect")

local M = {}

--- The largest text for each engine, since a failed allocation would end the editor. A first count
--- takes 6 times a buffer's size on ours, and over 100 times on the other if it has no safe cuts.
M.MAX_MIB = { omnitok = 128, tokenizers = 16 }

---@class omnitok.Config: omnitok.Options
---@field model? string By default `$OMNITOK_MODEL`, or else `gpt-4o`.
---@field load? omnitok.LoadOptions How `model` is loaded.
---@field context_window? integer Replaces the model's own.
---@field budget? integer|string Such as `8k` or `50%`. The statusline gives the share of this.
---@field filetypes? string[] The statusline shows a count only in these, and in chats.
---@field format? fun(parts: omnitok.StatuslineParts): string Makes the statusline's text.
---@field warn_at? number The share of the limit from which the count is highlighted. Default 0.8.
---@field drop_ins? ("avante_tokenizers"|"tiktoken_core"|"codecompanion")[] For other plugins.
---@field drop_ins_use_model? boolean Whether your model stands in for one of avante's.
local KINDS = {
  model = "string",
  load = "table",
  context_window = "number",
  budget = "number or string",
  filetypes = "table",
  format = "function",
  warn_at = "number",
  drop_ins = "table",
  drop_ins_use_model = "boolean",
  parse_special = "boolean",
  add_special_tokens = "boolean",
}

---@type omnitok.Config
local DEFAULTS = {
  load = {},
  warn_at = 0.8,
  add_special_tokens = false,
}

---@type omnitok.Config
M.options = DEFAULTS

---@param opts? omnitok.Config
function M.set(opts)
  opts = expect.options(opts, KINDS)
  if opts.load then
    require("omnitok.load").check_options(opts.load)
  end
  if opts.context_window then
    expect.integer("context_window", opts.context_window, 1)
  end
  if opts.budget and require("omnitok.library").find() then
    require("omnitok.amount").parse(opts.budget)
  end
  for _, filetype in pairs(opts.filetypes or {}) do
    expect.type("each of filetypes", filetype, "string")
  end
  if opts.drop_ins then
    require("omnitok.drop_ins").check(opts.drop_ins)
  end
  M.options = vim.tbl_extend("force", DEFAULTS, opts)
end

--- The options that `tok:count` takes.
---@return omnitok.Options
function M.text_options()
  local options = M.options
  return { parse_special = options.parse_special, add_special_tokens = options.add_special_tokens }
end

return M
