-- Start-up only registers the command and the maps. Everything else loads on first use.
if vim.g.loaded_omnitok then
  return
end
vim.g.loaded_omnitok = true

if vim.fn.has("nvim-0.10") == 0 then
  vim.notify("omnitok needs Neovim 0.10 or later", vim.log.levels.WARN)
  return
end

vim.api.nvim_create_user_command("Omnitok", function(call)
  require("omnitok.command").run(call)
end, {
  nargs = "*",
  range = true,
  bar = true,
  desc = "Count and show tokens",
  complete = function(lead, line, column)
    return require("omnitok.command").complete(lead, line:sub(1, column))
  end,
})

for _, map in ipairs({
  { "n", "count", "Count the buffer's tokens" },
  { "x", "count", "Count the selection's tokens" },
  { "n", "show", "Show or hide the tokens" },
  { "n", "buffers", "Count each listed buffer" },
}) do
  local mode, name, desc = unpack(map)
  local keys = ("<Cmd>Omnitok %s<CR>"):format(name)
  vim.api.nvim_set_keymap(mode, ("<Plug>(omnitok-%s)"):format(name), keys, { desc = desc })
end

vim.api.nvim_set_keymap(
  "n",
  "<Plug>(omnitok-budget)",
  "<Cmd>execute 'Omnitok budget' (v:count ? v:count : '')<CR>",
  { desc = "Jump to where [count] tokens run out" }
)
