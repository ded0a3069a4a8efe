"""This module turns the result or exception of a trial's work into its last message."""

import traceback
from collections.abc import Callable
from typing import Any

from loaderbench.common.errors import Wrong
from loaderbench.contract import Unsupported
from loaderbench.kit import MissingLibrary
from loaderbench.trial.messages import Done


def outcome_of(work: Callable[[], dict[str, Any]]) -> Done:
    try:
        return Done("ok", figures=work())
    except Wrong as error:
        return Done("wrong", str(error))
    except Unsupported as error:  # one that a worker raised comes after its traceback
        return Done("skipped", str(error).rpartition("Unsupported: ")[2].strip())
    except MissingLibrary as error:
        return Done("skipped", str(error))
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return Done("failed", f"{type(error).__name__}: {error}")
