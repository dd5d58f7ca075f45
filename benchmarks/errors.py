"""What stops one library's turn, and not the whole run."""


class ProcessError(RuntimeError):
    """A process gave no result. `outcome` says how in a word or two, for a table's cell."""

    def __init__(self, outcome: str, detail: str) -> None:
        super().__init__(detail)
        self.outcome = outcome
