"""Joining several files' labels into one dataset."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import TypeVar

import numpy as np

from .boxes import NO_ANNOTATOR, Boxes
from .dataset import Annotations, Category, Image
from .errors import InputError
from .names import NameIndex, as_path
from .problems import counted
from .split_names import strictest

Listed = TypeVar('Listed', Image, Category)


def join(parts: Mapping[str, Annotations]) -> Annotations:
    """Join datasets, each under a short name of its file.

    Classes and annotators are joined by name, images by content or else by name. Earlier files
    keep their ids.
    """
    if len(parts) == 1:
        return next(iter(parts.values()))
    joined = Annotations((), (), Boxes.of())
    for name, part in parts.items():
        joined = _add(
            joined, _with_authors(part, name), name, match_images(part.images, joined.images)
        )
    return joined


def join_subsets(parts: Mapping[str, Annotations]) -> Annotations:
    """Join the parts of one dataset, such as its splits, each under the name of its subset.

    The files are no annotators, and equal names in two of them are two images.
    """
    if len(parts) == 1:
        return next(iter(parts.values()))
    joined = Annotations((), (), Boxes.of())
    for name, part in _with_distinct_names(parts).items():
        known = {image.path: j for j, image in enumerate(joined.images) if image.path}
        shared = {i: known[im.path] for i, im in enumerate(part.images) if im.path in known}
        if twice := _labelled_in_both(part, joined, shared):
            part = part.replace(boxes=part.boxes[~np.isin(part.boxes.image, twice)]).noting(
                f'{name}: another split has {counted(len(twice), "image")} of this one too. Each '
                'is kept once, and out of training.'
            )
        joined = _add(joined, part, name, shared)
    return joined


def _with_distinct_names(parts: Mapping[str, Annotations]) -> dict[str, Annotations]:
    """With the subset in front of each name that stands for different images."""
    files = {(im.file_name, im.path or name) for name, p in parts.items() for im in p.images}
    uses = Counter(file_name for file_name, _ in files)
    return {
        name: part.replace(
            images=tuple(
                replace(im, file_name=f'{name}/{im.file_name}') if uses[im.file_name] > 1 else im
                for im in part.images
            )
        )
        for name, part in parts.items()
    }


def _labelled_in_both(part: Annotations, other: Annotations, shared: dict[int, int]) -> list[int]:
    """The images of ``part`` that have the same boxes in ``other``. Different ones are an error."""
    rows, other_rows = part.boxes.rows_by_image(), other.boxes.rows_by_image()

    def drawn(labels: Annotations, rows: np.ndarray) -> list[tuple[str, list[float]]]:
        names = (labels.class_names[label] for label in labels.boxes.label[rows])
        return sorted(zip(names, labels.boxes.xywh[rows].tolist(), strict=True))

    twice = [i for i, j in shared.items() if len(rows[i]) and len(other_rows[j])]
    for i in twice:
        if drawn(part, rows[i]) != drawn(other, other_rows[shared[i]]):
            raise InputError(
                f'Two splits give different boxes for {part.images[i].path}. If they mean two '
                'images, give as --images the folder that holds a folder for each split.'
            )
    return twice


def _with_authors(part: Annotations, name: str) -> Annotations:
    """Credit the file with what names no author, and keep its user 1 apart from other files'."""
    if not part.annotators:
        return part.replace(
            annotators=(name,),
            boxes=part.boxes.replace(annotator=np.zeros(len(part.boxes), np.intp)),
            views=frozenset((i, 0) for i, image in enumerate(part.images) if image.complete),
        )
    alone = len(part.annotators) == 1
    return part.replace(
        annotators=tuple(
            who if not who.lstrip('#').isdigit() else name if alone else f'{name}:{who}'
            for who in part.annotators
        )
    )


def _add(joined: Annotations, part: Annotations, name: str, matches: dict[int, int]) -> Annotations:
    """Add a part. ``matches`` gives the index of each of its images that is there already."""
    images, image_index = _add_images(joined, part, name, dict(matches))
    new_categories = [c for c in part.categories if c.name not in joined.class_names]
    categories = _with_unique_ids(joined.categories, new_categories)
    annotators = tuple(dict.fromkeys(joined.annotators + part.annotators))
    label_index = _positions(part.class_names, [category.name for category in categories])
    # NO_ANNOTATOR is -1, so it picks the last entry.
    annotator_index = np.append(_positions(part.annotators, annotators), NO_ANNOTATOR)

    boxes = part.boxes.replace(
        image=image_index[part.boxes.image],
        label=label_index[part.boxes.label],
        annotator=annotator_index[part.boxes.annotator],
    )
    notes = joined.notes + part.notes
    if (repeated := _repeated(boxes, joined.boxes)).any():
        boxes = boxes[~repeated]
        notes += (
            f'{name}: left out {counted(repeated.sum(), "box")} that an earlier file already '
            'has from the same annotator.',
        )
    views = {(int(image_index[i]), int(annotator_index[who])) for i, who in part.views}
    return Annotations(
        images=images,
        categories=categories,
        boxes=Boxes.concatenate([joined.boxes, boxes]),
        annotators=annotators,
        views=joined.views | views,
        extra={**part.extra, **joined.extra},
        notes=notes,
        sources=joined.sources + part.sources,
    )


