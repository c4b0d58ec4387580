"""The names that tools and people give to the splits of a dataset."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePath
from typing import Literal

Split = Literal['train', 'val', 'test']

_SPLIT_OF_WORD: dict[str, Split] = {
    **dict.fromkeys(['train', 'training', 'trainset', 'trainval'], 'train'),
    **dict.fromkeys(['val', 'valid', 'validate', 'validation', 'valset', 'minival'], 'val'),
    **dict.fromkeys(['test', 'testing', 'testset'], 'test'),
}
# What stands beside those in names such as obj_train_data and instances_val2017.
_FILLER = re.compile(r'anno(tation)?s?|data|dev|(image|img|label|instance)s?|obj|split|(sub)?set')
_WORD = re.compile(r'[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+')


def split_mentioned(name: str) -> Split | None:
    """The one split among the words of a name, as in ``pears_val_v2``."""
    splits = {_SPLIT_OF_WORD.get(word.lower()) for word in _WORD.findall(name)} - {None}
    return splits.pop() if len(splits) == 1 else None


@lru_cache(maxsize=4096)
def split_named(name: str) -> Split | None:
    """The split of a name that says nothing else: ``Validation``, but not ``blood_test``."""
    words = (word.lower() for word in _WORD.findall(name))
    plain = all(word in _SPLIT_OF_WORD or _FILLER.fullmatch(word) for word in words)
    return split_mentioned(name) if plain else None


def split_of_folders(path: PurePath) -> Split | None:
    """The split that the innermost of a file's folders is named after."""
    return next(filter(None, map(split_named, reversed(path.parent.parts))), None)


def without_split(name: str) -> str:
    """What the names of one dataset's splits have in common."""
    return _WORD.sub(lambda word: '' if word[0].lower() in _SPLIT_OF_WORD else word[0], name)


def strictest(splits: Iterable[Split | None]) -> Split | None:
    """Where an image is in several splits, the one that keeps it out of training."""
    found = set(splits)
    order: tuple[Split, ...] = ('val', 'test', 'train')
    return next((split for split in order if split in found), None)
