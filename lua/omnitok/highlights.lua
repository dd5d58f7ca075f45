--- The highlight groups, defined when this is first required. A user's own definitions win.
local M = {}

local LINKS = {
  OmnitokWarn = "WarningMsg",
  OmnitokFull = "ErrorMsg",
  OmnitokId = "Comment",
  OmnitokSection = "Comment",
  OmnitokBudget = "WarningMsg",
  OmnitokOverBudget = "NonText",
}

--- Backgrounds for tokens, as a colour and its nearest among a terminal's 256.
local PALETTES = {
  dark = {
    { "#2d4a6b", 24 },
    { "#5c4527", 58 },
    { "#2b5540", 22 },
    { "#61323f", 52 },
    { "#493a6b", 54 },
  },
  light = {
    { "#bcd9f7", 153 },
    { "#f7dcb0", 223 },
    { "#bfe8c8", 157 },
    { "#f7c4cd", 218 },
    { "#d9c9f7", 183 },
  },
}

M.TOKEN_GROUP_COUNT = #PALETTES.dark

local function define()
  for group, link in pairs(LINKS) do
    vim.api.nvim_set_hl(0, group, { link = link, default = true })
  end
  for index, colour in ipairs(PALETTES[vim.o.background]) do
    -- The link keeps a user's definition apart from ours, which follows 'background'.
    vim.api.nvim_set_hl(0, "OmnitokPalette" .. index, { bg = colour[1], ctermbg = colour[2] })
    vim.api.nvim_set_hl(
      0,
      "OmnitokToken" .. index,
      { link = "OmnitokPalette" .. index, default = true }
    )
  end
end

local group = vim.api.nvim_create_augroup("omnitok.highlights", {})
vim.api.nvim_create_autocmd("ColorScheme", { group = group, callback = define })
vim.api.nvim_create_autocmd(
  "OptionSet",
  { group = group, pattern = "background", callback = define }
)
define()

return M
