"""The learning rate's course through rounds of self-training."""

from typing import Any

from mmdet.registry import PARAM_SCHEDULERS
from mmengine.optim.scheduler import _ParamScheduler
from mmengine.optim.scheduler.lr_scheduler import LRSchedulerMixin


@PARAM_SCHEDULERS.register_module()
class RoundsLR(LRSchedulerMixin, _ParamScheduler):
    """Rises over ``warmup`` steps and falls to nothing, in each epoch anew.

    Hooks predict after every epoch, so every epoch has to end with settled weights. Use it with
    ``convert_to_iter_based=True``, which tells it the ``period``.
    """

    def __init__(self, optimizer: Any, period: int, warmup: int = 15, **kwargs: Any) -> None:
        self.period, self.warmup = period, warmup
        super().__init__(optimizer, **kwargs)

    @classmethod
    def build_iter_from_epoch(cls, optimizer: Any, epoch_length: int, **kwargs: Any) -> 'RoundsLR':
        # The runner passes the last epoch as the end.
        kwargs['end'] *= epoch_length
        return cls(optimizer, epoch_length, by_epoch=False, **kwargs)

    def _get_value(self) -> list[float]:
        step = self.last_step % self.period
        factor = min((step + 1) / self.warmup, 1) * (1 - step / self.period)
        return [factor * base for base in self.base_values]
