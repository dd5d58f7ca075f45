--- Runs another program, and waits for it.
local M = {}

---@param command string[]
---@param cwd? string
---@return { ok: boolean, stdout: string, stderr: string }? done Nil if it is not on PATH.
function M.run(command, cwd)
  local program = vim.fn.exepath(command[1])
  if program == "" then
    return nil
  end
  local done = vim.system({ program, unpack(command, 2) }, { cwd = cwd, text = true }):wait()
  return { ok = done.code == 0 and done.signal == 0, stdout = done.stdout, stderr = done.stderr }
end

return M
