"""What happens between two epochs of training."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..annotations import Boxes
from .calibration import calibrate
from .evidence import Evidence
from .merging import is_new
from .sightings import Sightings
from .sources import proposer_share, reweighed
from .targets import Targets, TargetStore
from .thresholds import Thresholds
from .yardstick import Yardstick


class SelfTraining(NamedTuple):
    """Detections from ``min_chance`` of being real become targets, with this ``weight``."""

    min_chance: float
    weight: float

    def targets(self, found: Boxes, store: TargetStore, evidence: Evidence) -> Targets:
        """``found`` are distinct, and scored as objects of any class."""
        calibration = calibrate(found, store.shown.boxes, store.held_out, evidence.image_sizes)
        likely = calibration.real >= self.min_chance
        targets = Targets.of(
            calibration.candidates[likely], store.num_classes, calibration.real[likely]
        )
        targets.weights[:] = self.weight
        return targets


@dataclass(frozen=True)
class Steps:
    """Those that a config's hooks ask for.

    Attributes:
        detect: Runs the model over the tiles that it trains on. A second call costs nothing.
        fuse: Gives the annotators' consensus, and may call ``detect`` for it.
    """

    detect: Callable[[], Sightings]
    fuse: Callable[[], Targets] | None = None
    self_training: SelfTraining | None = None
    calibrates: bool = False


@dataclass(frozen=True)
class Round:
    """What one round hands to the next.

    Attributes:
        proposer_share: The proposer's say beside the dense stage's, if there is a proposer.
    """

    store: TargetStore
    proposer_share: float | None = None
    thresholds: Thresholds | None = None
    yardstick: Yardstick | None = None


def finish_round(state: Round, evidence: Evidence, steps: Steps, rounds_left: int) -> Round:
    """Detect, fuse, self-train and calibrate."""
    store, share, thresholds, yardstick = vars(state).values()
    if steps.fuse:
        store = replace(store, given=steps.fuse())
    self_training = steps.self_training if rounds_left else None
    if not self_training and not steps.calibrates:
        return replace(state, store=store)

    seen = steps.detect().distinct()
    if share is not None and rounds_left:
        share, before = proposer_share(seen, store, share), share
        seen = reweighed(seen, before, share)
    unsettled = seen[store.may_learn(seen.boxes, evidence)]
    if self_training:
        store = replace(store, found=self_training.targets(unsettled.objects, store, evidence))

    if steps.calibrates:
        calibration = calibrate(
            unsettled.objects, store.shown.boxes, store.held_out, evidence.image_sizes
        )
        scored = unsettled.boxes[is_new(unsettled.boxes, store.shown.boxes)]
        named = scored.score / calibration.candidates.score
        calibration = replace(
            calibration,
            candidates=scored,
            real=calibration.real * named,
            missing=calibration.missing * named,
        )
        thresholds = Thresholds.estimate(calibration, store.given.drawn.sum(), store.num_classes)
        if rounds_left == 1:
            truth = evidence.labels.replace(boxes=store.given.boxes)
            accepted = seen.boxes[thresholds.accepts(seen.boxes)]
            yardstick = Yardstick.measure(accepted, truth, store.spared)
            # The last round learns from every drawn box.
            store = replace(store, held_out=Boxes.of(), spared=())
    return Round(store, share, thresholds, yardstick)
