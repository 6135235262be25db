"""Keyword arguments as the program's flags, which the C++ side parses and checks."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

Options: TypeAlias = list[tuple[str, bytes]]

_FLAG = re.compile(r"(?<![^\s(])--([a-z0-9]+(?:-[a-z0-9]+)*)")


def spelled(values: Mapping[str, object]) -> Options:
    """None leaves the default."""
    return [(name, _text(name, value)) for name, value in values.items() if value is not None]


def _text(name: str, value: object) -> bytes:
    if isinstance(value, (str, bytes, os.PathLike)):
        text = os.fsencode(value)
    elif isinstance(value, (bool, np.bool_)):
        text = b"true" if value else b"false"
    elif hasattr(value, "tolist"):
        text = _text(name, value.tolist())
    elif isinstance(value, Iterable):
        text = b",".join(_text(name, item) for item in value)
    else:
        text = str(value).encode()
    if not text or b"\0" in text:
        raise ValueError(f"{name} cannot be {value!r}")
    return text


@contextmanager
def keyword_errors(prefix: str = "") -> Iterator[None]:
    """Has an error say cache_sets where the program says --cache-sets."""
    try:
        yield
    except (IndexError, TypeError, ValueError) as error:
        if type(error) not in (IndexError, TypeError, ValueError):
            raise
        text = _FLAG.sub(lambda flag: flag[1].replace("-", "_"), str(error))
        raise type(error)(prefix + text) from None
