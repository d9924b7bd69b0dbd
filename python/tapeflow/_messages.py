"""What the package says: the library's messages in Python's terms, notes and progress."""

import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

BAR_WIDTH = 20


def _keyword(match: re.Match[str]) -> str:
    name, value = match[1].replace("-", "_"), match[2]
    if not value:
        return f"`{name}`"
    return f"{name}=" + {"on": "True", "off": "False"}.get(value, f'"{value}"')


def _position(match: re.Match[str]) -> str:
    return f"{match[1]} [{int(match[2]) - 1}]"


def reword(message: str) -> str:
    """Options become keywords, and rows count from 0."""
    message = re.sub(r"COLUMN=([a-z-]+)", r'{COLUMN: "\1"}', message)
    message = re.sub(r'[Tt]he option "([a-z-]+)"(?: set to (\w[\w-]*))?', _keyword, message)
    message = re.sub(
        r"^(the table: )line (\d+), column 1 \((.*?)\)", r"\1row \2, column \3", message
    )
    message = re.sub(r"\b(row|image|item) (\d+)(?=[,:]| has)", _position, message)
    message = re.sub(r"(column) (\d+)(?=: \S+ is past)", _position, message)
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", "?", message).rstrip()


def warn(message: str, stacklevel: int = 3) -> None:
    if message:
        warnings.warn(reword(message), stacklevel=stacklevel)


def _in_notebook() -> bool:
    return hasattr(sys.stdout, "pub_thread")  # which only a Jupyter kernel's streams have


def _stream() -> TextIO:
    """A notebook paints standard error red."""
    return sys.stdout if _in_notebook() else sys.stderr


def note(message: str, quiet: bool) -> None:
    if message and not quiet:
        print(reword(message), file=_stream())


@contextmanager
def progress(unit: str, quiet: bool) -> Iterator[Callable[[int, int], None]]:
    """A function of (done, total) that draws a bar, if somebody is there to see it."""
    stream = _stream()
    is_seen = not quiet and stream is not None and (_in_notebook() or stream.isatty())
    first: tuple[int, float] | None = None
    width = 0

    def show(done: int, total: int) -> None:
        nonlocal first, width
        now = time.monotonic()
        first = first or (done, now)
        if is_seen and done > first[0]:
            left = round((total - done) * (now - first[1]) / (done - first[0]))
            bar = "#" * (BAR_WIDTH * done // total)
            line = f"[{bar:{BAR_WIDTH}}] {done}/{total} {unit}, {left // 60}:{left % 60:02} left"
            width = max(width, len(line))
            print("\r" + line.ljust(width), end="", file=stream, flush=True)

    try:
        yield show
    finally:
        if width:
            print("\r" + " " * width, end="\r", file=stream, flush=True)
