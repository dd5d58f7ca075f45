"""The errors that end one library's measurement, while the run goes on."""


class ProcessError(RuntimeError):
    """A process gave no result. `outcome` says how in a word or two, for a table's cell."""

    def __init__(self, outcome: str, detail: str) -> None:
        super().__init__(detail)
        self.outcome = outcome
