"""What stops a run, and what stops only one library's turn."""


class SetupError(RuntimeError):
    """Something that the run needs is missing. The message says what."""


class ProcessError(RuntimeError):
    """A process gave no result. `outcome` says how in a word or two, for a table's cell."""

    def __init__(self, outcome: str, detail: str) -> None:
        super().__init__(detail)
        self.outcome = outcome
