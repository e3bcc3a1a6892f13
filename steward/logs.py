"""Configures logging to stderr, as text on a terminal and as JSON lines elsewhere."""

import logging
import sys
import warnings

import structlog


def configure_logs(level: int = logging.INFO) -> None:
    # pandas hides this one with `catch_warnings`, which fails when two threads build a calendar.
    warnings.filterwarnings("ignore", "Non-vectorized DateOffset")
    terminal = sys.stderr.isatty()
    plain_traceback = structlog.dev.plain_traceback  # Rich's would print locals, keys among them.
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            *(
                [
                    structlog.dev.ConsoleRenderer(
                        exception_formatter=plain_traceback, repr_native_str=True
                    )
                ]
                if terminal
                else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
            ),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
