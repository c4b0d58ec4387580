"""Writing labels to a path of the user's choice, without losing what was there."""

from pathlib import Path

from .. import formats
from ..annotations import Annotations
from ..formats.digests import file_digest
from ..formats.files import MANIFEST, json_bytes, read_json, walk, write_atomically
from ..formats.label_studio import config_path
from ..formats.values import expect
from ..runs.backups import abridged, keeping_copies
from ..runs.outputs import protect_inputs

# In an exported folder: its label files as we wrote them, which tells the ones edited since.
_DIGESTS = '.mmcompletr-digests.json'


def export(labels: Annotations, out: Path, format: str = 'coco') -> Annotations:
    """Returns the labels, with notes on what the format cannot hold and on what was replaced."""
    outputs = [out, config_path(out)] if format == 'label-studio' else [out]
    protect_inputs(outputs, labels.input_files)
    with keeping_copies([*outputs, *_edited_files(out)]) as kept:
        notes = formats.write(labels, out, format)
    if out.is_dir():
        written = set(read_json(out / MANIFEST))
        digests = {name: digest for name, digest in _digests(out).items() if name in written}
        write_atomically(out / _DIGESTS, json_bytes(digests))
    return labels.noting(*abridged(kept), *notes)


def _edited_files(folder: Path) -> list[Path]:
    if not (folder / MANIFEST).exists():
        return []
    record = folder / _DIGESTS
    written = expect(read_json(record), dict, str(record)) if record.exists() else {}
    return [folder / name for name, now in _digests(folder).items() if written.get(name) != now]


def _digests(folder: Path) -> dict[str, str]:
    files = (f for f in walk(folder) if f.suffix in ('.json', '.txt', '.xml', '.yaml'))
    return {file.relative_to(folder).as_posix(): file_digest(file) for file in files}
