"""Unbiased Teacher (Liu et al., 2021)."""

from mmdet.models import SemiBaseDetector
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from torch import Tensor


@MODELS.register_module()
class UnbiasedTeacher(SemiBaseDetector):
    """A student that learns classes, but not boxes, from its teacher's confident detections.

    Attributes:
        burning_in: While ``BurnInTeacherHook`` sets this, only labelled images are used.
    """

    burning_in = False

    def loss(self, inputs: dict[str, Tensor], samples: dict[str, SampleList]) -> dict:
        if self.burning_in:
            return self.loss_by_gt_instances(inputs['sup'], samples['sup'])
        return super().loss(inputs, samples)

    def loss_by_pseudo_instances(
        self, inputs: Tensor, samples: SampleList, batch_info: dict | None = None
    ) -> dict:
        losses = super().loss_by_pseudo_instances(inputs, samples, batch_info)
        # A high score vouches for a box's class, and says little about its edges.
        return {name: loss for name, loss in losses.items() if 'bbox' not in name}
