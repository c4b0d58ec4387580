from itertools import islice

import pytest
import torch
from transformers import Dinov2Model

from mmcompletr.models import FrozenDINOv2
from mmcompletr.models.backbones.token_merging import ever_fewer


def after(passes, tokens):
    return next(islice(ever_fewer(tokens, torch.nn.Identity()), passes, None))


def test_the_nearest_tokens_merge_first():
    tokens = torch.tensor([0.0, 50, 10, 11, 30, 0.5, 90]).view(1, 7, 1)
    groups = after(1, tokens)
    assert groups.sizes.tolist() == [[2, 1, 2, 1, 1]]
    assert groups.spread(groups.means).flatten().tolist() == [0.25, 50, 10.5, 10.5, 30, 0.25, 90]


@pytest.mark.parametrize('count', [1, 2, 3, 4, 35, 100])
def test_a_group_is_the_mean_of_its_tokens_whatever_else_is_in_the_batch(count):
    tokens = torch.randn(3, count, 8, generator=torch.Generator().manual_seed(count))
    groups = after(4, tokens)
    assert groups.means.size(1) == pytest.approx(count / 4, abs=1)
    for image, means, sizes, membership in zip(tokens, *groups, strict=True):
        assert torch.equal(membership, after(4, image[None]).membership[0])
        assert torch.bincount(membership).tolist() == sizes.tolist()
        for group, mean in enumerate(means):
            assert torch.allclose(image[membership == group].mean(dim=0), mean, atol=1e-5)


def test_without_merging_the_backbone_gives_the_networks_own_tokens(tiny_backbone):
    image = torch.randn(1, 3, 28, 42, generator=torch.Generator().manual_seed(0))
    (tokens,) = FrozenDINOv2(str(tiny_backbone), (2,), max_merges=3)(image)
    expected = Dinov2Model.from_pretrained(tiny_backbone)(image).last_hidden_state[:, 1:]
    assert torch.allclose(tokens.flatten(2).mT, expected, atol=0.05)


def test_an_object_keeps_its_tokens_while_plain_background_shares_them(tiny_backbone):
    image = torch.ones(1, 3, 8 * 14, 8 * 14)
    image[..., 28:56, 42:70] = torch.randn(3, 28, 28, generator=torch.Generator().manual_seed(0))
    backbone, cpu = FrozenDINOv2(str(tiny_backbone), (2,), max_merges=4), torch.device('cpu')
    left = backbone.intactness(image)[0, ..., -1]
    assert (left[2:4, 3:5] == 1).all()
    assert left.sum() == pytest.approx(16, abs=0.01)

    unmerged = backbone.settings(cpu)
    backbone.merges.fill_(4)
    assert len(backbone(image)[0][0].flatten(1).unique(dim=1).T) == 16
    assert backbone.settings(cpu) != unmerged
