"""A Llama-style model in plain numpy: just enough to get logits from SmolLM2's weights."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


class Llama:
    """One sequence through a model with BF16 weights and tied embeddings."""

    def __init__(self, repo: str) -> None:
        self.config = json.loads(Path(hf_hub_download(repo, "config.json")).read_text())
        self._weights = _read_safetensors(hf_hub_download(repo, "model.safetensors"))
        self._head_size = self.config["hidden_size"] // self.config["num_attention_heads"]
        empty = np.empty((self.config["num_key_value_heads"], 1, 0, self._head_size), np.float32)
        self._keys = [empty] * self.config["num_hidden_layers"]
        self._values = [empty] * self.config["num_hidden_layers"]

    def feed(self, ids: list[int]) -> Floats:
        """Append tokens to the sequence, and give the logits of the next."""
        embeddings = self._weights["embed_tokens"]
        x = embeddings[ids]
        for layer in range(len(self._keys)):
            x += self._attend(layer, self._norm(x, f"layers.{layer}.input_layernorm"))
            x += self._mlp(layer, self._norm(x, f"layers.{layer}.post_attention_layernorm"))
        return embeddings @ self._norm(x[-1], "norm")

    def _norm(self, x: Floats, name: str) -> Floats:
        mean_square = (x * x).mean(-1, keepdims=True)
        return x / np.sqrt(mean_square + self.config["rms_norm_eps"]) * self._weights[name]

    def _mlp(self, layer: int, x: Floats) -> Floats:
        gate, up, down = (
            self._weights[f"layers.{layer}.mlp.{name}_proj"] for name in ("gate", "up", "down")
        )
        half = x @ gate.T / 2
        return (half * (1 + np.tanh(half)) * (x @ up.T)) @ down.T  # SiLU, with no overflow

    def _attend(self, layer: int, x: Floats) -> Floats:
        *projections, output = (self._weights[f"layers.{layer}.self_attn.{n}_proj"] for n in "qkvo")
        group_count, _, past, size = self._keys[layer].shape
        # Each is (group, head within the group, position, feature).
        query, key, value = (
            (x @ weight.T).reshape(len(x), group_count, -1, size).transpose(1, 2, 0, 3)
            for weight in projections
        )
        positions = np.arange(past, past + len(x))
        keys = np.concatenate([self._keys[layer], self._rotate(key, positions)], axis=2)
        values = np.concatenate([self._values[layer], value], axis=2)
        self._keys[layer], self._values[layer] = keys, values

        scores = self._rotate(query, positions) @ keys.swapaxes(2, 3) / size**0.5
        scores[..., np.arange(past + len(x)) > positions[:, None]] = -np.inf
        mixed = np.exp(log_softmax(scores)) @ values
        return mixed.transpose(2, 0, 1, 3).reshape(len(x), -1) @ output.T

    def _rotate(self, x: Floats, positions: NDArray[np.int_]) -> Floats:
        speeds = self.config["rope_theta"] ** (-np.arange(0, self._head_size, 2) / self._head_size)
        angles = np.outer(positions, speeds).astype(np.float32)
        cos, sin = np.cos(angles), np.sin(angles)
        first, second = np.split(x, 2, axis=-1)
        return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def _read_safetensors(path: str) -> dict[str, Floats]:
    file = np.memmap(path, np.uint8, "r").view(np.ndarray)
    body = 8 + int.from_bytes(file[:8].tobytes(), "little")
    header = json.loads(file[8:body].tobytes())
    header.pop("__metadata__", None)
    weights = {}
    for name, tensor in header.items():
        start, end = tensor["data_offsets"]
        # BF16 is the upper half of a float32.
        widened = np.left_shift(file[body + start : body + end].view("<u2"), 16, dtype=np.uint32)
        short_name = name.removeprefix("model.").removesuffix(".weight")
        weights[short_name] = widened.view(np.float32).reshape(tensor["shape"])
    return weights
