-- Gets the native library. lazy.nvim runs this file by itself; so does `nvim -l build.lua`.
local path = debug.getinfo(1, "S").source:sub(2)
local root = vim.fs.dirname(vim.fn.fnamemodify(path, ":p"))

-- As a script, this Neovim is ours to block.
if arg and arg[0] == path then
  vim.fn.chdir(root)
  vim.opt.runtimepath:prepend(".")
  local ok, outcome = pcall(require("omnitok.install").run, root)
  io[ok and "stdout" or "stderr"]:write("omnitok: ", outcome, "\n")
  os.exit(ok and 0 or 1)
end

local is_done, failure = false, nil
-- The plugin need not be on the runtimepath yet.
dofile(root .. "/lua/omnitok/build.lua").start(root, function(err)
  is_done, failure = true, err
end)

while not is_done do
  -- lazy.nvim runs this in a coroutine, so that the editor can go on.
  if not pcall(coroutine.yield) then
    vim.wait(50)
  end
end
if failure then
  error(failure, 0)
end
