"""Mistral's chats, which mistral-common assembles as ids when the core calls back."""

from __future__ import annotations

import json
import re
import tempfile
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omnitok._fallback.faults import is_panic
from omnitok.errors import FormatError, LimitError, UnsupportedError

if TYPE_CHECKING:
    from omnitok._native import Tokenizer


class Assembler:
    """Runs mistral-common for one model."""

    def __init__(self, name: str, tokenizer: Tokenizer) -> None:
        self._name, self._tokenizer = name, tokenizer

    def assemble(self, chat: str, parse_special: bool) -> list[int]:
        """Return the prompt's ids. `chat` is JSON with the arguments of `from_openai`."""
        library = self._parsing_special if parse_special else self._library
        from mistral_common.exceptions import MistralCommonException
        from mistral_common.protocol.instruct.request import ChatCompletionRequest

        try:
            request = ChatCompletionRequest.from_openai(**json.loads(chat))
            ids: list[int] = library.encode_chat_completion(request).tokens
        except RecursionError:
            raise LimitError("the chat is nested too deeply for mistral-common") from None
        except (MistralCommonException, ValueError, KeyError, AssertionError) as error:
            raise ValueError(f"mistral-common refuses these messages: {error!r}") from error
        except BaseException as error:
            if not is_panic(error):
                raise
            raise LimitError(f"mistral-common gives up on these messages: {error}") from error
        return ids

    def decode(self, ids: list[int]) -> str:
        """Return the text of ids that `assemble` gave."""
        from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy

        return str(self._library.decode(ids, SpecialTokenPolicy.KEEP))

    @cached_property
    def _library(self) -> Any:
        try:
            from mistral_common.exceptions import MistralCommonException
            from mistral_common.protocol.instruct.validator import ValidationMode
            from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

            # mistral-common reads only a file, and takes its kind and its version from the name.
            name = Path(self._tokenizer.path or "").name
            name = name if re.search(r"\.model(\.v\w+)?$", name) else "tekken.json"
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, name)
                path.write_bytes(self._tokenizer.info.mistral_file() or b"")
                return MistralTokenizer.from_file(path, ValidationMode.agnostic)
        except ImportError as error:
            raise UnsupportedError(
                f"the chats of {self._name!r} are assembled by mistral-common; "
                f"install omnitok[mistral] ({error})"
            ) from None
        except (MistralCommonException, ValueError, KeyError, AssertionError, OSError) as error:
            raise FormatError(f"mistral-common cannot read {self._name!r}: {error!r}") from error

    @cached_property
    def _parsing_special(self) -> Any:
        """A copy that has omnitok encode each text, since mistral-common never parses tokens."""
        library = _shallow_copy(self._library)
        instruct = library.instruct_tokenizer = _shallow_copy(library.instruct_tokenizer)
        plain = instruct.tokenizer = _shallow_copy(instruct.tokenizer)

        def encode(s: str, bos: bool, eos: bool) -> list[int]:
            ids, _ = self._tokenizer.encode(s, True, False)
            return [*[plain.bos_id] * bos, *ids, *[plain.eos_id] * eos]

        plain.encode = encode
        return library


def _shallow_copy(value: Any) -> Any:
    """Copy an object without `copy.copy`, for which mistral-common reads its file again."""
    copy = object.__new__(type(value))
    vars(copy).update(vars(value))
    return copy
