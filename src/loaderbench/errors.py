"""The error that commands print without a traceback."""

import errno


class UserError(Exception):
    """Bad input or an unusable environment. The message names the thing and the cause."""


def describe(error: Exception) -> str:
    """One line that names the file and the cause."""
    if isinstance(error, OSError) and error.strerror:
        hint = {errno.EMFILE: ": raise the open-file limit with `ulimit -n`"}.get(
            error.errno or 0, ""
        )
        return f"{f'{error.filename}: ' if error.filename else ''}{error.strerror}{hint}"
    return str(error)
