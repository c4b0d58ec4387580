"""Writing labels into a draft, in every format that its run folder holds them in."""

import re
from pathlib import Path

from .. import formats
from ..annotations import Annotations, InputError
from ..runs.folder import RunFolder
from ..runs.outputs import protect_inputs, result_paths, write_result

# A writer's notes may name its file, which is about to move, with any slashes and quotes.
_IN_THE_DRAFT = re.compile(r'\.unfinished[/\\]draft[/\\][^/\\]*[/\\]')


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
