"""Progress of work whose size is not known beforehand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def counting(doing: str, things: str) -> Iterator[Callable[[int], None]]:
    """Show a running count on standard error, if that is a terminal. Yields the function that adds to it."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (SpinnerColumn(), TextColumn(f"{doing}: {{task.completed:,.0f}} {things}"), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as progress:
        task = progress.add_task(doing, total=None)
        yield lambda count: progress.advance(task, count)
