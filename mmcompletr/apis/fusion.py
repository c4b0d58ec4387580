"""Fusing several annotators' label files into one, and simulating such annotators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from typing_extensions import Unpack

from ..annotations import Annotations, InputError
from ..annotations.problems import counted
from ..formats.files import FORMAT_VERSION, csv_bytes, read_json, write_atomically
from ..formats.loading import StrPath, load_labels
from ..formats.reading import Choices
from ..formats.table import as_text
from ..fusion import Consensus, build_aggregator, rate_annotators
from ..fusion.simulation import SETTINGS, Team, simulate_crowd
from ..labeling.events import Threshold
from ..labeling.evidence import Evidence
from ..labeling.log import EventLog
from ..labeling.sheets import SCORE_DECIMALS
from ..runs.folder import RunFolder
from ..runs.outputs import protect_inputs, result_paths, write_result
from ..runs.photos import with_digests
from ..runs.publishing import draft_labels, lend_to_draft, publish, writing
from ..runs.reviews import apply_review
from ..web import report_paths, write_report
from .conversion import export


@dataclass(frozen=True, eq=False, kw_only=True)
class _ReviewedConsensus(Consensus):
    """The candidates are the annotators', and the fused labels the reviewer's."""

    reviewed: Annotations

    @property
    def fused(self) -> Annotations:
        return self.reviewed.replace(notes=self.notes)


def fuse(
    labels: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    images: StrPath | None = None,
    method: str = 'bdc',
    coverage: str = 'auto',
    weights: StrPath | Mapping[str, float] | None = None,
    format: str | None = None,
    to: str | None = None,
    review: StrPath | None = None,
    **choices: Unpack[Choices],
) -> Consensus:
    """Write ``fused.json``, ``candidates.json``, ``annotators.csv`` and a report into ``out``.

    Args:
        labels: Label files or folders. Each counts as one annotator unless it names its own.
        images: The folder of images, for their sizes and the report's pictures.
        method: 'bdc', 'bdc-paper', 'mv', 'wbf' or 'none'.
        coverage: Whether people were asked for every object ('full') or for some ('partial').
        weights: For 'wbf': each annotator's weight by name, or a JSON file of them.
        format: The format of ``labels``, instead of the one that each is recognised as.
        to: A second format for the fused labels.
        review: Decisions saved from the report, or a corrected export of ``fused.json``. They
            change the fused labels alone, and stay in force for later runs into the same folder.

    Returns:
        The consensus, with everything that the user should be told in its ``notes``.
    """
    out, weights_file = Path(out), None
    folder = RunFolder(out)
    if weights is not None and not isinstance(weights, Mapping):
        weights_file = Path(weights)
        weights = _read_weights(weights_file)
    aggregator = build_aggregator(method, coverage, weights)
    drawn = load_labels(labels, images, format, **choices)
    outputs = [
        *result_paths(out, 'fused', to).values(),
        *result_paths(out, 'candidates').values(),
        folder.annotators,
        *report_paths(out),
    ]
    inputs = [*drawn.input_files, *filter(None, [weights_file])]
    with writing(folder, 'fuse', outputs, inputs):
        consensus, draft = aggregator.fuse(drawn), folder.draft
        notes = [*drawn.notes, *_lost_authors(drawn), *consensus.notes, *_lost_details(consensus)]
        fused = with_digests(consensus.fused.replace(notes=(), sources=drawn.sources))
        reviewed = apply_review(fused, review, images, run=out, output='fused.json')
        reviewed = _at_thresholds(consensus, reviewed)
        inputs += reviewed.labels.sources
        protect_inputs(outputs, inputs)
        notes += reviewed.labels.notes
        notes += draft_labels(folder, reviewed.labels, 'fused', to, inputs)
        notes += write_result(consensus.candidates, draft.root, 'candidates')
        write_annotators(consensus, draft.annotators)
        consensus = replace(consensus, labels=drawn.replace(notes=()), notes=tuple(notes))
        lend_to_draft(folder, folder.report)
        write_report(
            draft.root,
            consensus=consensus,
            evidence=reviewed,
            log=EventLog(folder.events),
            home=out,
        )
        if reviewed.events:
            consensus = _ReviewedConsensus(**vars(consensus), reviewed=reviewed.labels)
        return consensus.noting(*publish(folder))


def _at_thresholds(consensus: Consensus, evidence: Evidence) -> Evidence:
    """A class for which someone has set a threshold keeps the candidates that reach it."""
    scores = {event.class_id: event.score for event in evidence.all(Threshold)}
    names, boxes = consensus.labels.class_names, consensus.candidates.boxes
    chosen = {name: score for name in names if (score := scores.get(name)) is not None}
    if not chosen:
        return evidence
    thresholds = np.array([chosen.get(name, np.nan) for name in names])[boxes.label]
    reached = boxes.score.round(SCORE_DECIMALS) >= thresholds
    kept = np.where(np.isnan(thresholds) | boxes.crowd, consensus.accepted, reached)
    note = f'The threshold of {", ".join(chosen)} was set by hand.'
    return Evidence(evidence.given.replace(boxes=boxes[kept]).noting(note), evidence.events)


def write_annotators(consensus: Consensus, path: Path) -> None:
    """A CSV with a row for each annotator, from the highest agreement down."""
    columns = rate_annotators(consensus)
    rows = (
        [*(_cell(column[row]) for column in columns.values()), FORMAT_VERSION]
        for row in np.argsort(-columns['agreement'], kind='stable')
    )
    write_atomically(path, csv_bytes([[*columns, 'mmcompletr_format'], *rows]))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return '' if np.isnan(value) else f'{value:.4f}'
    return as_text(str(value))


def _read_weights(path: Path) -> dict[str, float]:
    weights = read_json(path)
    if not isinstance(weights, dict) or not {*map(type, weights.values())} <= {int, float}:
        raise InputError(f'{path}: expected a number for each name, as in {{"ann": 2, "bob": 0.5}}')
    return weights


def _lost_authors(labels: Annotations) -> list[str]:
    if len(labels.annotators) > 1:
        return []
    return [
        'The labels do not tell several annotators apart, so there is nothing to compare. If '
        'several people drew them, export them with their authors, or as one file for each.'
    ]


def _lost_details(consensus: Consensus) -> list[str]:
    def detailed(extras: np.ndarray) -> int:
        return sum(bool(e and (e.get('segmentation') or e.get('attributes'))) for e in extras)

    lost = detailed(consensus.labels.boxes.extra) - detailed(consensus.boxes.extra)
    if lost <= 0:
        return []
    return [
        'Each fused box has the outline and attributes of its nearest member. That leaves out '
        f'those of {counted(lost, "other drawn box")}.'
    ]


def simulate(
    labels: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    teams: Sequence[Team] = SETTINGS['full'],
    share: float = 1.0,
    seed: int = 0,
    images: StrPath | None = None,
    format: str | None = None,
    **choices: Unpack[Choices],
) -> Annotations:
    """Write what ``teams`` would draw to the COCO file ``out``, and return it.

    Args:
        share: Of the objects on an image, how many each annotator is asked for.
        images: The folder of images, for their sizes.
        format: The format of ``labels``, instead of the one that it is recognised as.
    """
    clean = load_labels(labels, images, format, **choices)
    return export(simulate_crowd(clean, teams, share, seed).labels, Path(out))
