"""Who overlooks objects, who invents them, and so which candidates are real.

A candidate is either a real object or a distractor, such as a shadow. Each viewer draws it or not.
For an object, the log-odds of that are their ``sensitivity`` plus the object's ``visibility``, and
for a distractor they are their ``false_alarm``. What nobody drew is not in the data, so the
likelihood is conditioned on a candidate having been drawn, as in capture-recapture. That is what
tells a false box from a real object that only one person noticed: the numbers drawn by two, three
and four people say how many to expect from just one.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from .votes import Votes, first_of, tally

# How easily objects are seen: equally common levels, at the quantiles of a Gumbel distribution,
# so that most are plain and there is a long tail of hard ones. Its width is fitted.
_VISIBILITY = np.log(-np.log1p(-(np.arange(16) + 0.5) / 16))
_VISIBILITY = (_VISIBILITY - _VISIBILITY.mean()) / _VISIBILITY.std()
# What people draw more often than this is no distractor: a hard object explains it as well.
_MOST_FALSE_ALARMS = 0.1

# Gaussian priors on log scales: a usual value, and how far from it the data may easily go.
_USUAL_WIDTH, _USUAL_FALSE_BOXES_PER_OBJECT, _PRIOR_SD = 1.5, 0.03, 1.0
_PEOPLE_DIFFER_BY = 1.5
_MOST_STEPS = 200

# Jeffreys' prior for a rate.
_RATE_PRIOR = 0.5


class CoverageModel:
    """Fitted to who drew each candidate, and who looked at its image.

    Attributes:
        members: The candidate of each vote.
        votes: How many people drew each candidate.
    """

    def __init__(self, votes: Votes, members: np.ndarray) -> None:
        self.members = members
        self.votes = np.bincount(members)
        self._drew = tally(members, votes.annotator, (len(self.votes), len(votes.annotators)))
        images, self._image = np.unique(votes.image[first_of(members)], return_inverse=True)
        self._saw = votes.saw[images]
        self._candidates = np.bincount(self._image)
        rows = np.arange(len(self.votes))
        self._holds = tally(self._image, rows, (len(images), len(rows)))

    def log_odds(self) -> np.ndarray:
        """Of each candidate being real, if everyone was asked to draw every object."""
        people = self._drew.shape[1]
        everyone = np.ones(people)
        # The width starts narrow and is bounded: levels that lie far apart make false optima.
        start = np.r_[everyone, everyone * logit(_MOST_FALSE_ALARMS / 2), 0, -_PRIOR_SD]
        highest = np.r_[everyone * np.inf, everyone * logit(_MOST_FALSE_ALARMS), np.inf, _PRIOR_SD]
        # In these units the loss is about equally steep in all directions.
        boxes = self._drew.sum(axis=0)
        unit = 1 / np.sqrt(1 + np.r_[boxes, boxes / 10, len(self.votes), len(self.votes)])

        def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
            likelihood, gradient, _ = self.log_likelihood(x * unit)
            prior, prior_gradient = log_prior(x * unit)
            return -(likelihood + prior), -(gradient + prior_gradient) * unit

        best = minimize(
            loss,
            start / unit,
            jac=True,
            method='L-BFGS-B',
            bounds=[(None, bound) for bound in highest / unit],
            options={'maxiter': _MOST_STEPS},
        )
        *_, kinds = self.log_likelihood(best.x * unit)
        return -logit(kinds[:, 0].clip(1e-12, 1 - 1e-12))

    def log_likelihood(self, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Its value, its gradient, and each candidate's chances of being of each kind.

        The kinds are a distractor, then the levels of visibility.
        """
        sensitivity, false_alarm, log_distractors, log_width = _unpack(parameters)
        visibility = _USUAL_WIDTH * np.exp(log_width) * _VISIBILITY
        draw_logits = np.c_[false_alarm, sensitivity[:, None] + visibility]
        abundance = np.r_[log_distractors, np.full(len(visibility), -np.log(len(visibility)))]

        # By image and kind: the log of the chance that nobody draws it, and how many get drawn.
        overlooked = self._saw @ log_expit(-draw_logits)
        drawn = np.exp(abundance) * -np.expm1(overlooked)
        all_drawn = drawn.sum(axis=1)
        scale = (self._candidates / all_drawn)[:, None]

        joint = self._drew @ draw_logits + (abundance + overlooked)[self._image]
        peak = joint.max(axis=1, keepdims=True)
        kinds = np.exp(joint - peak)
        total = kinds.sum(axis=1, keepdims=True)
        kinds /= total
        value = (peak + np.log(total)).sum() - self._candidates @ np.log(all_drawn)

        present = self._holds @ kinds + scale * np.exp(abundance + overlooked)
        surplus = self._drew.T @ kinds - self._saw.T @ present * expit(draw_logits)
        gradient = np.r_[
            surplus[:, 1:].sum(axis=1),
            surplus[:, 0],
            kinds[:, 0].sum() - (scale * drawn)[:, 0].sum(),
            (surplus[:, 1:] @ visibility).sum(),
        ]
        return value, gradient, kinds

    def misses(self, real: np.ndarray) -> np.ndarray:
        """Beta parameters of each person's miss rate, on the objects that someone else drew."""
        alone = self._drew.T @ (real * (self.votes == 1))
        drawn = self._drew.T @ real
        shown = self._saw.T @ np.bincount(self._image, real)
        return np.c_[shown - drawn, drawn - alone] + _RATE_PRIOR

    def false_boxes(self, real: np.ndarray) -> np.ndarray:
        """Beta parameters of the share of each person's boxes that are false."""
        return self._drew.T @ np.c_[1 - real, real] + _RATE_PRIOR

    def agreement(self, real: np.ndarray) -> float | None:
        """The chance that another viewer also drew a real box; None if no box had another."""
        others = self._saw.sum(axis=1)[self._image] - 1
        if not others.any():
            return None
        boxes = real * self.votes
        return float(boxes @ (self.votes - 1) / (boxes @ others))


def log_prior(parameters: np.ndarray) -> tuple[float, np.ndarray]:
    """Its value and gradient."""
    sensitivity, false_alarm, log_distractors, log_width = _unpack(parameters)
    # Each of these is standardised: its prior has mean 0 and variance 1.
    hits, alarms = ((x - x.mean()) / _PEOPLE_DIFFER_BY for x in (sensitivity, false_alarm))
    log_false_boxes = log_distractors + false_alarm.mean()
    false_boxes = (log_false_boxes - np.log(_USUAL_FALSE_BOXES_PER_OBJECT)) / _PRIOR_SD
    width = log_width / _PRIOR_SD
    value = -(hits @ hits + alarms @ alarms + false_boxes**2 + width**2) / 2
    gradient = -np.r_[
        hits / _PEOPLE_DIFFER_BY,
        alarms / _PEOPLE_DIFFER_BY + false_boxes / _PRIOR_SD / len(false_alarm),
        false_boxes / _PRIOR_SD,
        width / _PRIOR_SD,
    ]
    return value, gradient


def _unpack(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The last two are logs: of distractors per object, and of visibility's relative width."""
    sensitivity, false_alarm = np.split(parameters[:-2], 2)
    return sensitivity, false_alarm, parameters[-2], parameters[-1]
