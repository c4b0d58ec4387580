"""Writing the labels as they stand, each time into a new folder, and handing that out."""

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...annotations import Annotations, InputError
from ...annotations.problems import counted
from ...annotations.splits import check_share
from ...apis.counts import counts_table, write_estimates
from ...apis.outlining import Outlining, objects_table
from ...apis.session import Session
from ...apis.splitting import with_validation
from ...formats import write
from ...formats.files import write_atomically
from ...formats.registry import module_of
from .team import Json

_NUMBERED = re.compile(r'(\d+)-[\w-]+')


class Exports:
    """The folders ``exports/1-coco``, ``exports/2-yolo`` and so on, in a session's run."""

    def __init__(self, session: Session, device: str | None) -> None:
        self._session, self._root = session, session.folder.root / 'exports'
        self._device, self._writing = device, threading.Lock()

    def write(self, format: str, val: float | None, added: bool) -> Json:
        """``added`` says whether the model's boxes are included. Returns what the page tells."""
        check_share(val)
        session, suffix = self._session, module_of(format).SUFFIX
        added = added and session.trained
        now = session.measured()
        result = now.completion
        if not added:
            result = replace(result, found=result.found[:0])
        outlining = Outlining(wanted=format == 'yolo-seg' or None, device=self._device)
        result, _ = outlining.apply(result, session.folder, now.detections)
        labels = result.completed
        if not len(labels.boxes):
            raise InputError('There is no box to export yet.')
        names = {image.file_name for image in labels.images}
        searched = names - now.findings.unsearched if added else set()
        labels = with_validation(_without_untouched(labels.replace(notes=()), searched), val)

        with self._writing:
            folder = self._root / f'{max(self._folders().values(), default=0) + 1}-{format}'
            try:
                notes = write(labels, folder / f'labels{suffix}', format)
                write_atomically(folder / 'counts.csv', counts_table(labels))
                exported = replace(result, given=labels, found=result.found[:0])
                write_atomically(folder / 'objects.csv', objects_table(exported))
                if added and (quality := session.quality):
                    write_estimates(quality, folder / 'estimates.csv', folder / 'totals.csv')
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
        return dict(
            name=folder.name,
            folder=str(folder.resolve()),
            files=sorted(path.name for path in folder.glob('[!.]*')),
            notes=[*labels.notes, *notes],
            classes=labels.class_names,
            splits=_splits(labels),
        )

    def zipped(self, name: str) -> Path:
        """A temporary file. It holds the photos themselves where the folder links to them."""
        if name not in self._folders():
            raise InputError(f'There is no export {name!r}.')
        descriptor, path = tempfile.mkstemp('.zip', '.', self._root)
        os.close(descriptor)
        return Path(shutil.make_archive(path.removesuffix('.zip'), 'zip', self._root, name))

    def _folders(self) -> dict[str, int]:
        matches = (_NUMBERED.fullmatch(path.name) for path in self._root.glob('*'))
        return {match[0]: int(match[1]) for match in matches if match}


def _without_untouched(labels: Annotations, searched: Collection[str]) -> Annotations:
    """A detector would learn from them that their objects are background."""
    keep = np.array([image.complete or image.file_name in searched for image in labels.images])
    keep[labels.boxes.image] = True
    if keep.all():
        return labels
    return labels.select_images(keep).noting(
        f'Left out {counted(np.count_nonzero(~keep), "photo")} with no box, which nobody has '
        'marked as complete.'
    )


def _splits(labels: Annotations) -> list[Json]:
    boxes, splits = labels.boxes, np.array([image.split or 'train' for image in labels.images])
    return [
        dict(
            name=split,
            photos=int(np.sum(splits == split)),
            boxes=np.bincount(
                boxes.label[splits[boxes.image] == split], minlength=len(labels.categories)
            ).tolist(),
        )
        for split in ('train', 'val', 'test')
        if split in splits
    ]
