--- Reads a chat of codecompanion.nvim. The steps that come before sending run on a copy of it.
local chats = require("omnitok.chats")

--- The kinds of `#{...}` that only read the editor. The others run a program or the user's code,
--- or use up what they read.
local PLAIN_CONTEXTS = {
  buffer = true,
  buffers = true,
  diagnostics = true,
  messages = true,
  quickfix = true,
  selection = true,
  viewport = true,
}

---@type omnitok.ChatPlugin
local M = { name = "codecompanion.nvim", module = "codecompanion" }

---@param buf integer
---@return table
local function chat_of(buf)
  return require("codecompanion").buf_get_chat(buf)
end

function M.model(buf)
  -- selene: allow(global_usage)
  local adapter = _G.codecompanion_chat_metadata[buf].adapter
  local model = type(adapter.model) == "string" and adapter.model or chat_of(buf).settings.model
  return (adapter.name == "Ollama" and "ollama:" or "") .. model
end

function M.state(buf)
  local chat = chat_of(buf)
  local parts = { #chat.messages, vim.tbl_count(chat.tool_registry.schemas), chat.cycle }
  for _, item in ipairs(chat.context_items) do
    table.insert(parts, ("%s %s"):format(item.id, item.opts.sync_all))
  end
  return table.concat(parts, "\n")
end

---@param original table
---@return table
local function shallow_copy(original)
  return vim.tbl_extend("force", {}, original)
end

--- A copy of the chat that takes messages and tools without touching the real one or its buffer.
---@param chat table
---@return table
local function copy_of(chat)
  local copy = chats.stand_in(chat, {
    messages = vim.list_slice(chat.messages),
    context_items = vim.list_slice(chat.context_items),
    add_message = function(self, message, opts)
      local context = opts and opts.context
      table.insert(
        self.messages,
        { role = message.role, content = message.content, context = context }
      )
    end,
  })
  copy.context = chats.stand_in(chat.context, { add = chats.do_nothing })
  copy.tool_registry = chats.stand_in(chat.tool_registry, { chat = copy })
  for _, key in ipairs({ "flags", "groups", "in_use", "schemas" }) do
    copy.tool_registry[key] = shallow_copy(chat.tool_registry[key])
  end
  copy.buffer_diffs = chats.stand_in(chat.buffer_diffs, {
    buffers = vim.tbl_map(shallow_copy, chat.buffer_diffs.buffers),
  })
  local plain = {}
  for name, context in pairs(chat.editor_context.editor_context) do
    local kind = (context.path or ""):match("^interactions%.shared%.editor_context%.(.*)")
    plain[name] = PLAIN_CONTEXTS[kind] and context or nil
  end
  copy.editor_context = chats.stand_in(chat.editor_context, { editor_context = plain })
  return copy
end

--- Adds the files that are sent again with every message.
---@param copy table
local function add_synced_files(copy)
  local sent_now = {}
  for _, message in ipairs(copy.messages) do
    if message.context and (not message._meta or message._meta.cycle == copy.cycle) then
      sent_now[message.context.id or ""] = true
    end
  end
  for _, item in ipairs(copy.context_items) do
    if item.opts.sync_all and not sent_now[item.id] then
      local file = { path = item.path, bufnr = item.bufnr, params = item.params }
      require(item.source).new({ Chat = copy }):output(file, { sync_all = true })
    end
  end
end

--- A copy of the chat as it would be once the draft was submitted.
---@param chat table
---@param hidden string[]
---@return table
local function with_draft(chat, hidden)
  local copy, content = copy_of(chat), ""
  local parser = require("codecompanion.interactions.chat.parser")
  local draft = not chat.current_request and parser.messages(chat, chat.header_line)
  copy.buffer_diffs:check_for_changes(copy)
  if draft then
    for _, mention in ipairs(chat.editor_context:find(draft) or {}) do
      if not copy.editor_context.editor_context[mention.ctx] then
        table.insert(hidden, ("#{%s}"):format(mention.ctx))
      end
    end
    if draft.content:find("%[Image%]%(") or draft.content:find("!%b[]%(") then
      table.insert(hidden, "linked images")
    end
    draft = copy.context:remove(draft)
    copy:replace_user_inputs(draft)
    local decorate = require("codecompanion.config").interactions.chat.opts.prompt_decorator
    local adapter = decorate and require("codecompanion.adapters").make_safe(chat.adapter)
    content = decorate and decorate(draft.content, adapter, chat.buffer_context) or draft.content
  end
  if not chat.current_request then
    copy:check_context()
    add_synced_files(copy)
  end
  copy:add_message({ role = "user", content = content })
  return copy
end

--- Converts a message to OpenAI's shape. An adapter's own conversion may read a key, or ask its
--- server for the list of models.
---@param message table
---@param hidden string[]
---@return table
local function converted(message, hidden)
  local tag, tools = message._meta and message._meta.tag, message.tools or {}
  local content = message.content or ""
  if tag == "image" then
    local url = ("data:%s;base64,%s"):format(message.context.mimetype, content)
    content = { { type = "image_url", image_url = { url = url } } }
  elseif tag == "document" and message._meta.filetype == "pdf" then
    table.insert(hidden, "a PDF")
    content = ""
  end
  return {
    role = tools.call_id and "tool" or message.role == "llm" and "assistant" or message.role,
    content = content,
    reasoning_content = message.reasoning and message.reasoning.content,
    tool_call_id = tools.call_id,
    tool_calls = tools.calls and vim.tbl_map(function(call)
      return { id = call.id, type = "function", ["function"] = call["function"] }
    end, tools.calls),
  }
end

function M.request(buf)
  local chat, hidden = chat_of(buf), {}
  local copy = chats.with_replaced({
    { require("codecompanion.utils"), "fire", chats.do_nothing },
    { require("codecompanion.utils.log"), "warn", chats.do_nothing },
  }, function()
    return with_draft(chat, hidden)
  end)
  local is_agent = chat.adapter.type ~= "http"
  if is_agent then
    table.insert(hidden, "the agent's own context")
  end

  local messages, tools = {}, {}
  for _, message in ipairs(copy.messages) do
    local summary = message._meta and message._meta.compaction
    if summary then -- The provider reads this summary in place of the messages before it.
      messages = vim.tbl_filter(function(earlier)
        return earlier.role == "system"
      end, messages)
      table.insert(messages, { role = "assistant", content = summary.content })
    end
    if not (is_agent and message.role == "system") then
      table.insert(messages, converted(message, hidden))
    end
  end
  for _, schema in vim.spairs(copy.tool_registry.schemas) do
    if schema._meta and schema._meta.adapter_tool then
      table.insert(hidden, "the provider's tool " .. schema.name)
    elseif not is_agent and chat.adapter.opts.tools then
      table.insert(tools, schema)
    end
  end
  return { body = { messages = messages, tools = tools[1] and tools }, hidden = hidden }
end

return M
