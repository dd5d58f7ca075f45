"""Reading a grammar's masks, and walking under them."""

import numpy as np


def allowed(backend, grammar):
    """The ids that may come next."""
    mask = backend.allocate_token_bitmask(2)
    grammar.fill_bitmask(mask, 1)
    assert (mask[0] == -1).all()
    return np.flatnonzero(np.unpackbits(mask[1].view(np.uint8), bitorder="little"))


def spell(tok, text):
    """Ids for exactly `text`, with no space put before it."""
    return [tok.vocab.id(bytes([byte])) for byte in text.encode()]


def walk(tok, backend, grammar, random):
    """Random allowed ids, up to the EOS. Closing tokens are favoured, so that it ends."""
    closers = [tok.vocab.eos_id, *spell(tok, '"}]),:0')]
    ids = []
    while not grammar.is_terminated():
        assert len(ids) < 2000
        choices = allowed(backend, grammar)
        if random.random() < 0.4 and len(closing := choices[np.isin(choices, closers)]):
            choices = closing
        ids.append(int(choices[random.randrange(len(choices))]))
        assert grammar.accept_tokens(ids[-1:]), (ids, grammar.error)
    return ids
