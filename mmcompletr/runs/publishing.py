"""Replacing the result in a run folder, so that the old one stays whole until the new one is.

A command writes its files into ``folder.draft``. One rename makes the draft ``folder.ready``, and
its files are then moved into place. If that is cut short, the next writer moves the rest.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .. import formats
from ..annotations import Annotations, InputError
from ..formats.digests import file_digest
from ..formats.files import MANIFEST
from .backups import abridged, set_aside
from .folder import RunFolder
from .locking import locked
from .outputs import protect_inputs, result_paths, write_result

# A writer's notes may name its file, which is about to move, with any slashes and quotes.
_IN_THE_DRAFT = re.compile(r'\.unfinished[/\\]draft[/\\][^/\\]*[/\\]')


@contextmanager
def writing(
    folder: RunFolder,
    command: str,
    outputs: list[Path],
    inputs: Iterable[Path | None],
    holder: str | None = None,
) -> Iterator[None]:
    """Hold the folder for ``command``, which may :func:`publish` any number of drafts meanwhile.

    Args:
        holder: Whom other writers are told of, if not ``command``.
    """
    inputs = list(inputs)
    folder.check(command, outputs, inputs)  # first, to leave no lock file in a folder not ours
    with locked(folder.root, holder or command):
        _finish_moves(folder)
        folder.claim(command, outputs, inputs)
        _refuse_foreign_folders(folder, outputs)
        _clear_away(folder)
        try:
            yield
        finally:
            _clear_away(folder)


def start_draft(folder: RunFolder) -> None:
    """For a writer that goes on after one of its drafts has failed."""
    _finish_moves(folder)
    _clear_away(folder)


def publish(
    folder: RunFolder, fingerprint: str | None = None, shows: str | None = None
) -> list[str]:
    """Make the draft the folder's result. Returns notes on the edited files that it replaced.

    A folder in the draft supersedes all that we wrote into its namesake. Other files stay.

    Args:
        fingerprint: Of the training behind the draft's model, if it has one.
        shows: Tells what people had said when the draft was made.
    """
    draft, record, earlier = folder.draft, folder.read_record(), folder.written()
    if record.get('format_version') == 1:  # then `earlier` rests on files about to go
        folder.write_record(record['command'], record.get('fingerprint'), earlier)
    optional = folder.annotators, folder.estimates, folder.totals
    superseded = {path.name for path in (*optional, *draft.root.iterdir())}
    files = {name: earlier[name] for name in earlier if name.partition('/')[0] not in superseded}
    files |= {name: file_digest(draft.root / name) for name in _names_in(draft)}
    draft.write_record(record['command'], fingerprint or record.get('fingerprint'), files, shows)
    notes = _keep_edits(folder, draft)
    draft.root.rename(folder.ready.root)
    _move_in(folder)
    return abridged(notes)


def lend_to_draft(folder: RunFolder, part: Path) -> None:
    """Link one of our folders into the draft, so that what is still right need not be made anew."""
    names = sorted(name for name in folder.written() if name.startswith(f'{part.name}/'))
    with suppress(OSError):  # not every file system has links
        for name in (f'{part.name}/{MANIFEST}', *names):
            if not (link := folder.draft.root / name).exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                os.link(folder.root / name, link)


def _keep_edits(folder: RunFolder, successor: RunFolder) -> list[str]:
    """Copy each file that is about to go, unless it is as we wrote it or as its successor is."""
    old, new = folder.written(), successor.written()
    return [
        set_aside(path)
        for name in sorted({*_names_in(successor), *(old.keys() - new.keys())})
        if (path := folder.root / name).is_file()
        and file_digest(path) not in (old.get(name), new.get(name))
    ]


def _finish_moves(folder: RunFolder) -> None:
    if folder.ready.record.exists():
        _keep_edits(folder, folder.ready)
        _move_in(folder)


def _move_in(folder: RunFolder) -> None:
    """This needs next to no room on the disk, and any part of it may be done twice."""
    ready = folder.ready
    outdated = folder.written().keys() - ready.written().keys()
    for name in _names_in(ready):
        (folder.root / name).parent.mkdir(parents=True, exist_ok=True)
        (ready.root / name).replace(folder.root / name)
    for name in outdated:
        (folder.root / name).unlink(missing_ok=True)
    fingerprint = ready.read_record().get('fingerprint')
    if fingerprint and (trained := folder.next_work_dir(fingerprint)).exists():
        if folder.work_dir.exists():
            shutil.rmtree(folder.work_dir)
        trained.rename(folder.work_dir)
    ready.record.replace(folder.record)
    shutil.rmtree(ready.root)


def _names_in(draft: RunFolder) -> list[str]:
    """The deepest first, so that a page or a list comes after the files that it names."""
    paths = (path for path in draft.root.rglob('*') if path.is_file() and path != draft.record)
    ordered = sorted(paths, key=lambda path: (-len(path.parts), path))
    return [path.relative_to(draft.root).as_posix() for path in ordered]


def _refuse_foreign_folders(folder: RunFolder, outputs: list[Path]) -> None:
    ours = {folder.work_dir.name, *(name.partition('/')[0] for name in folder.written())}
    for path in outputs:
        if path.is_dir() and path.name not in ours and any(path.iterdir()):
            raise InputError(f'{path} is in the way: move it, or choose another --out.')


def _clear_away(folder: RunFolder) -> None:
    """What no later run can use. A ready result and an unfinished training stay."""
    shutil.rmtree(folder.draft.root.parent, ignore_errors=True)
    if not folder.ready.record.exists():
        shutil.rmtree(folder.ready.root, ignore_errors=True)
    with suppress(OSError):
        folder.unfinished.rmdir()


def draft_labels(
    folder: RunFolder, labels: Annotations, name: str, to: str | None, inputs: list[Path]
) -> list[str]:
    """Write COCO, the format ``to``, and each that an earlier run exported. Returns notes."""
    draft = folder.draft.root
    notes = write_result(labels, draft, name, to)
    for format, path in _earlier_exports(folder, name).items():
        if format == to:
            continue
        try:
            protect_inputs([path], inputs)
        except InputError:
            notes.append(f'{path} is an input of this run, so it still holds earlier labels.')
            continue
        try:
            notes += formats.write(labels, draft / path.name, format)
        except InputError as error:
            notes.append(f'{path} still holds earlier labels. {error}')
        else:
            notes.append(f'{path}, from an earlier --to {format}, now holds these labels too.')
    return [_IN_THE_DRAFT.sub('', note) for note in notes]


def _earlier_exports(folder: RunFolder, name: str) -> dict[str, Path]:
    ours = {file.partition('/')[0] for file in folder.written()}
    paths = {to: result_paths(folder.root, name, to)[to] for to in formats.FORMATS if to != 'coco'}
    return {to: path for to, path in paths.items() if path.name in ours and path.exists()}
