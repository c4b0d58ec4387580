"""The findings that a session starts from, whichever command and release wrote the folder."""

from collections.abc import Sequence
from pathlib import Path

from ..annotations import Annotations, Boxes, InputError
from ..formats.loading import StrPath, load_labels
from ..formats.reading import Choices
from ..fusion import build_aggregator
from ..labeling.findings import Findings
from ..labeling.review.decisions import NamedBox
from ..labeling.thresholds import SUGGESTED, Thresholds
from ..runs.folder import RunFolder
from ..runs.migrations import earlier_findings, earlier_studio_labels
from ..runs.photos import PhotoFolder, with_digests
from ..runs.publishing import publish
from ..runs.settings import read_settings


def open_findings(folder: RunFolder, images: Path | None) -> Findings:
    """``images`` is where the images lie, if no longer where the run found them."""
    try:
        findings = Findings.load(folder.findings)
    except InputError as error:
        if 'newer' in str(error):
            raise
        raise InputError(
            f'{error} Restore it, or run the command that wrote {folder.root} again. What people '
            'have said is safe.'
        ) from error
    if findings is None:
        if not (folder.root / 'candidates.json').exists():
            raise InputError(
                f'{folder.root} is no finished run: make one with `mmcompletr complete`.'
            )
        if folder.findings.name in {name.partition('/')[0] for name in folder.written()}:
            raise InputError(
                f'{folder.findings}/findings.json is missing. Restore it, or run `complete` again.'
            )
        findings = earlier_findings(folder, images or _images_in_config(folder))
    root = images or findings.images
    if root is not None and root.exists():
        located = PhotoFolder(root).locate(findings)
        if not findings.given.images or any(image.path for image in located.given.images):
            return located
    raise InputError(
        f'The images of {folder.root} are not in {root}, or have changed. Give their folder as '
        '`images`.'
    )


def first_findings(
    folder: RunFolder, images: Path, labels: Sequence[StrPath], choices: Choices
) -> None:
    """Begin a run from these label files, or from none. A run that has begun keeps its own."""
    if (folder.root / 'candidates.json').exists():
        if labels:
            _require_same_boxes(
                load_labels(labels, images, **choices), open_findings(folder, images)
            )
        return
    if not labels and folder.findings.exists():
        return
    paths = labels or [*filter(None, [earlier_studio_labels(folder)])]
    given = (
        with_digests(load_labels(paths, images, **choices))
        if paths
        else Annotations((), (), Boxes.of())
    )
    consensus = build_aggregator('bdc').fuse(given) if len(given.annotators) > 1 else None
    thresholds = Thresholds.fixed(SUGGESTED, len(given.categories), calibrated=True)
    Findings(
        consensus.fused if consensus else given,
        Boxes.of(),
        thresholds,
        consensus=consensus,
        images=images.resolve(),
        trained=False,
        unsearched=frozenset(image.file_name for image in given.images),
    ).save(folder.draft.findings)
    publish(folder)


def _require_same_boxes(labels: Annotations, findings: Findings) -> None:
    """A trained run has its labels, and would drop any other box without a word."""

    def named(labels: Annotations) -> set[tuple[str, NamedBox]]:
        names = (labels.images[image].file_name for image in labels.boxes.image)
        return set(zip(names, NamedBox.all_of(labels.boxes, labels.class_names), strict=True))

    drawn = findings.consensus.labels if findings.consensus else findings.given
    if named(labels) != named(drawn):
        files = ', '.join(map(str, labels.sources))
        raise InputError(
            f'The run was trained on other boxes than those in {files}. Leave '
            'out --labels, choose another --out, or first run `mmcompletr complete` on them.'
        )


def _images_in_config(folder: RunFolder) -> Path | None:
    if not folder.config.exists():
        return None
    return Path(read_settings(folder.config)['train_dataloader']['dataset']['data_prefix']['img'])
