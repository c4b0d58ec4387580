"""Simulated annotators, who redraw clean labels with known errors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..annotations import NO_ANNOTATOR, Annotations, Boxes, InputError
from ..annotations.geometry import to_xywh
from .box_geometry import displace, image_sizes


@dataclass(frozen=True)
class Skill:
    """The ranges from which each annotator's own values are sampled, uniformly.

    Attributes:
        bias: Of each part of a box's error: its shift and the logarithm of its scale.
        spread: The standard deviation of each part.
        miss_rate: The share of objects overlooked.
        false_boxes: Boxes at random places, for each object that they were asked to draw.
        class_accuracy: For each true class; the rest is split at random among the other classes.
    """

    bias: tuple[float, float]
    spread: tuple[float, float]
    miss_rate: tuple[float, float]
    false_boxes: tuple[float, float]
    class_accuracy: tuple[float, float]


SKILLS = {
    'expert': Skill((-0.02, 0.02), (0.01, 0.04), (0.01, 0.08), (0, 0.02), (0.93, 0.99)),
    'average': Skill((-0.06, 0.06), (0.04, 0.09), (0.08, 0.25), (0.02, 0.1), (0.75, 0.9)),
    'weak': Skill((-0.12, 0.12), (0.09, 0.18), (0.25, 0.5), (0.1, 0.3), (0.5, 0.75)),
    'random': Skill((-0.2, 0.2), (0.2, 0.35), (0.6, 0.9), (0.5, 0.9), (0.2, 0.5)),
}


@dataclass(frozen=True)
class Team:
    """A number of annotators of one skill, each shown a share of the images."""

    skill: str
    size: int
    image_share: float = 1.0


# The make-up of the BDC paper's benchmarks. VOC-FULL and COCO-FULL have the same one.
SETTINGS: Mapping[str, tuple[Team, ...]] = {
    'full': (Team('average', 10),),
    'voc-mix': (Team('expert', 5), Team('average', 20)),
    'coco-mix': (
        Team('expert', 20, 0.05),
        Team('average', 550, 0.01),
        Team('weak', 330, 0.005),
        Team('random', 100, 0.01),
    ),
}


@dataclass(frozen=True, eq=False)
class Habits:
    """One simulated annotator's values; see :class:`Skill`."""

    bias: np.ndarray
    spread: np.ndarray
    miss_rate: float
    false_boxes: float
    confusion: np.ndarray

    @classmethod
    def sample(cls, skill: Skill, classes: int, rng: np.random.Generator) -> Habits:
        confusion = np.diag(rng.uniform(*skill.class_accuracy, classes) if classes > 1 else [1.0])
        for true, row in enumerate(confusion):
            row[np.arange(len(row)) != true] = (1 - row[true]) * rng.dirichlet([1] * (len(row) - 1))
        return cls(
            bias=rng.uniform(*skill.bias, 4),
            spread=np.full(4, rng.uniform(*skill.spread)),
            miss_rate=rng.uniform(*skill.miss_rate),
            false_boxes=rng.uniform(*skill.false_boxes),
            confusion=confusion,
        )


@dataclass(frozen=True, eq=False)
class SimulatedCrowd:
    """A crowd's labels, and the truth about them.

    Attributes:
        habits: Of each of ``labels.annotators``.
        source: For each box, the row of the clean box that it redraws, or -1 for a false box.
    """

    labels: Annotations
    habits: tuple[Habits, ...]
    source: np.ndarray


def simulate_crowd(
    clean: Annotations, teams: Sequence[Team], share: float = 1.0, seed: int = 0
) -> SimulatedCrowd:
    """Have ``teams`` label the images of ``clean``, each person asked for a ``share`` of objects.

    Crowd regions are passed on as they are.
    """
    _check(teams, share, seed)
    rng = np.random.default_rng(seed)
    sizes = image_sizes(clean)
    regions = np.flatnonzero(clean.boxes.crowd)
    parts, sources = (
        [clean.boxes[regions].replace(annotator=np.full(len(regions), NO_ANNOTATOR))],
        [regions],
    )
    names: list[str] = []
    habits, views = [], set()
    for team in teams:
        for _ in range(team.size):
            who = len(names)
            names.append(f'simulated-{team.skill}-{who + 1}')
            habits.append(Habits.sample(SKILLS[team.skill], len(clean.categories), rng))
            shown = rng.random(len(clean.images)) < team.image_share
            views |= {(image, who) for image in np.flatnonzero(shown).tolist()}
            visible = np.flatnonzero(shown[clean.boxes.image] & ~clean.boxes.crowd)
            asked = visible[rng.random(len(visible)) < share]
            boxes, source = _redraw(clean.boxes, asked, habits[who], sizes, rng)
            parts.append(boxes.replace(annotator=np.full(len(boxes), who)))
            sources.append(source)
    boxes = Boxes.concatenate(parts)
    labels = clean.replace(boxes=boxes, annotators=tuple(names), views=frozenset(views))
    return SimulatedCrowd(labels, tuple(habits), np.concatenate(sources))


def _check(teams: Sequence[Team], share: float, seed: int) -> None:
    if seed < 0:
        raise InputError(f'The seed must be 0 or more, not {seed}.')
    for value in (share, *(team.image_share for team in teams)):
        if not 0 < value <= 1:
            raise InputError(f'A share must be above 0 and at most 1 (0.1 is 10%), not {value}.')
    if min((team.size for team in teams), default=0) < 0 or not any(team.size for team in teams):
        raise InputError('A crowd needs at least one annotator, and no negative number of them.')


def _redraw(
    clean: Boxes, asked: np.ndarray, habits: Habits, sizes: np.ndarray, rng: np.random.Generator
) -> tuple[Boxes, np.ndarray]:
    """One annotator's boxes, and the source of each."""
    noticed = asked[rng.random(len(asked)) >= habits.miss_rate]
    # A false box takes its size and class from a real one, so that only its place gives it away.
    models = asked[rng.random(len(asked)) < habits.false_boxes]
    boxes = clean[np.r_[noticed, models]]
    source = np.r_[noticed, np.full(len(models), -1)]
    size, sides = sizes[boxes.image], boxes.xywh[:, 2:]
    anywhere = rng.random(sides.shape) * (size - sides)
    xyxy = np.where(source[:, None] < 0, np.c_[anywhere, anywhere + sides], boxes.xyxy)

    xyxy = displace(xyxy, rng.normal(habits.bias, habits.spread, xyxy.shape))
    xywh = to_xywh(xyxy.clip(0, np.tile(size, 2))).round(2)
    label = rng.multinomial(1, habits.confusion[boxes.label]).argmax(axis=1)
    inside = xywh[:, 2:].min(axis=1) > 0
    return Boxes.of(xywh, image=boxes.image, label=label)[inside], source[inside]
