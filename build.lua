-- Builds the native library. lazy.nvim runs this file by itself; so does `nvim -l build.lua`.
local root = vim.fs.dirname(vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p"))

local is_done, failure = false, nil
-- The plugin need not be on the runtimepath yet.
dofile(root .. "/lua/omnitok/build.lua").start(root, function(err)
  is_done, failure = true, err
end)

while not is_done do
  if coroutine.running() then
    coroutine.yield()
  else
    vim.wait(50)
  end
end
if failure then
  error(failure, 0)
end
