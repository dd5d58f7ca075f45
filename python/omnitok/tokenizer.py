"""`Tokenizer`, the class that users hold. It checks arguments and calls its backend."""

from __future__ import annotations

import sys

from omnitok.encoding import BaseTokenizer, Encoding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Callable, Iterable
    from typing import Any, Literal, Self, SupportsIndex, overload

    from omnitok import _native
    from omnitok._fallback.adapter import Adapter
    from omnitok._fallback.adapter.decoder import StreamDecoder
    from omnitok._fallback.adapter.document import Document
    from omnitok._fallback.chat import FallbackChats
    from omnitok.backends.vocab import Vocab
    from omnitok.chat.model import Model
    from omnitok.chat.training import ChatEncoding
    from omnitok.chunk import Chunk
    from omnitok.column import Texts
    from omnitok.reference import Reference
    from omnitok.request import RequestCount


class Tokenizer(BaseTokenizer):
    """A model's tokenizer, from `from_pretrained`. It is immutable and safe to share.

    Text is `str` or `bytes`. Invalid UTF-8 and lone surrogates count as U+FFFD. A method that runs
    out of memory raises `MemoryError`. The examples use `tok = from_pretrained("gpt-4o")`.

    Every method that takes text has the same two options:

    - `parse_special`: whether text such as `<|endoftext|>` is its special token. By default it
      is ordinary text for OpenAI's models, Claude and Gemini, as their services bill it, and it
      is the token for an open model. Pass `False` for text from strangers.
    - `add_special_tokens`: whether to add what the model expects around a text, such as BOS.
    """

    __slots__ = (
        "__weakref__",
        "_backend",
        "_backend_name",
        "_connected",
        "_model",
        "_pickled",
        "_reference",
    )
    _backend: _native.Tokenizer | Adapter
    _backend_name: str
    _connected: _native.Chats | FallbackChats | None
    _model: Model | None
    _pickled: Callable[[Reference, str], tuple[Any, ...]] | None
    _reference: Reference

    def __new__(
        cls,
        reference: Reference,
        backend_name: str,
        backend: _native.Tokenizer | Adapter,
        pickled: Callable[[Reference, str], tuple[Any, ...]] | None = None,
    ) -> Self:
        self = super().__new__(cls, backend)
        self._reference = reference
        self._backend_name = backend_name
        self._backend = backend
        self._pickled = pickled
        self._model = self._connected = None
        return self

    @property
    def _chat_model(self) -> Model:
        """What the model's files say about its chats."""
        if self._model is None:
            from omnitok.chat.model import Model

            self._model = Model(self._reference, self._backend_name, self._backend)
        return self._model

    @property
    def _chats(self) -> _native.Chats | FallbackChats:
        """What answers for the model's chats and requests, on any backend."""
        if self._connected is None:
            from omnitok.chat import connect

            self._connected = connect(self._chat_model, self._backend_name, self._backend)
        return self._connected

    @property
    def name(self) -> str:
        """The name that the tokenizer was loaded by. A URL loses its password and its query."""
        return self._reference.shown()

    @property
    def backend(self) -> str:
        """What runs it: `native`, `tiktoken`, `tokenizers`, `python`, `remote` or a mode's name."""
        return self._backend_name

    @property
    def exact(self) -> bool:
        """False if the model's own tokenizer is not published, so that counts are estimates."""
        return self._backend.exact

    @property
    def engine(self) -> str:
        """What computes the ids within the backend: `omnitok`, another library or a server."""
        return self._backend.engine

    @property
    def context_window(self) -> int | None:
        """The most tokens that the model takes as input, or `None` if that is unknown."""
        return self._backend.context_window

    @property
    def vocab(self) -> _native.Vocab | Vocab:
        """The model's tokens, by id and by text."""
        return self._backend.vocab

    @property
    def _core(self) -> _native.Tokenizer | None:
        """The native tokenizer, for the extension's own functions. Other backends have none."""
        return self._backend if self._backend_name == "native" else None  # type: ignore[return-value]

    def document(
        self,
        text: str | bytes = "",
        *,
        parse_special: bool | None = None,
        add_special_tokens: bool = False,
    ) -> _native.Document | Document:
        """Make a document, which keeps its count up to date by encoding only around each edit.

        >>> document = tok.document("Hello, world!")
        >>> document.replace(7, 12, "wide world")
        >>> document.num_tokens
        5

        Raises:
            TypeError: `text` is neither `str` nor `bytes`.
        """
        return self._backend.document(text, parse_special, add_special_tokens)

    def encode_array(
        self,
        text: str | bytes,
        *,
        parse_special: bool | None = None,
        add_special_tokens: bool = False,
    ) -> array[int]:
        """Encode a text into a `uint32` array, which `numpy.asarray` takes without a copy.

        >>> tok.encode_array("Hello, world!")
        array('I', [13225, 11, 2375, 0])

        Raises:
            TypeError: `text` is neither `str` nor `bytes`.
        """
        return self._backend.encode_array(text, parse_special, add_special_tokens)

    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        parse_special: bool | None = None,
        add_special_tokens: bool = False,
    ) -> list[Encoding]:
        """Encode many texts on all cores, and return the results in order.

        >>> [encoding.tokens for encoding in tok.encode_batch(["Hello", "Hello,"])]
        [[13225], [13225, 11]]

        Raises:
            TypeError: `texts` is a single text, or holds something other than text.
        """
        if core := self._core:
            return core.encode_batch(_batch(texts), parse_special, add_special_tokens)
        options = parse_special, add_special_tokens
        return [Encoding(*self._backend.encode(text, *options)) for text in _batch(texts)]

    def count_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        parse_special: bool | None = None,
        add_special_tokens: bool = False,
    ) -> list[int]:
        """Count the tokens of many texts on all cores, and return the counts in order.

        >>> tok.count_batch(["one", "two words"])
        [1, 2]

        Raises:
            TypeError: `texts` is a single text, or holds something other than text.
        """
        return self._backend.count_batch(_batch(texts), parse_special, add_special_tokens)

    def count_column(
        self, texts: Texts, *, parse_special: bool | None = None, add_special_tokens: bool = False
    ) -> _native.CountColumn:
        """Count the tokens in each row of an Arrow column or a sequence. Returns an Arrow array.

        >>> tok.count_column(["Hello, world!", None]).tolist()
        [4, None]

        Raises:
            TypeError: The column does not hold text.
            UnsupportedError: The backend is not `native`.
        """
        from omnitok import column

        return column.count_column(self._backend, texts, parse_special, add_special_tokens)

    def encode_column(
        self, texts: Texts, *, parse_special: bool | None = None, add_special_tokens: bool = False
    ) -> _native.IdColumn:
        """Encode each row of an Arrow column or a sequence. Returns an Arrow array of lists.

        The result also has all the ids as one flat buffer, `ids`, and the rows' `offsets` in it.

        >>> tok.encode_column(["Hello,", None]).tolist()
        [[13225, 11], None]

        Raises:
            TypeError: The column does not hold text.
            UnsupportedError: The backend is not `native`.
        """
        from omnitok import column

        return column.encode_column(self._backend, texts, parse_special, add_special_tokens)

    def model_inputs(
        self,
        texts: Texts,
        pairs: Texts | None = None,
        *,
        max_tokens: int | None = None,
        truncate: Literal["longest_first", "only_first", "only_second"] | None = None,
        truncate_side: Literal["left", "right"] | None = None,
        stride: int | None = None,
        pad: Literal["longest", "max", "none"] = "longest",
        pad_side: Literal["left", "right"] | None = None,
        offsets: bool = False,
        parse_special: bool | None = None,
        add_special_tokens: bool = True,
    ) -> dict[str, Any]:
        """Turn texts, or pairs of texts, into the arrays that a model of transformers takes.

        `max_tokens` truncates each row. A `stride` keeps what does not fit as more rows, each of
        which repeats that many tokens. With `pad="none"`, the rows are lists.

        >>> tok.model_inputs(["Hello, world!", "Hello"], max_tokens=3, pad="none")["input_ids"]
        [[13225, 11, 2375], [13225]]

        Raises:
            LimitError: A row is longer than the context window, and neither `max_tokens` nor
                `stride` was given.
            ValueError: A row is null, or the options leave a text no room.
        """
        from omnitok import column

        options = {
            "max_tokens": None if max_tokens is None else _token_count("max_tokens", max_tokens),
            "truncate": truncate,
            "truncate_side": truncate_side,
            "stride": None if stride is None else _token_count("stride", stride),
            "pad": pad,
            "pad_side": pad_side,
            "offsets": bool(offsets),
            "parse_special": parse_special,
            "add_special_tokens": bool(add_special_tokens),
        }
        return column.model_inputs(self._backend, texts, pairs, options)

    def offsets(
        self,
        text: str | bytes,
        *,
        parse_special: bool | None = None,
        add_special_tokens: bool = False,
    ) -> list[tuple[int, int]]:
        """Find where each token lies in the text, as `(start, end)` in characters.

        If a character takes several tokens, each of them covers the whole character.

        >>> tok.offsets("Hello, world!")
        [(0, 5), (5, 6), (6, 12), (12, 13)]

        Raises:
            TypeError: `text` is neither `str` nor `bytes`.
            UnsupportedError: The backend gives no offsets.
        """
        return self._backend.offsets(text, parse_special, add_special_tokens)

    def decode(self, ids: Iterable[SupportsIndex], *, skip_special_tokens: bool = False) -> str:
        """Decode ids into text. A character that is cut off becomes U+FFFD.

        >>> tok.decode([13225, 11])
        'Hello,'

        Raises:
            ValueError: An id is not in the vocabulary.
        """
        return self._backend.decode(ids, skip_special_tokens)

    def decode_batch(
        self,
        rows: Iterable[Iterable[SupportsIndex]] | _native.IdColumn,
        *,
        skip_special_tokens: bool = False,
    ) -> list[str]:
        """Decode each row of a list, an array or an Arrow column.

        >>> tok.decode_batch([[13225, 11], [0]])
        ['Hello,', '!']

        Raises:
            ValueError: A row is null, or an id is not in the vocabulary.
            UnsupportedError: The backend is not `native`.
        """
        from omnitok import column

        return column.decode_batch(self._backend, rows, skip_special_tokens)

    def decode_bytes(
        self, ids: Iterable[SupportsIndex], *, skip_special_tokens: bool = False
    ) -> bytes:
        """Decode ids into bytes, which may start or end inside a character.

        >>> tok.decode_bytes([13225, 11])
        b'Hello,'

        Raises:
            ValueError: An id is not in the vocabulary.
        """
        return self._backend.decode_bytes(ids, skip_special_tokens)

    def stream_decoder(
        self, prompt: Iterable[SupportsIndex] = (), *, skip_special_tokens: bool = False
    ) -> _native.StreamDecoder | StreamDecoder:
        """Make a decoder for ids that arrive one at a time, after the ids in `prompt`.

        Its `push(id)` returns the text that the id completes, and `finish()` returns the rest.

        >>> decoder = tok.stream_decoder([13225])
        >>> decoder.push(11), decoder.push(2375), decoder.finish()
        (',', ' world', '')

        Raises:
            ValueError: An id is not in the vocabulary.
        """
        return self._backend.stream_decoder(prompt, skip_special_tokens)

    def fits(
        self,
        text: str | bytes,
        max_tokens: int,
        *,
        parse_special: bool | None = None,
        add_special_tokens: bool = False,
    ) -> bool:
        """Tell whether a text has at most `max_tokens` tokens. It stops reading once it knows.

        >>> tok.fits("Hello, world!", 4), tok.fits("Hello, world!", 3)
        (True, False)

        Raises:
            ValueError: `max_tokens` is negative.
        """
        max_tokens = _token_count("max_tokens", max_tokens)
        return self._backend.fits(text, max_tokens, parse_special, add_special_tokens)

    def truncate(
        self,
        text: str | bytes,
        max_tokens: int,
        *,
        keep: Literal["start", "end", "ends"] = "start",
        ellipsis: str = "",
        parse_special: bool | None = None,
        add_special_tokens: bool = False,
    ) -> str:
        """Shorten a text to at most `max_tokens` tokens, keeping its start, its end or both ends.

        `ellipsis` marks the cut, and counts towards `max_tokens`.

        >>> tok.truncate("One two three four five", 3, keep="end", ellipsis="…")
        '… four five'

        Raises:
            ValueError: `max_tokens` has no room for the ellipsis or the added special tokens.
        """
        max_tokens = _token_count("max_tokens", max_tokens)
        options = keep, ellipsis, parse_special, add_special_tokens
        return self._backend.truncate(text, max_tokens, *options)

    def chunk(
        self,
        text: str | bytes,
        max_tokens: int,
        *,
        overlap: int = 0,
        format: Literal["text", "markdown", "code"] = "text",
        parse_special: bool | None = None,
        add_special_tokens: bool = False,
    ) -> list[Chunk]:
        """Cut a text into parts of at most `max_tokens` tokens, and lose none of it.

        Each part starts with at most `overlap` tokens of the one before. Parts end at paragraphs
        where they can, and otherwise at sentences, lines and words. Markdown's parts end at
        sections and blocks first, and code's end between the outermost blocks that fit.

        >>> [chunk.text for chunk in tok.chunk("It rains. We stay at home.", 6)]
        ['It rains.', ' We stay at home.']

        Raises:
            ValueError: `max_tokens` has no room for a character, or is not more than `overlap`.
        """
        from omnitok.chunk import Chunk

        sizes = _token_count("max_tokens", max_tokens), _token_count("overlap", overlap)
        whole = text.decode(errors="replace") if isinstance(text, bytes) else text
        found = self._backend.chunk(whole, *sizes, format, parse_special, add_special_tokens)
        return [
            Chunk(whole[start:end], start, end, count, tuple(headings))
            for (start, end), count, headings in found
        ]

    def count_request(self, body: object, *, skip_unknown: bool = False) -> RequestCount:
        """Count a whole request's input tokens, and tell where they go.

        `body` is for Chat Completions, Responses, Anthropic's Messages, Gemini or Bedrock's
        Converse. It may be a dict, JSON, or whatever that API's SDK takes.

        >>> tok.count_request({"messages": [{"role": "user", "content": "Hello"}]})
        RequestCount(total=8, exact=False)

        Raises:
            UnsupportedError: The body holds what cannot be counted offline, such as audio. With
                `skip_unknown`, its path is listed in `skipped` instead.
            ValueError: The body is malformed.
        """
        from omnitok._sdk import as_sent
        from omnitok.request import RequestCount

        total, exact, skipped, parts = self._chats.count_request(as_sent(body), bool(skip_unknown))
        return RequestCount(self.name, total, exact, skipped, parts.rows)

    def trim_request(
        self,
        body: object,
        max_tokens: int,
        *,
        keep: Literal["ends", "end"] = "ends",
        free_at_least: int = 0,
        skip_unknown: bool = False,
    ) -> dict[str, Any]:
        """Shorten a request's history until it fits in `max_tokens`. Returns a copy.

        The oldest tool results are cleared first, and then the oldest calls and turns go. The
        first and the last user message stay, and so does the newest call with its result.
        `keep="end"` only drops the oldest turns. With `free_at_least`, it cuts in batches of that
        many tokens, so that the provider's cache keeps hitting as the history grows.

        >>> said = [{"role": "user", "content": text} for text in ("Hi! " * 50, "Bye!")]
        >>> tok.trim_request({"messages": said}, 50, keep="end")
        {'messages': [{'role': 'user', 'content': 'Bye!'}]}

        Raises:
            ValueError: What must stay does not fit, or the body is malformed.
            UnsupportedError: The body holds what `count_request` cannot count.
        """
        from omnitok._sdk import trimmed

        sizes = _token_count("max_tokens", max_tokens), _token_count("free_at_least", free_at_least)
        options = sizes[0], keep, sizes[1], bool(skip_unknown)
        return trimmed(body, lambda sent: self._chats.trim_request(sent, *options))

    def count_messages(
        self,
        messages: Iterable[object],
        *,
        tools: Iterable[object] | None = None,
        parse_special: bool = False,
        **template_options: Any,
    ) -> int:
        """Count a chat as a prompt, with its tools and the opening of the reply.

        It takes the options of `apply_chat_template`, and also works for hosted models.

        >>> from_pretrained("gpt-4o").count_messages([{"role": "user", "content": "Hello"}])
        8

        Raises:
            UnsupportedError: The chat holds what cannot be counted, such as audio, or tools that
                the model's template leaves out.
            ValueError: The chat is malformed, or the template refuses it.
        """
        from omnitok._sdk import tools_as_sent

        tools = tools_as_sent(tools)
        return self._chats.count_messages((messages, tools, parse_special, template_options))

    if TYPE_CHECKING:

        @overload
        def apply_chat_template(
            self,
            messages: Iterable[object],
            *,
            tools: Iterable[object] | None = None,
            tokenize: Literal[False] = False,
            add_generation_prompt: bool = False,
            parse_special: bool = False,
            **template_options: Any,
        ) -> str: ...

        @overload
        def apply_chat_template(
            self,
            messages: Iterable[object],
            *,
            tools: Iterable[object] | None = None,
            tokenize: Literal[True],
            add_generation_prompt: bool = False,
            parse_special: bool = False,
            **template_options: Any,
        ) -> list[int]: ...

        @overload
        def apply_chat_template(
            self,
            messages: Iterable[object],
            *,
            tools: Iterable[object] | None = None,
            tokenize: bool,
            add_generation_prompt: bool = False,
            parse_special: bool = False,
            **template_options: Any,
        ) -> str | list[int]: ...

    def apply_chat_template(
        self,
        messages: Iterable[object],
        *,
        tools: Iterable[object] | None = None,
        tokenize: bool = False,
        add_generation_prompt: bool = False,
        parse_special: bool = False,
        **template_options: Any,
    ) -> str | list[int]:
        """Write a chat as an open model reads it: as text, or with `tokenize` as ids.

        A special token's text in a message stays text in the ids, unless `parse_special`.
        `chat_template` replaces the model's template, and any other option is a variable of it.

        >>> tok = from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
        >>> tok.apply_chat_template([{"role": "system", "content": "Be brief."}])
        '<|im_start|>system\\nBe brief.<|im_end|>\\n'

        Raises:
            UnsupportedError: The model has no published chat format, or the chat is not all text.
            ValueError: The chat is malformed, or the template refuses it.
            FormatError: The template is not valid Jinja.
            LimitError: The template takes too much time or memory.
        """
        options = {**template_options, "add_generation_prompt": add_generation_prompt}
        write = self._chats.prompt_ids if tokenize else self._chats.prompt_text
        return write((messages, tools, parse_special, options))

    def encode_chat(
        self,
        messages: Iterable[object],
        *,
        tools: Iterable[object] | None = None,
        parse_special: bool = False,
        **template_options: Any,
    ) -> ChatEncoding:
        """Encode a finished chat for training, with a mask of what the assistant wrote.

        It takes the options of `apply_chat_template`. A reply with `"weight": 0` is not marked.

        >>> tok = from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
        >>> chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
        >>> tokens, mask = tok.encode_chat(chat)
        >>> tok.decode(id for id, is_said in zip(tokens, mask) if is_said)
        '4<|im_end|>'

        Raises:
            ValueError: The chat has no reply to train on, or the template refuses it.
            UnsupportedError: The template leaves out a reply, a call, a result or the tools.
        """
        from omnitok.chat.training import ChatEncoding

        chat = messages, tools, parse_special, template_options
        return ChatEncoding(*self._chats.encode_chat(chat))

    @property
    def _fingerprint(self) -> str:
        """A hash of the model, by which a pickle knows that it has found the same one."""
        return self._backend.fingerprint

    def __reduce__(self) -> tuple[Any, ...]:
        if self._pickled is None:
            raise TypeError("only a tokenizer from from_pretrained can be pickled")
        return self._pickled(self._reference, self._fingerprint)

    def __copy__(self) -> Tokenizer:
        return self

    def __deepcopy__(self, memo: object) -> Tokenizer:
        return self

    def __repr__(self) -> str:
        remark = "" if self.exact else ", an estimate"
        return f"<omnitok.Tokenizer {self._reference.shown()!r}{remark}>"


def _token_count(name: str, value: SupportsIndex) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if (count := value.__index__()) < 0:
        raise ValueError(f"{name} must be 0 or more, not {count}")
    return min(count, sys.maxsize)


def _batch(texts: Iterable[str | bytes]) -> list[str | bytes]:
    if isinstance(texts, str | bytes):
        raise TypeError("texts must be several texts, not one: put it in a list")
    return list(texts)
