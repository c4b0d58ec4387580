"""What happens between two epochs of training."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..annotations import Boxes
from .calibration import Calibration, calibrate
from .evidence import Evidence
from .held_out_scores import HeldOutScores
from .merging import distinct
from .targets import Targets, TargetStore
from .thresholds import Thresholds


class SelfTraining(NamedTuple):
    """Detections from ``min_chance`` of being real become targets, with this ``weight``."""

    min_chance: float
    weight: float

    def targets(self, found: Boxes, calibration: Calibration) -> Targets:
        likely = calibration.new & (calibration.real >= self.min_chance)
        classes = len(calibration.curve.midpoints)
        targets = Targets.of(found[likely], classes, calibration.real[likely])
        targets.weights[:] = self.weight
        return targets


@dataclass(frozen=True)
class Steps:
    """Those that a config's hooks ask for.

    Attributes:
        detect: Runs the model over the tiles that it trains on. A second call costs nothing.
        fuse: Gives the annotators' consensus, and may call ``detect`` for it.
    """

    detect: Callable[[], Boxes]
    fuse: Callable[[], Targets] | None = None
    self_training: SelfTraining | None = None
    calibrates: bool = False


@dataclass(frozen=True)
class Round:
    """What one round hands to the next."""

    store: TargetStore
    thresholds: Thresholds | None = None
    held_out_scores: HeldOutScores | None = None


def finish_round(state: Round, evidence: Evidence, steps: Steps, rounds_left: int) -> Round:
    """Detect, fuse, self-train and calibrate."""
    store, thresholds, held_out_scores = state.store, state.thresholds, state.held_out_scores
    if steps.fuse:
        store = replace(store, given=steps.fuse())
    self_training = steps.self_training if rounds_left else None
    if not self_training and not steps.calibrates:
        return replace(state, store=store)

    seen = distinct(steps.detect())
    objects = seen.bare.replace(score=seen.objectness)
    # The last round hides nothing, so it has to go by the number of objects that the others found.
    curve, revealed = None, thresholds and thresholds.held_out and not len(store.held_out)
    if thresholds and thresholds.curve and thresholds.objects and revealed:
        curve = thresholds.curve.holding(thresholds.objects, objects)
    calibration = calibrate(objects, store.as_shown(evidence), store.held_out, curve)
    if self_training:
        store = replace(store, found=self_training.targets(seen.bare, calibration))
    if not steps.calibrates:
        return replace(state, store=store)

    num_drawn = store.given.drawn.sum()
    if thresholds and revealed:
        thresholds = thresholds.placed(seen, calibration, num_drawn)
    else:
        thresholds = Thresholds.estimate(seen, calibration, num_drawn, len(store.held_out))
    if rounds_left == 1:
        accepted = seen.bare[thresholds.on_new_photos().accepts(seen.bare)]
        truth = evidence.labels.replace(boxes=store.given.boxes)
        held_out_scores = HeldOutScores.measure(accepted, truth, store.hidden_images)
        store = replace(store, held_out=Boxes.of(), hidden_images=())
    return Round(store, thresholds, held_out_scores)
