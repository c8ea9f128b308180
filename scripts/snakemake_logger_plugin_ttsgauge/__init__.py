"""Snakemake's logger plugin `ttsgauge`, which hides routine messages and shortens errors.

Snakemake imports this package at every start, so it imports ttsgauge only when it is selected.
"""

import logging

from snakemake_interface_logger_plugins.base import LogHandlerBase


class LogHandler(LogHandlerBase):  # type: ignore[misc]
    writes_to_stream = True
    writes_to_file = False
    has_filter = False
    has_formatter = False
    needs_rulegraph = False

    def setFormatter(self, default_formatter: logging.Formatter) -> None:
        """Wrap the default formatter, which Snakemake sets because `has_formatter` is false."""
        from ttsgauge.workflow.console import BriefFormatter, is_hidden_record
        from ttsgauge.workflow.snakemake_compat.console import create_console_handler

        settings = self.common_settings
        self._console = create_console_handler(not settings.nocolor, settings.stdout)
        self._console.setFormatter(BriefFormatter(default_formatter, settings.show_failed_logs))
        self._console.addFilter(lambda record: not is_hidden_record(record, settings))

    def emit(self, record: logging.LogRecord) -> None:
        self._console.handle(record)
