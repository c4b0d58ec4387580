import math

import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_overlaps
from mmengine.structures import InstanceData

from mmcompletr.annotations import InputError
from mmcompletr.features import engines
from mmcompletr.features.pretrained import PINS, Pin
from mmcompletr.models import BoxFitter, CompleTRHead, FrozenDINOv2, SoftSampling
from mmcompletr.models.layers.queries import Encoded, PatchTargets

BCE = dict(type='mmdet.CrossEntropyLoss', use_sigmoid=True)


def instances(boxes, soft_labels):
    soft = torch.tensor(soft_labels, dtype=torch.float).reshape(-1, 2)
    return InstanceData(
        bboxes=torch.tensor(boxes, dtype=torch.float).reshape(-1, 4),
        soft_labels=soft,
        labels=soft.argmax(dim=1),
        weights=torch.ones(len(soft)),
    )


def sample_of(boxes=(), soft_labels=(), ignored=((), ()), complete=False, size=100, **more):
    meta = dict(target_label=0, negative_label=1, complete_classes=[complete, False])
    return DetDataSample(
        metainfo=dict(meta, img_shape=(size, size)),
        gt_instances=instances(boxes, soft_labels),
        ignored_instances=instances(*ignored),
        **more,
    )


@pytest.mark.parametrize(
    ('overlap', 'weight'),
    # 0.25 + 0.75 exp(-50 exp(-20 o)), by hand: exp(-4) = 0.0183156, exp(-0.91578) = 0.400204
    [(0, 0.25), (0.2, 0.550153), (0.5, 0.998299), (1, 1)],
)
def test_soft_sampling_weighs_by_equation_5(overlap, weight):
    loss = SoftSampling(BCE)
    value = loss(torch.zeros(1, 1), torch.zeros(1, 1), overlaps=torch.tensor([[overlap]]))
    assert value.item() == pytest.approx(weight * math.log(2), rel=1e-5)
    assert loss.use_sigmoid


def test_a_positive_patch_targets_its_class_and_a_negative_one_nothing():
    sample = sample_of(
        [[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]], [[1, 0], [0, 1], [0.6, 0.4]]
    )
    positive = PatchTargets.positive(sample)
    assert positive.boxes[:, 0].tolist() == [0, 40]
    assert positive.chances.tolist() == pytest.approx([1, 0.6])
    for spare, weights in ((False, [1, 1, 1]), (True, [1, 0, 1])):
        negative = PatchTargets.negative(sample, spare)
        assert not len(negative.boxes)
        assert negative.background(sample.gt_instances.bboxes)[0].tolist() == weights


def test_a_crowd_is_not_background_and_a_rejected_box_surely_is():
    crowd, rejected, elsewhere = [0, 0, 50, 50], [60, 0, 70, 10], [60, 60, 70, 70]
    sample = sample_of(ignored=([crowd, rejected], [[1, 0], [0, 0]]))
    predicted = torch.tensor([[5, 5, 15, 15], rejected, elsewhere]).float()
    weights, overlaps = PatchTargets.positive(sample).background(predicted)
    assert (weights.tolist(), overlaps.tolist()) == ([0, 1, 1], [0, 1, 0])


def test_all_background_of_a_complete_image_is_trusted():
    sample = sample_of(complete=True, positive_trust=torch.zeros(2, 2))
    weights, overlaps = PatchTargets.positive(sample).background(torch.tensor([[5.0, 5, 15, 15]]))
    assert (weights.item(), overlaps.item()) == (1, 1)


def test_a_lookalike_is_spared_unless_it_lies_on_a_known_box():
    trust = torch.tensor([[1, 0.25], [1, 1]])
    sample = sample_of([[80, 0, 100, 20]], [[1, 0]], positive_trust=trust)
    predicted = torch.tensor([[55.0, 25, 65, 35], [25, 55, 35, 65], [75, 0, 95, 20]])
    assert PatchTargets.positive(sample).background(predicted)[0].tolist() == [0.25, 1, 1]


def test_the_head_is_binary():
    with pytest.raises(ValueError, match='binary'):
        CompleTRHead(num_classes=3)


