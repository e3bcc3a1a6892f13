"""Configures logging to stderr, as text on a terminal and as JSON lines elsewhere."""

import logging
import sys
import warnings

import structlog
from structlog import processors
from structlog.dev import ConsoleRenderer, plain_traceback
from structlog.typing import Processor


def configure_logs(level: int = logging.INFO) -> None:
    # pandas hides this one with `catch_warnings`, which fails when two threads build a calendar.
    warnings.filterwarnings("ignore", "Non-vectorized DateOffset")
    renderers: list[Processor] = [processors.format_exc_info, processors.JSONRenderer()]
    if sys.stderr.isatty():
        # Rich's traceback would print locals, keys among them.
        renderers = [ConsoleRenderer(exception_formatter=plain_traceback, repr_native_str=True)]
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            processors.add_log_level,
            processors.TimeStamper(fmt="iso"),
            *renderers,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
