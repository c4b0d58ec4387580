"""The object queries of Deformable DETR."""

from mmdet.registry import MODELS
from mmengine.model import BaseModule, xavier_init
from torch import Tensor, nn

from .queries import BatchTargets, Encoded, Queries


@MODELS.register_module()
class LearnedQueries(BaseModule):
    """The same learned queries for every image and patch, as in the paper."""

    def __init__(self, num_queries: int, embed_dims: int) -> None:
        super().__init__()
        self.num_queries = num_queries
        self.embedding = nn.Embedding(num_queries, 2 * embed_dims)
        self.reference_points = nn.Linear(embed_dims, 2)
        xavier_init(self.reference_points, distribution='uniform')

    def forward(
        self, encoded: Encoded, patch: Tensor, batch_targets: BatchTargets | None = None
    ) -> tuple[Queries, dict[str, Tensor]]:
        position, content = self.embedding.weight.expand(len(patch), -1, -1).chunk(2, dim=-1)
        return Queries(content, position, self.reference_points(position).sigmoid()), {}