def test_the_fitter_learns_to_move_boxes_onto_an_object():
    torch.manual_seed(0)
    close_ups = torch.zeros(16, 3, 60, 60)
    close_ups[..., 20:40, 20:40] = 1
    fitter = BoxFitter(stem=dict(type='mmdet.ResNetStem'))
    optimizer = torch.optim.Adam(fitter.parameters(), 3e-3)
    for _ in range(100):
        optimizer.zero_grad()
        fitter.loss(close_ups).backward()
        optimizer.step()

    image, wanted = torch.zeros(1, 3, 100, 200), [30, 40, 70, 64]
    image[..., 40:64, 30:70] = 1
    loose, blank = torch.tensor([[55.0, 50, 48, 30], [46, 55, 34, 28]]), [[150, 50, 40, 24]]
    proposals = torch.cat([loose, torch.tensor(blank)])
    moved, spreads = fitter.eval()(image, torch.zeros(3, dtype=torch.long), proposals)
    fitted = moved[:2]
    before, after = (
        bbox_overlaps(bbox_cxcywh_to_xyxy(boxes), torch.tensor([wanted]))
        for boxes in (loose, fitted)
    )
    assert before.max() < 0.7 < 0.85 < after.min()
    assert spreads[2] > 1.2 * spreads[:2].max(), 'where there is no object, it should be unsure'


def test_a_crowd_gets_a_query_for_every_likely_peak():
    losses = dict(loss_cls=BCE, loss_iou=dict(type='mmdet.GIoULoss'))
    settings = dict(type='ProposalQueries', embed_dims=1, stride=7, typical_side=2, **losses)
    generator = MODELS.build(settings)
    torch.nn.init.ones_(generator.key.weight)
    feat = torch.full((1, 1, 40, 40), -10.0)
    feat[..., ::2, ::2] = 10
    encoded = Encoded(torch.zeros(1, 3, 280, 280), torch.tensor([[280.0, 280]]), (feat,), {})
    queries, _ = generator(encoded, torch.ones(1, 1))
    assert queries.content.flatten().tolist() == [10] * 400


def test_windows_cover_every_token_of_the_backbone(tiny_backbone):
    backbone = FrozenDINOv2(str(tiny_backbone), (1, 2), window=6, margin=1)
    image = torch.randn(1, 3, 6 * 14, 10 * 14, generator=torch.Generator().manual_seed(0))
    (whole,), (left,), (right,) = map(backbone, (image, image[..., :84], image[..., -84:]))
    assert whole.shape == (1, 64, 6, 10)
    assert torch.equal(whole, torch.cat([left[..., :5], right[..., 1:]], dim=-1))
    assert not backbone.state_dict()
    backbone.batch_size = 16  # as on CUDA
    assert torch.allclose(backbone(torch.cat([image, -image]))[0][:1], whole, atol=0.05)


def test_the_last_layer_comes_as_a_second_map(tiny_backbone):
    image = torch.randn(1, 3, 28, 42, generator=torch.Generator().manual_seed(0))
    (both,) = FrozenDINOv2(str(tiny_backbone), (1, 2))(image)
    maps = FrozenDINOv2(str(tiny_backbone), (1,), semantics=True)(image)
    assert torch.equal(torch.cat(maps, dim=1), both)


def test_the_cache_tells_precisions_and_revisions_apart(monkeypatch):
    backbone, cpu = FrozenDINOv2('facebook/dinov2-small', (8,)), torch.device('cpu')
    settings = {backbone.settings(torch.device('cuda'))}
    for precision in ('bfloat16', 'float32'):
        monkeypatch.setattr(engines, '_native', lambda _, precision=precision: [precision])
        settings.add(backbone.settings(cpu))
    monkeypatch.setitem(PINS, backbone.pretrained, Pin('another'))
    assert len({*settings, FrozenDINOv2(backbone.pretrained, (8,)).settings(cpu)}) == 4


def test_a_missing_backbone_says_what_to_do(tmp_path):
    with pytest.raises(InputError, match='copy the model to a folder'):
        FrozenDINOv2(str(tmp_path), (1,))(torch.zeros(1, 3, 28, 28))
