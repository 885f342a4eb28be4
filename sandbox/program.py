"""Runs a sandbox command's main function, and turns errors and signals into exit statuses."""

import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from sandbox.paths import SandboxError


def run_program(main: Callable[[], int]) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    try:
        sys.exit(main())
    except (SandboxError, TimeoutError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
