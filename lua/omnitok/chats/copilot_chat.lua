--- Reads the chat of CopilotChat.nvim.
---
--- The plugin's own way to resolve a prompt would fetch URLs, and run the tool calls that wait for
--- the user's approval. So this reads the mentions itself, and resolves only the harmless ones.
local chats = require("omnitok.chats")
local figures = require("omnitok.figures")
local task = require("omnitok.task")

local PLAIN_FUNCTIONS = { buffer = true, file = true, selection = true }
local TIMEOUT_NS = 5e9

---@type omnitok.ChatPlugin
local M = { name = "CopilotChat.nvim", module = "CopilotChat" }

--- The model that the draft named when it was last read, and the default model at that time.
---@type { name?: string, default?: string }
local drafted = {}

--- What the plugin has already learned about a model. Asking it would make it log in.
---@param id string
---@return table?
local function known_model(id)
  for _, cache in pairs(require("CopilotChat.client").provider_cache) do
    for _, model in ipairs(cache.models or {}) do
      if model.id == id then
        return model
      end
    end
  end
end

---@return string
local function model_id()
  local default = require("CopilotChat").config.model
  return drafted.default == default and drafted.name or default
end

function M.model()
  local id = model_id()
  local provider = (known_model(id) or {}).provider
  -- A model that two providers have gets the second one's name as a suffix.
  id = provider and id:gsub(":" .. vim.pesc(provider) .. "$", "") or id
  return (provider == "ollama" and "ollama:" or "") .. id
end

function M.state()
  local chat = require("CopilotChat").chat
  local source = chat:get_source().bufnr
  local selection = source and require("CopilotChat.select").get(source) or {}
  local parts = { source, selection.start_line, selection.end_line, chat.token_count }
  return ("%s %s %s %s %s"):format(known_model(model_id()) ~= nil, unpack(parts, 1, 4))
end

--- Within a task: runs a function that uses plenary's coroutines, and waits for it.
---@generic T
---@param body fun(): T
---@return T
local function await_async(body)
  local outcome
  require("plenary.async").run(function()
    outcome = { pcall(body) }
  end, chats.do_nothing)
  local deadline = vim.uv.hrtime() + TIMEOUT_NS
  while not outcome and vim.uv.hrtime() < deadline do
    task.pause()
  end
  outcome = outcome or { false, "an attachment is still being read" }
  return outcome[1] and outcome[2] or error(outcome[2], 0)
end

--- Each function that a prompt mentions, as `#name`, `#name:input` or `##uri`, with its input.
---@param prompt string
---@param functions table<string, table>
---@return { name: string, input: string|table }[]
local function mentions_in(prompt, functions)
  local mentions = {}
  for name, input in prompt:gmatch("#([^%s:]+):`([^`]+)`") do
    table.insert(mentions, functions[name] and { name = name, input = input })
  end
  for name, input in prompt:gsub("#[^%s:]+:`[^`]+`", ""):gmatch("#([^%s:]+):?([^%s`]*)") do
    table.insert(mentions, functions[name] and { name = name, input = input })
  end
  for uri in prompt:gmatch("##(%S+)") do
    for name, spec in pairs(functions) do
      local input = spec.uri and require("CopilotChat.functions").match_uri(uri, spec.uri)
      table.insert(mentions, input and { name = name, input = input } or nil)
    end
  end
  return mentions
end

--- An attachment's message, in which the plugin numbers the lines.
---@param resource table
---@return table
local function attachment(resource)
  local lines = vim.split(resource.data, "\n", { plain = true })
  local first = vim.tbl_get(resource, "annotations", "start_line") or 1
  local numbered = "%" .. #tostring(#lines) .. "d: %s"
  for index, line in ipairs(lines) do
    lines[index] = numbered:format(first + index - 1, line)
  end
  local filetype =
    require("CopilotChat.utils.files").mimetype_to_filetype(resource.mimetype or "text")
  local fence = ("```%s path=%s start_line=%d end_line=%d"):format(
    filetype,
    resource.name or "",
    first,
    first + #lines - 1
  )
  local parts = { "# " .. resource.uri, fence, table.concat(lines, "\n"), "```" }
  return { role = "user", content = table.concat(parts, "\n") }
end

--- Within plenary's coroutine: what one mention attaches. A name that is half typed gives nothing.
---@param mention { name: string, input: string|table }
---@param spec table
---@return table[] resources
local function resolve(mention, spec)
  local functions = require("CopilotChat.functions")
  local input = functions.parse_input(mention.input, functions.parse_schema(spec))
  if mention.name ~= "file" then
    local ok, resources = pcall(spec.resolve, input, require("CopilotChat").chat:get_source())
    return ok and resources or {}
  end
  -- The plugin caches a file by the second in which it was saved. Reading it through the plugin
  -- now could make it send this text in place of a newer one.
  local stat = input.path and vim.uv.fs_stat(input.path)
  local is_file = stat and stat.type == "file"
  local data = is_file and require("CopilotChat.utils.files").read_file(input.path)
  require("CopilotChat.utils").schedule_main()
  local is_text = data and not data:find("\0", 1, true)
  return is_text and { { uri = "file://" .. input.path, name = input.path, data = data } } or {}
