"""What a detector has to say about the candidates.

It learnt from these very labels, so it is no independent witness, and its say is bounded: it can
tip a doubtful case, but neither overrule people who agree nor add an object.
"""

import numpy as np

from .consensus import Predictions
from .matching import one_to_one, overlapping

_MIN_IOU = 0.5
# It has found a candidate if it scores it as high as this share of the accepted ones. Going by
# rank makes no demand on its calibration.
_FOUND_SHARE = 0.8
# The chance that it finds a false box, and how many boxes that belief is worth.
_USUAL_FALSE_ALARMS, _FALSE_ALARM_PRIOR = 0.2, 10
# The most by which it multiplies or divides the odds of an object, or of a class.
_MOST_ODDS = 4


class DetectorEvidence:
    """The predictions that found candidates.

    Attributes:
        objects: The candidates found.
        xyxy: The detector's box for each of them.
    """

    def __init__(
        self, predictions: Predictions, image: np.ndarray, xyxy: np.ndarray, accepted: np.ndarray
    ) -> None:
        rows, objects, overlap = overlapping(
            predictions.image, predictions.xyxy, image, xyxy, _MIN_IOU
        )
        taken = one_to_one(rows, objects, predictions.score[rows] * overlap)
        rows, objects = rows[taken], objects[taken]
        score = np.zeros(len(image))
        score[objects] = predictions.score[rows]
        threshold = np.quantile(score[accepted], 1 - _FOUND_SHARE) if accepted.any() else np.inf

        self._accepted = accepted
        self._found = (score >= threshold) & (score > 0)
        sure = self._found[objects]
        self._probabilities = predictions.probabilities[rows[sure]]
        self.objects, self.xyxy = objects[sure], predictions.xyxy[rows[sure]]

    def object_log_odds(self) -> np.ndarray:
        """What to add to each candidate's log-odds of being real."""
        on_real, on_false = self._found[self._accepted], self._found[~self._accepted]
        hits = (on_real.sum() + 0.5) / (len(on_real) + 1)
        false_alarms = (on_false.sum() + _FALSE_ALARM_PRIOR * _USUAL_FALSE_ALARMS) / (
            len(on_false) + _FALSE_ALARM_PRIOR
        )
        # One that does no better than chance says nothing.
        false_alarms = min(false_alarms, hits)
        odds = np.where(self._found, hits / false_alarms, (1 - hits) / (1 - false_alarms))
        return np.log(odds.clip(1 / _MOST_ODDS, _MOST_ODDS))

    def class_log_odds(self) -> np.ndarray:
        """What to add to the log-probabilities of each candidate's classes."""
        evidence = np.zeros((len(self._found), self._probabilities.shape[1]))
        evidence[self.objects] = np.log1p((_MOST_ODDS - 1) * self._probabilities)
        return evidence
