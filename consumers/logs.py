"""Structured logs on standard error: readable on a terminal, JSON Lines elsewhere."""

import logging
import os
import sys

import structlog


def configure_logs(level: int = logging.INFO) -> None:
    """`ONRECORD_LOG` overrides the level. No traceback is ever rendered, since its values may quote a user's text."""
    level = logging.getLevelNamesMapping().get(os.environ.get("ONRECORD_LOG", "").upper(), level)
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
