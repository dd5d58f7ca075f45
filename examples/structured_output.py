"""SmolLM2 fills in a JSON schema, streamed, with logprobs.

    pip install '.[grammar]' huggingface_hub
    python examples/structured_output.py "Describe the city of Kyoto."

The first run downloads 270 MB of weights. The JSON goes to standard output, the rest to stderr.
"""

import math
import sys

import numpy as np
from llama import Llama, log_softmax

import omnitok
from omnitok.grammar import GuidanceBackend, apply_token_bitmask
from omnitok.logprobs import LogprobsProcessor

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ALTERNATIVES = 3
# Every value is bounded, and so is the whitespace, so the output must end.
SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "maxLength": 30},
        "country": {"type": "string", "maxLength": 30},
        "population": {"type": "integer", "minimum": 1, "maximum": 99_999_999},
        "is_capital": {"type": "boolean"},
    },
    "required": ["city", "country", "population", "is_capital"],
    "additionalProperties": False,
    "x-guidance": {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "},
}


def main(question: str = "Describe the city of Paris.") -> None:
    model = Llama(MODEL)
    tok = omnitok.from_pretrained(MODEL)
    messages = [{"role": "user", "content": f"{question} Answer in JSON."}]
    prompt = tok.apply_chat_template(messages, tokenize=True, add_generation_prompt=True)

    backend = GuidanceBackend(tok, vocab_size=model.config["vocab_size"])
    grammar = backend.compile_grammar("json", SCHEMA)
    mask = backend.allocate_token_bitmask(1)
    decoder = tok.stream_decoder(prompt, skip_special_tokens=True)
    processor = LogprobsProcessor(tok, logprobs=ALTERNATIVES, prompt=prompt)

    unseen = prompt
    while not grammar.is_terminated():
        logits = model.feed(unseen)
        logprobs = log_softmax(logits)  # the model's own opinion, before the mask
        grammar.fill_bitmask(mask, 0)
        apply_token_bitmask(logits, mask)
        token = int(logits.argmax())
        if not grammar.accept_tokens([token]):
            sys.exit(f"The grammar failed: {grammar.error}")

        row = [token, *np.argsort(-logprobs)[:ALTERNATIVES]]
        rank = 1 + np.count_nonzero(logprobs > logprobs[token])
        processor.update_sample([row], [logprobs[row]], [rank])
        print(decoder.push(token), end="", flush=True)
        unseen = [token]
    print(decoder.finish(), flush=True)

    for entry in processor.openai_content():
        likeliest = ", ".join(repr(top["token"]) for top in entry["top_logprobs"])
        chance = math.exp(entry["logprob"])
        print(f"{entry['token']!r:>14} {chance:6.1%}   likeliest: {likeliest}", file=sys.stderr)
    print(f"cumulative logprob: {processor.cumulative_logprob:.2f}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:2])