end

--- Within plenary's coroutine: the messages for what a prompt attaches.
---@param prompt string
---@param config table
---@param waiting_calls table<string, true> The ids of the tool calls that have no result yet.
---@param hidden string[]
---@return table[]
local function attachments_of(prompt, config, waiting_calls, hidden)
  local defaults = type(config.resources) == "string" and { config.resources } or config.resources
  for _, default in ipairs(defaults or {}) do
    prompt = ("#%s\n%s"):format(default, prompt)
  end
  local attachments, seen = {}, {}
  for _, mention in ipairs(mentions_in(prompt, config.functions)) do
    local spec = config.functions[mention.name]
    if PLAIN_FUNCTIONS[mention.name] and not waiting_calls[mention.input] then
      for _, resource in ipairs(resolve(mention, spec)) do
        if not seen[resource.uri] and resource.data ~= "" then
          seen[resource.uri] = true
          table.insert(attachments, attachment(resource))
        end
      end
    elseif spec.uri or waiting_calls[mention.input] then
      table.insert(hidden, "#" .. mention.name)
    end
  end
  return attachments
end

--- Within a task: removes what the plugin will leave out to stay within a model's limit. It first
--- sets room aside for the system prompt, the draft and the first attachment, and then counts the
--- last two again.
---@param chat { system: string, history: table[], attachments: table[] }
---@param model table
---@return string? warning
local function drop_over_limit(chat, model)
  local tokenizer = require("omnitok.models").load(model.tokenizer or "o200k_base"):await()
  local is_guess = not (tokenizer and require("CopilotChat.tiktoken").tiktoken_core)
  local function size(message)
    local text = message and message.content or ""
    return is_guess and math.ceil(#text / 4) or task.await(tokenizer.native:count_later(text))
  end
  local history, attachments = chat.history, chat.attachments
  local room = model.max_input_tokens - size({ content = chat.system })
  room = room - size(history[#history]) - size(attachments[1])
  local sizes, dropped_count = vim.tbl_map(size, history), 0
  for _, count in ipairs(sizes) do
    room = room - count
  end
  while room < 0 and history[2] do
    table.remove(history, 1)
    room, dropped_count = room + table.remove(sizes, 1), dropped_count + 1
  end
  for index, message in ipairs(attachments) do
    room = room - size(message)
    if room < 0 then
      chat.attachments = vim.list_slice(attachments, 1, index - 1)
      return "drops " .. figures.counted(#attachments - index + 1, "attachment")
    end
  end
  return dropped_count > 0 and "drops " .. figures.counted(dropped_count, "message") or nil
end

--- Within plenary's coroutine: the parts of the request.
---@param hidden string[]
---@return { system: string, history: table[], attachments: table[], tools: table[] }
local function read_chat(hidden)
  local plugin, prompts = require("CopilotChat"), require("CopilotChat.prompts")
  local history, waiting_calls = vim.list_slice(plugin.chat:get_messages()), {}
  local draft = history[1] and history[#history].role == "user" and table.remove(history).content
  for _, call in ipairs(history[1] and history[#history].tool_calls or {}) do
    waiting_calls[call.id] = true
  end

  -- A line that starts with `> ` is sticky, and is sent without that mark.
  local config, prompt = prompts.resolve_prompt((("\n" .. (draft or "")):gsub("\n> ", "\n")))
  -- The plugin would add the draft's tools to the user's own list.
  local tools, rest = prompts.resolve_tools(
    prompt,
    vim.tbl_extend("force", config, { tools = vim.deepcopy(config.tools) })
  )
  require("CopilotChat.utils").schedule_main()
  drafted = { name = config.model, default = plugin.config.model }
  rest = rest:gsub("%$([^%s:]+)", function(id)
    if known_model(id) or require("omnitok.library").require().is_built_in(id) then
      drafted.name = id
      return ""
    end
  end)
  table.insert(history, { role = "user", content = vim.trim(rest) })
  local attachments = attachments_of(rest, config, waiting_calls, hidden)
  local system = vim.trim(config.system_prompt or "")
  return { system = system, history = history, attachments = attachments, tools = tools }
end

function M.request()
  local hidden = {}
  local chat = await_async(function()
    return read_chat(hidden)
  end)
  local model = known_model(model_id()) or { id = model_id(), provider = "copilot", tools = true }
  local warning = model.max_input_tokens and drop_over_limit(chat, model)
  local messages = { { role = "system", content = chat.system } }
  vim.list_extend(vim.list_extend(messages, chat.attachments), chat.history)
  local provider = require("CopilotChat").config.providers[model.provider]
  local body = provider.prepare_input(vim.deepcopy(messages), { model = model, tools = chat.tools })
  return { body = body, hidden = hidden, window = model.max_input_tokens, warning = warning }
end

return M
