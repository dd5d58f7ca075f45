-- The parts of CopilotChat.nvim that omnitok uses, as version 4.7 has them. The buffer is the draft.
local buf, loaded = vim.api.nvim_get_current_buf(), package.loaded

local function forbidden()
  vim.notify("a function was run")
end

local config = {
  model = "claude-sonnet-4.5",
  system_prompt = "Be brief.",
  functions = {
    bash = { resolve = forbidden },
    url = { uri = "https://{url}", resolve = forbidden },
    file = { uri = "file://{path}", resolve = forbidden },
  },
  providers = {
    copilot = {
      prepare_input = function(messages)
        return { messages = messages }
      end,
    },
  },
}

local chat = { history = {} }

function chat.get_source()
  return {}
end

function chat:get_messages()
  local draft = table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, true), "\n")
  return vim.list_extend(vim.list_slice(self.history), { { role = "user", content = draft } })
end

local models = {
  { id = "claude-sonnet-4.5", provider = "copilot", max_input_tokens = 1000 },
  { id = "gpt-5", provider = "copilot", max_input_tokens = 1000 },
}

loaded.CopilotChat = { config = config, chat = chat }
loaded["CopilotChat.client"] = { provider_cache = { copilot = { models = models } } }
loaded["CopilotChat.tiktoken"] = { tiktoken_core = select(2, pcall(require, "tiktoken_core")) }
if type(loaded["CopilotChat.tiktoken"].tiktoken_core) ~= "table" then
  loaded["CopilotChat.tiktoken"].tiktoken_core = nil
end
loaded["CopilotChat.utils"] = { schedule_main = function() end }
loaded["CopilotChat.utils.files"] = {
  read_file = function(path)
    return io.open(path):read("*a")
  end,
  mimetype_to_filetype = function()
    return "text"
  end,
}
loaded["CopilotChat.functions"] = {
  parse_schema = function() end,
  parse_input = function(input)
    return { path = input }
  end,
}
loaded["CopilotChat.prompts"] = {
  resolve_prompt = function(prompt)
    return config, prompt
  end,
  resolve_tools = function(prompt)
    return {}, prompt
  end,
}
loaded["plenary.async"] = {
  run = function(body)
    vim.schedule(body)
  end,
}
vim.bo.filetype = "copilot-chat"
