"""What is wrong with a dataset, and how to say it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from boltons.iterutils import bucketize

from .errors import InputError

# `mmcompletr check` lists them all; elsewhere one cause must not bury the others.
ERRORS_SHOWN_PER_CAUSE = 50
WARNINGS_SHOWN_PER_CAUSE = 3


class Problem(NamedTuple):
    """An error if ``fatal``, else a warning. The message is worded 'cause (detail)'."""

    place: str
    message: str
    fatal: bool = True

    @property
    def cause(self) -> str:
        return self.message.partition(' (')[0]

    def __str__(self) -> str:
        return f'{self.place}: {self.message}' if self.place else self.message


def counted(number: int, noun: str) -> str:
    """'1 box', '2 boxes', '1,000 images'."""
    ending = '' if number == 1 else 'es' if noun.endswith(('s', 'x')) else 's'
    return f'{number:,} {noun}{ending}'


def raise_errors(problems: Iterable[Problem], *, abridge: bool = True) -> None:
    """Raise one error for all the fatal problems, if there are any."""
    errors = [problem for problem in problems if problem.fatal]
    if len(errors) == 1:
        raise InputError(str(errors[0]))
    if errors:
        lines = _abridged(errors, ERRORS_SHOWN_PER_CAUSE if abridge else len(errors))
        raise InputError('\n  '.join([f'{counted(len(errors), "problem")} in the input:', *lines]))


def warning_notes(problems: Iterable[Problem]) -> list[str]:
    warnings = [problem for problem in problems if not problem.fatal]
    return _abridged(warnings, WARNINGS_SHOWN_PER_CAUSE)


def _abridged(problems: Sequence[Problem], most: int) -> list[str]:
    lines: list[str] = []
    for alike in bucketize(problems, 'cause').values():
        lines += map(str, alike[:most])
        if len(alike) > most:
            lines[-1] += f'; {len(alike) - most:,} more like it, which `mmcompletr check` lists'
    return lines
