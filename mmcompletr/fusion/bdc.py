"""Bayesian Detector Combination for dense and partly labelled scenes: the default method.

It departs from the published method in five ways.

- Boxes are matched to each other, in any row order. Matched to a detector's predictions, an object
  that it misses is lost, and a stray box drags a good one.
- Each person's miss and false-box rates give an object its chance of being real. Under the
  published vote of 30%, a spammer counts like an expert, and four people who each draw another
  object leave nothing.
- The crowd's mean bias is zero by definition. Errors measured against the detector would move its
  bias into the labels.
- Errors are heavy-tailed, so that one slip spoils neither a box nor its author's rating.
- The detector changes the odds at most fourfold, or it would confirm the mistakes that it learned.

The authors' training code also adopts a consensus only if it scores better against clean labels.
Those never enter training here.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from ..annotations import Annotations
from .box_geometry import image_sizes
from .box_model import fit_boxes
from .class_model import check_size, fit_classes
from .consensus import Aggregator, Consensus, Coverage, Posteriors, Predictions, assemble
from .coverage_model import CoverageModel
from .detector_evidence import DetectorEvidence
from .matching import group
from .votes import Votes, first_of, mean_by

# Where people draw only some objects, two loosely overlapping boxes are more often neighbours.
_MIN_IOU = {'full': 0.3, 'partial': 0.5}
# Coverage is taken to be partial if another viewer repeats a real box less often than this.
_LEAST_FULL_AGREEMENT = 0.3
# Under partial coverage nobody's silence counts against a box, and this many are right.
_PARTIAL_PRECISION = 0.95
# There a lone box stays where it was drawn, and changes class only at these odds or better.
_RELABELLING_ODDS = 20
# A candidate is accepted if it is more likely real than not. Fewer viewers than this say too little
# about hard objects, so there it is rejected only if thrice as likely false as real.
_ENOUGH_VIEWERS = 5
_THRESHOLD, _THRESHOLD_WITH_FEW_VIEWERS = 1 / 2, 1 / 4


@dataclass(frozen=True)
class BDC(Aggregator):
    """Groups the boxes into candidates, then fits the coverage, box and class models to them.

    Each call fits from the start, so ``previous`` is not needed and no error can build up.
    """

    coverage: Coverage | Literal['auto'] = 'auto'
    follows_row_order = False

    def _fuse(
        self,
        labels: Annotations,
        votes: Votes,
        predictions: Predictions | None,
        previous: Posteriors | None,
    ) -> Consensus:
        check_size(votes)
        coverage, model, log_odds, notes = self._find_candidates(votes)
        members = model.members
        first, alone = first_of(members), model.votes == 1
        image = votes.image[first]
        few_viewers = votes.viewers[image] < _ENOUGH_VIEWERS
        threshold = np.where(few_viewers, _THRESHOLD_WITH_FEW_VIEWERS, _THRESHOLD)

        as_drawn = alone & (coverage == 'partial')
        class_evidence = np.zeros((len(first), votes.classes))
        class_evidence[as_drawn, votes.label[first[as_drawn]]] = np.log(_RELABELLING_ODDS)
        detector = None
        if predictions is not None:
            means, accepted = mean_by(members, votes.xyxy), log_odds > logit(threshold)
            detector = DetectorEvidence(predictions, image, means, accepted)
            evidence = detector.object_log_odds()
            log_odds += np.where(alone, evidence, evidence.clip(0))
            class_evidence += detector.class_log_odds()
        real = expit(log_odds)

        xyxy, errors = fit_boxes(votes, members, real, detector)
        xyxy = _keep_in_image(xyxy, image_sizes(labels)[image], members, votes.xyxy)
        xyxy[as_drawn] = votes.xyxy[first[as_drawn]]
        soft_labels, confusion = fit_classes(votes, members, real, class_evidence)
        false_boxes = model.false_boxes(real)
        if coverage == 'partial':
            false_boxes[:] = np.nan
        consensus = assemble(
            labels,
            votes,
            members,
            xyxy=xyxy,
            soft_labels=soft_labels,
            score=real,
            weights=real,
            accepted=real > threshold,
        )
        posteriors = Posteriors(*errors, confusion, model.misses(real), false_boxes)
        return replace(consensus, posteriors=posteriors, coverage=coverage).noting(*notes)

    def _find_candidates(
        self, votes: Votes
    ) -> tuple[Coverage, CoverageModel, np.ndarray, tuple[str, ...]]:
        """The coverage, the candidates, their log-odds of being real, and notes."""
        coverage = self.coverage
        notes: tuple[str, ...] = ()
        if coverage != 'partial':
            model = CoverageModel(votes, group(votes, _MIN_IOU['full']))
            log_odds = model.log_odds()
            if coverage == 'auto':
                coverage, note = _infer_coverage(model.agreement(expit(log_odds)))
                notes = (note,)
        if coverage == 'partial':
            model = CoverageModel(votes, group(votes, _MIN_IOU['partial']))
            log_odds = model.votes * logit(_PARTIAL_PRECISION)
        return coverage, model, log_odds, notes


def _infer_coverage(agreement: float | None) -> tuple[Coverage, str]:
    """The coverage, and what to tell the user about it."""
    if agreement is None:
        return 'partial', 'No box was seen by a second annotator, so all are kept as drawn.'
    reason = f'as another viewer repeats a box {agreement:.0%} of the time'
    if agreement < _LEAST_FULL_AGREEMENT:
        return 'partial', (
            f'Coverage looks partial, {reason}: every drawn object is kept. '
            'If people were asked for every object, use --coverage full.'
        )
    return 'full', (
        f'Coverage looks full, {reason}: a box that others passed over may be rejected. '
        'If people were asked for only some objects, use --coverage partial.'
    )


def _keep_in_image(
    xyxy: np.ndarray, sizes: np.ndarray, members: np.ndarray, drawn: np.ndarray
) -> np.ndarray:
    """Correcting a bias takes no box further out of its image than someone drew it."""
    low, high = np.zeros_like(sizes), sizes.copy()
    np.minimum.at(low, members, drawn[:, :2])
    np.maximum.at(high, members, drawn[:, 2:])
    return xyxy.clip(np.tile(low, 2), np.tile(high, 2))
