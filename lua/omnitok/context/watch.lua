--- Watches the folders that hold the context's files, to see what other programs do to them.
local uv = vim.uv

--- The system limits watches. Any further folder is read again when Neovim gets the focus.
local MAX_FOLDERS = 4000

local M = {}

---@type table<string, uv.uv_fs_event_t>
local handles = {}

--- Watches exactly these folders from now on, without their subfolders.
---@param folders table<string, true>
---@param on_change fun(path: string, is_new_or_gone: boolean)
---@return boolean has_new_folders
function M.set(folders, on_change)
  for folder, handle in pairs(handles) do
    if not folders[folder] then
      handle:close()
      handles[folder] = nil
    end
  end
  local count, has_new_folders = vim.tbl_count(handles), false
  for folder in pairs(folders) do
    local handle = not handles[folder] and count < MAX_FOLDERS and uv.new_fs_event()
    local function on_event(_, name, events)
      -- The watch ends with its folder, whose removal is reported under the folder's own name.
      if handles[folder] == handle and name == vim.fs.basename(folder) then
        handle:close()
        handles[folder] = nil
        on_change(folder, true)
      end
      on_change(vim.fs.joinpath(folder, name or ""), not events or events.rename == true)
    end
    if handle and handle:start(folder, {}, vim.schedule_wrap(on_event)) then
      handle:unref()
      handles[folder], count, has_new_folders = handle, count + 1, true
    elseif handle then
      handle:close()
    end
  end
  return has_new_folders
end

return M
