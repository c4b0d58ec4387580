"""What the exports of crowdsourcing platforms share: a row for each answer of each worker."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..annotations import InputError
from ..annotations.names import names_an_image, short_names
from .reading import REPEATED, Reading
from .shapes import Shape
from .values import Json


class Answer(NamedTuple):
    """``shapes`` holds a class, which may be empty, with each shape."""

    place: str
    image: str
    size: tuple[int | None, int | None]
    worker: str
    shapes: list[tuple[str, Shape]]


def add_answers(
    reading: Reading, answers: Sequence[Answer], unanswered: Sequence[str] = ()
) -> None:
    """Add each worker's last answer for each image. One without boxes says that they looked."""
    if not any(answer.shapes for answer in answers) and not reading.problems:
        raise InputError(f'{reading.path}: no answer holds a box or an outline.')
    names = short_names([*(answer.image for answer in answers), *unanswered])
    latest = {(names[answer.image], answer.worker): answer for answer in answers}
    reading.tally[REPEATED] += len(answers) - len(latest)
    sizes: defaultdict[str, Counter[Any]] = defaultdict(Counter)
    for (name, _), answer in latest.items():
        sizes[name].update([answer.size] if all(answer.size) else [])
    for (name, worker), answer in latest.items():
        with reading.at(answer.place):
            if all(answer.size) and answer.size != max(sizes[name], key=sizes[name].__getitem__):
                reading.warn(f'left out, as the others saw the image at another size ({name})')
                continue
            image = reading.add_image(name, *answer.size)
            reading.add_view(image, worker)
            for label, shape in answer.shapes:
                reading.add_box(image, label, shape, {'annotator': worker})
    for url in unanswered:
        reading.add_image(names[url])


def image_among(fields: Mapping[str, Any]) -> str | None:
    """The one image that the fields of a task name."""
    images = {
        value for value in fields.values() if isinstance(value, str) and names_an_image(value)
    }
    if len({name.rpartition('/')[2] for name in images}) > 1:
        raise InputError(f'a task may show only one image (found {", ".join(sorted(images))})')
    return min(images, key=len, default=None)


def nested(value: Any, is_wanted: Callable[[Json], bool]) -> Iterator[Json]:
    """The wanted objects in parsed JSON, however the task's form has wrapped them."""
    stack = [value]
    while stack:
        value = stack.pop()
        if isinstance(value, dict) and is_wanted(value):
            yield value
        elif isinstance(value, dict | list):
            stack += reversed(value.values() if isinstance(value, dict) else value)
