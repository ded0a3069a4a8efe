"""These errors are reported without a traceback."""

import errno


class UserError(Exception):
    """The input is bad or the environment is unusable.

    The message names the thing and the cause.
    """


class Wrong(Exception):
    """The strategy's output is not the workload's."""


def describe(error: Exception) -> str:
    """Return one line about `error` that names the file and the cause."""
    if isinstance(error, OSError) and error.strerror:
        hint = {errno.EMFILE: ": raise the open-file limit with `ulimit -n`"}.get(
            error.errno or 0, ""
        )
        return f"{f'{error.filename}: ' if error.filename else ''}{error.strerror}{hint}"
    return str(error)
