"""Writing label files from label files: in another format, or with a sample of the boxes."""

from collections.abc import Sequence
from pathlib import Path

from typing_extensions import Unpack

from .. import formats
from ..annotations import Annotations, sampling
from ..annotations.splits import check_share
from ..formats.digests import file_digest
from ..formats.files import MANIFEST, json_bytes, read_json, walk, write_atomically
from ..formats.label_studio import config_path
from ..formats.loading import StrPath, load_labels
from ..formats.reading import Choices
from ..formats.values import expect
from ..runs.backups import abridged, keeping_copies
from ..runs.outputs import protect_inputs
from .splitting import with_validation

# In an exported folder: its label files as we wrote them, which tells the ones edited since.
_DIGESTS = '.mmcompletr-digests.json'


def convert(
    labels: StrPath | Sequence[StrPath],
    to: str,
    out: StrPath,
    images: StrPath | None = None,
    format: str | None = None,
    *,
    val: float | None = None,
    **choices: Unpack[Choices],
) -> Annotations:
    """Write label files as one file, or for YOLO and VOC one folder, of the format ``to``.

    Args:
        val: The share of the labelled images to hold out for validation.

    Returns:
        The labels, whose ``notes`` also say what the format cannot hold.
    """
    check_share(val)
    loaded = with_validation(load_labels(labels, images, format, **choices), val)
    return export(loaded, Path(out), to)


def sample(
    labels: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    share: float,
    protocol: sampling.Protocol = 'partial-annotations',
    seed: int = 0,
    images: StrPath | None = None,
    format: str | None = None,
    **choices: Unpack[Choices],
) -> Annotations:
    """Write a random ``share`` of the boxes, or of the images' boxes, to the COCO file ``out``."""
    full = load_labels(labels, images, format, **choices)
    return export(sampling.sample(full, share, protocol, seed), Path(out))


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