def _add_images(
    joined: Annotations, part: Annotations, name: str, matches: dict[int, int]
) -> tuple[tuple[Image, ...], np.ndarray]:
    """The images of both, and where each of ``part`` stands among them."""
    images = list(joined.images)
    new: list[Image] = []
    boxed, part_boxed = set(joined.boxes.image.tolist()), set(part.boxes.image.tolist())
    for i, image in enumerate(part.images):
        if i not in matches:
            matches[i] = len(images) + len(new)
            new.append(image)
            continue
        known = images[matches[i]]
        if known.size and image.size and known.size != image.size:
            raise InputError(
                f'{name}: {image.file_name} is {image.width} x {image.height} here, '
                f'but {known.width} x {known.height} in an earlier file.'
            )
        # One person's "nothing here" no longer holds once another has drawn something.
        claims = [(known.complete, matches[i] in boxed), (image.complete, i in part_boxed)]
        any_box = any(has_boxes for _, has_boxes in claims)
        width, height = known.size or image.size or (None, None)
        images[matches[i]] = replace(
            known,
            width=width,
            height=height,
            complete=(True, any_box) in claims,
            split=strictest([known.split, image.split]),
        )
    index = np.array([matches[i] for i in range(len(part.images))], np.intp)
    return _with_unique_ids(images, new), index


def match_images(images: Sequence[Image], known: Sequence[Image]) -> dict[int, int]:
    """For each of ``images`` that is also among ``known``, its index there."""
    if all(image.path for image in (*images, *known)):
        return _match_files(images, known)
    return _match_names(images, known)


def _match_files(images: Sequence[Image], known: Sequence[Image]) -> dict[int, int]:
    def digest(image: Image) -> bytes:
        assert image.path
        return hashlib.sha256(image.path.read_bytes()).digest()

    by_path = {image.path: j for j, image in enumerate(known)}
    matches = {i: by_path.pop(im.path) for i, im in enumerate(images) if im.path in by_path}
    rest = [i for i in range(len(images)) if i not in matches]
    if rest and by_path:
        by_content = {digest(known[j]): j for j in by_path.values()}
        for i in rest:
            if (j := by_content.pop(digest(images[i]), None)) is not None:
                matches[i] = j
    return matches


def _match_names(images: Sequence[Image], known: Sequence[Image]) -> dict[int, int]:
    by_name = {image.file_name: j for j, image in enumerate(known)}
    matches = {
        i: by_name.pop(image.file_name)
        for i, image in enumerate(images)
        if image.file_name in by_name
    }
    rest = NameIndex((as_path(name), j) for name, j in by_name.items())
    claimed: dict[int, str] = {}
    for i, image in enumerate(images):
        if i in matches:
            continue
        best = rest.lookup(as_path(image.file_name))
        if len(best) > 1 or (best and best[0] in claimed):
            names = [image.file_name, *(known[j].file_name for j in best)]
            names += [claimed[j] for j in best if j in claimed]
            raise InputError(
                f'Cannot tell which of these are the same image: {", ".join(names)}. '
                'Give --images, or use the same names in every file.'
            )
        if best:
            matches[i], claimed[best[0]] = best[0], image.file_name
    return matches


def _with_unique_ids(known: Sequence[Listed], new: Sequence[Listed]) -> tuple[Listed, ...]:
    taken = {item.id for item in known}
    reserved = taken | {item.id for item in new}
    free = (number for number in count(1) if number not in reserved)
    renumbered = [replace(item, id=next(free)) if item.id in taken else item for item in new]
    return tuple(known) + tuple(renumbered)


def _positions(names: Iterable[str], among: Sequence[str]) -> np.ndarray:
    index = {name: i for i, name in enumerate(among)}
    return np.array([index[name] for name in names], np.intp)


def _repeated(boxes: Boxes, earlier: Boxes) -> np.ndarray:
    def keys(table: Boxes) -> Iterable[bytes]:
        rows = np.column_stack([table.image, table.label, table.annotator, table.xywh])
        return map(np.ndarray.tobytes, rows)

    seen = set(keys(earlier[np.isin(earlier.annotator, boxes.annotator)]))
    return np.array([key in seen for key in keys(boxes)], bool)
