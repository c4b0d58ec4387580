"""An auto-annotation function for CVAT: ``cvat-cli --function-module mmcompletr.serve.cvat``."""

import cvat_sdk.auto_annotation as cvataa
from cvat_sdk.models import LabeledShapeRequest
from PIL import Image

from ..annotations import Boxes
from ..apis.completer import Completer
from ..formats.images import as_displayed


class DetectionFunction:
    """A run's model behind cvat-sdk's protocol of that name."""

    def __init__(self, completer: Completer) -> None:
        self._completer = completer
        names = enumerate(completer.class_names)
        labels = [cvataa.label_spec(name, label, type='rectangle') for label, name in names]
        self.spec = cvataa.DetectionFunctionSpec(labels=labels)

    def detect(
        self, context: cvataa.DetectionFunctionContext, image: Image.Image
    ) -> list[LabeledShapeRequest]:
        if context.conf_threshold is None:
            boxes: Boxes = self._completer(as_displayed(image))
        else:
            boxes = self._completer.candidates(as_displayed(image))
            boxes = boxes[boxes.score >= context.conf_threshold]
        return list(map(cvataa.rectangle, boxes.label.tolist(), boxes.xyxy.tolist()))


def create(run: str, device: str | None = None, config: str | None = None) -> DetectionFunction:
    """cvat-cli calls this with the values of its ``-p NAME=str:VALUE``."""
    return DetectionFunction(Completer(run, device=device, config=config))
