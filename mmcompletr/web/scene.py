"""The boxes that a report shows, whether they come from completion or from fusion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from ..annotations import Annotations, Boxes
from ..annotations.boxes import NO_ID
from ..fusion import Consensus
from ..labeling.events import DECIMALS
from ..labeling.evidence import Evidence
from ..labeling.identity import NO_CLASS, with_ids
from ..labeling.result import Completion
from ..labeling.sheets import SCORE_DECIMALS, Json, found_rows, peoples_rows

# The slider's steps, from 0 to 1.
STEPS = 100
# How fast the odds that a box is real grow with its score, both in logits.
_SLOPE = 4
# An object whose chance is this near to a half is worth a look.
_DISPUTED = 0.3


@dataclass(frozen=True, eq=False)
class Scene:
    """A result, in the terms of the page.

    Attributes:
        given: The images, the classes and the boxes that no threshold applies to.
        scored: The other boxes, and ``kept``, which of them are in the output.
        chance: That each of ``scored`` is real, roughly. It only orders the images.
        settled: Those that were among ``scored`` until people judged them, with a column ``kept``.
        votes: The annotators' own boxes, each with the id of the object that it was fused into.
        thresholds: By label. Fusion has none.
    """

    evidence: Evidence
    given: Annotations
    scored: Boxes
    kept: np.ndarray
    chance: np.ndarray
    settled: Boxes
    votes: Boxes
    thresholds: Sequence[float | None]

    @classmethod
    def of_completion(
        cls,
        completion: Completion,
        consensus: Consensus | None,
        evidence: Evidence | None,
        detections: Boxes | None,
    ) -> Scene:
        given, thresholds = completion.given, completion.thresholds
        evidence = evidence or Evidence(given)
        given = given.replace(boxes=with_ids(given.boxes, given.images))
        found, settled = with_ids(completion.found, given.images), detections or Boxes.of()
        settled = settled[np.isin(settled.id, evidence.judged_ids) & (settled.label != NO_CLASS)]
        scores = np.clip([found.score, np.take(thresholds.values, found.label)], 1e-6, 1 - 1e-6)
        return cls(
            evidence,
            given,
            found,
            thresholds.accepts(found),
            expit(_SLOPE * (logit(scores[0]) - logit(scores[1]))),
            settled.replace(kept=thresholds.accepts(settled)),
            _votes(consensus, evidence.given) if consensus else Boxes.of(),
            thresholds.values,
        )

    @classmethod
    def of_consensus(cls, consensus: Consensus, evidence: Evidence | None) -> Scene:
        """Here the ``evidence`` is on the fused boxes, which are open until someone judges them."""
        evidence = evidence or Evidence(consensus.fused)
        labels, boxes = evidence.labels, with_ids(consensus.candidates.boxes, evidence.given.images)
        boxes = boxes.replace(kept=np.isin(boxes.id, evidence.given.boxes.id))
        boxes = boxes.replace(label=_labels_now(consensus, evidence)[boxes.label])
        boxes = boxes[~boxes.crowd & (boxes.label != NO_CLASS)]
        judged = np.isin(boxes.id, evidence.judged_ids)
        # A verdict from before the boxes were fused again gives its own id to the box it is on.
        judged |= boxes.optional['kept'] & ~np.isin(boxes.id, labels.boxes.id)
        scored = boxes[~judged]
        return cls(
            evidence,
            labels.replace(boxes=labels.boxes[~np.isin(labels.boxes.id, scored.id)]),
            scored.bare,
            scored.optional['kept'],
            scored.score,
            boxes[judged],
            _votes(consensus, evidence.given),
            [None] * len(labels.categories),
        )

    @cached_property
    def output(self) -> Annotations:
        return self.given.replace(
            boxes=Boxes.concatenate([self.given.boxes, self.scored[self.kept]])
        )

    @property
    def doubts(self) -> np.ndarray:
        """For each image, about how many boxes are on the wrong side of their threshold."""
        wrong = np.where(self.kept, 1 - self.chance, self.chance)
        return np.bincount(self.scored.image, wrong, len(self.given.images))

    @property
    def disputed(self) -> int:
        return int(np.count_nonzero(np.abs(self.chance - 0.5) < _DISPUTED))

    def classes(self) -> list[Json]:
        """A class's ``histogram`` tells how many scores reach each step, but not the next."""
        names, found = self.given.class_names, self.scored
        steps = np.arange(1, STEPS + 1) / STEPS
        bins = np.searchsorted(steps, found.score.round(SCORE_DECIMALS), 'right')
        histograms = np.zeros((len(names), STEPS + 1), int)
        np.add.at(histograms, (found.label, bins), 1)
        columns = {
            'id': self.evidence.class_ids,
            'name': names,
            'threshold': self.thresholds,
            'given': np.bincount(self.given.boxes.label, minlength=len(names)).tolist(),
            'added': np.bincount(found.label[self.kept], minlength=len(names)).tolist(),
            'histogram': histograms.tolist(),
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def photo(self, index: int) -> Json:
        """What the page knows of it before it has fetched its boxes.

        ``labels`` are those in the output, and ``best`` has each label's highest score.
        """
        image, declared = self.given.images[index], self.evidence.declared(index)
        given, _, scored, _, votes = (rows[index] for rows in self._rows)
        found = self.scored.label[scored], self.scored.score[scored].round(SCORE_DECIMALS)
        return {
            'index': index,
            'name': image.file_name,
            'digest': self.evidence.given.images[index].digest,
            'size': [image.width or 1, image.height or 1],
            'complete': image.complete,
            'complete_classes': [id for id, complete in declared.items() if id and complete],
            'labels': np.union1d(
                self.given.boxes.label[given], found[0][self.kept[scored]]
            ).tolist(),
            'best': dict(sorted(zip(*(column.tolist() for column in found), strict=True))),
            'voters': np.unique(self.votes.annotator[votes]).tolist(),
        }

    def boxes_on(self, index: int) -> Json:
        """A vote is the id of its object, its label, its annotator and its bbox."""
        evidence, ids = self.evidence, self.evidence.class_ids
        given, deleted, scored, settled, votes = (rows[index] for rows in self._rows)
        verdicts = evidence.verdicts(index) if evidence.events_on(index) else ()
        offered = found_rows(self.settled[settled], self.settled.optional['kept'][settled], ids)
        peoples = Boxes.concatenate([self.given.boxes[given], evidence.deleted[deleted]])
        rows = [
            *peoples_rows(
                peoples if ids else peoples[:0], verdicts, {r['id']: r for r in offered}, ids
            ),
            *found_rows(self.scored[scored], self.kept[scored], ids),
        ]
        own = self.votes[votes]
        columns = own.id, own.label, own.annotator, own.xywh.round(DECIMALS)
        return {
            'boxes': [{k: v for k, v in row.items() if v or k == 'score'} for row in rows],
            'votes': list(zip(*(column.tolist() for column in columns), strict=True)),
        }

    @cached_property
    def _rows(self) -> list[dict[int, np.ndarray]]:
        tables = self.given.boxes, self.evidence.deleted, self.scored, self.settled, self.votes
        return [boxes.rows_by_image() for boxes in tables]


def _labels_now(consensus: Consensus, evidence: Evidence) -> np.ndarray:
    return evidence.classes.labels_of(consensus.labels.class_names)


def _votes(consensus: Consensus, given: Annotations) -> Boxes:
    """A ``given`` box may have inherited its id, so each object is looked up by its place."""

    def places(boxes: Boxes) -> list[int]:
        return with_ids(boxes.replace(id=np.full(len(boxes), NO_ID)), given.images).id.tolist()

    inherited = dict(zip(places(given.boxes), given.boxes.id.tolist(), strict=True))
    ids = np.array([*(inherited.get(place, place) for place in places(consensus.boxes)), NO_ID])
    votes = consensus.labels.boxes.replace(id=ids[consensus.members])
    return votes[~votes.crowd]
