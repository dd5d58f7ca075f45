-- The parts of codecompanion.nvim that omnitok uses, as version 19.22 has them. Its last line is
-- the draft, `#{buffer}` attaches a.txt, `#{diff}` would run git, and `@{search}` adds a tool.
local buf = vim.api.nvim_get_current_buf()
local utils = { fire = vim.notify }
local TOOL = { type = "function", ["function"] = { name = "search", description = "Finds files" } }

local Chat = {}

function Chat:replace_user_inputs(message)
  for _, mention in ipairs(self.editor_context:find(message)) do
    assert(mention.ctx ~= "diff", "git was run")
    self:add_message({ role = "user", content = io.open("a.txt"):read("*a") })
    self.context:add({ id = "a.txt" })
  end
  if message.content:find("@{search}", 1, true) then
    self.tool_registry.schemas.search = TOOL
    utils.fire("ChatToolAdded")
  end
  message.content = vim.trim(message.content:gsub("[#@]%b{}", ""))
end

function Chat.check_context() end

local chat = setmetatable({
  bufnr = buf,
  adapter = { type = "http", opts = { tools = true } },
  buffer_diffs = { buffers = {}, check_for_changes = function() end },
  context = {
    add = error,
    remove = function(_, message)
      return message
    end,
  },
  context_items = {},
  cycle = 1,
  editor_context = {
    editor_context = {
      buffer = { path = "interactions.shared.editor_context.buffer" },
      diff = { path = "interactions.shared.editor_context.diff" },
    },
    find = function(self, message)
      local found = {}
      for name in message.content:gmatch("#{(%a+)}") do
        table.insert(found, self.editor_context[name] and { ctx = name })
      end
      return found
    end,
  },
  messages = { { role = "system", content = "Be brief." } },
  tool_registry = { flags = {}, groups = {}, in_use = {}, schemas = {} },
}, { __index = Chat })

local function the_chat()
  return chat
end

local loaded = package.loaded
loaded.codecompanion = { buf_get_chat = the_chat, last_chat = the_chat }
loaded["codecompanion.config"] = { interactions = { chat = { opts = {} } } }
loaded["codecompanion.utils"], loaded["codecompanion.utils.log"] = utils, {}
loaded["codecompanion.interactions.chat.parser"] = {
  messages = function()
    return { content = vim.fn.getbufoneline(buf, "$") }
  end,
}
_G.codecompanion_chat_metadata = { [buf] = { adapter = { model = "claude-sonnet-5" } } }
vim.bo.filetype = "codecompanion"
