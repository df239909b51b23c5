"""Terminal output: log records and progress bars on standard error, results on standard output."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from homeact.redaction import redact_text

T = TypeVar("T")

package_logger = logging.getLogger("homeact")


class RedactingConsole(Console):
    """Redacts URLs in printed strings and table cells, before they are wrapped."""

    def render_str(self, text: str, **options: Any) -> Text:
        """Redact `text`, and render it with the `options` of `rich.Console.render_str`."""
        return super().render_str(redact_text(text), **options)


# Markup is disabled so that a label such as [red] is printed literally.
console = RedactingConsole(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
result_console = RedactingConsole(markup=False, highlight=False, emoji=False, soft_wrap=True)


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console.print(self.format(record))


@contextmanager
def log_to_console() -> Iterator[None]:
    """Print `homeact.*` log records on `console` for the duration of a command.

    The level is INFO unless the `homeact` logger has one. If that logger has a handler, from the
    application or an enclosing command, nothing is changed. Records do not propagate meanwhile,
    because a root handler would print them a second time, unredacted.
    """
    if package_logger.handlers:
        yield
        return
    handler, level, propagate = _ConsoleHandler(), package_logger.level, package_logger.propagate
    package_logger.addHandler(handler)
    package_logger.setLevel(level or logging.INFO)
    package_logger.propagate = False
    try:
        yield
    finally:
        package_logger.removeHandler(handler)
        package_logger.setLevel(level)
        package_logger.propagate = propagate


def track_progress(
    iterable: Iterable[T], description: str, total: int | None = None
) -> Iterator[T]:
    """Yield from `iterable` under a progress bar.

    The bar is hidden outside a terminal, and if the `homeact` logger's level is above INFO.

    Args:
        iterable: The items to yield.
        description: The label of the bar.
        total: The item count, if `iterable` has no length.
    """
    is_hidden = not console.is_terminal or package_logger.level > logging.INFO
    yield from track(
        iterable, description, total, console=console, transient=True, disable=is_hidden
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a borderless table on standard output.

    Args:
        header: The column titles.
        rows: One cell per column in each row. Cells are converted with `str`.
    """
    table = Table(*header, box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*map(str, row))
    result_console.print(table, soft_wrap=False)
