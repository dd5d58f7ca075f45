--- The lualine component: `lualine_x = { "omnitok" }`.
local statusline = require("omnitok.statusline")

local Component = require("lualine.component"):extend()

--- Only a group's text colour is used, so that the section keeps its own background.
---@param group string
---@return fun(): table
local function foreground_of(group)
  return function()
    local highlight = vim.api.nvim_get_hl(0, { name = group, link = false })
    local colour = highlight.reverse and highlight.bg or highlight.fg
    return { fg = colour and ("#%06x"):format(colour) }
  end
end

---@param options table
function Component:init(options)
  Component.super.init(self, options)
  self.warnings = {
    OmnitokWarn = self:create_hl(foreground_of("OmnitokWarn"), "warn"),
    OmnitokFull = self:create_hl(foreground_of("OmnitokFull"), "full"),
  }
  vim.api.nvim_create_autocmd("User", {
    group = vim.api.nvim_create_augroup("omnitok.lualine", {}),
    pattern = { "OmnitokCount", "OmnitokSelection", "OmnitokContext", "OmnitokRequest" },
    callback = function()
      require("lualine").refresh()
    end,
  })
end

---@return string
function Component:update_status()
  local text, group = statusline.render({ escape = true })
  return group and self:format_hl(self.warnings[group]) .. text or text
end

return Component
