"""The failures that reach a user as one message, without a traceback."""


class InputError(ValueError):
    """Bad input. The message names the cause and the fix; the command exits with status 2."""


class RunStoppedError(RuntimeError):
    """Training stopped early and its checkpoints are intact."""

    def __init__(self, message: str, exit_status: int = 1) -> None:
        super().__init__(message)
        self.exit_status = exit_status
