"""Chats: the prompt that a model sees for some messages, and the size of a whole request."""

from omnitok.chat.prompt import apply_chat_template as apply_chat_template
from omnitok.chat.request import count_messages as count_messages
from omnitok.chat.request import count_request as count_request
from omnitok.chat.request import trim_request as trim_request
