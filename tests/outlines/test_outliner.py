"""From boxes and clicks to outlines, in the style of people's own."""

import numpy as np
import pytest
import shapely
import torch
from PIL import Image as Picture
from PIL import ImageDraw
from transformers import Sam2Config, Sam2HieraDetConfig, Sam2Model, Sam2VisionConfig

from mmcompletr.annotations import Boxes, Origin
from mmcompletr.annotations.geometry import iou
from mmcompletr.annotations.outlines import BY_MODEL, Outline
from mmcompletr.features.outline_style import Style
from mmcompletr.features.outliner import Outliner
from mmcompletr.features.sam import Sam
from mmcompletr.features.tracer import Tracer
from tests.shapes import write_scenes


def disc(xywh, grown=0):
    return Outline(shapely.Point(xywh[:2] + xywh[2:] / 2).buffer(xywh[2] / 2 + grown))


def photo_of(path, size, *discs):
    picture = Picture.new('RGB', size, (50, 50, 50))
    for x, y, side in discs:
        ImageDraw.Draw(picture).ellipse([x, y, x + side - 1, y + side - 1], (250, 250, 250))
    picture.save(path)
    return path


def test_the_two_halves_give_the_masks_of_transformers_own_model(tmp_path):
    torch.manual_seed(0)
    widths, side = [8, 16, 32, 64], 128
    backbone = Sam2HieraDetConfig(hidden_size=8, embed_dim_per_stage=widths)
    grids = [[side // stride] * 2 for stride in (4, 8, 16)]
    vision = Sam2VisionConfig(
        backbone_config=backbone, backbone_channel_list=widths[::-1], backbone_feature_sizes=grids
    )
    config = Sam2Config(vision_config=vision, prompt_encoder_config=dict(image_size=side))
    model = Sam2Model(config).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3 if parameter.ndim == 1 else 0.1)
    model.save_pretrained(tmp_path)

    pixels = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    image = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        expected = model(
            torch.tensor(image).float().permute(2, 0, 1)[None],
            input_points=torch.tensor([[[[40.0, 90.0]]]]),
            input_labels=torch.tensor([[[0]]]),
            input_boxes=torch.tensor([[[10.0, 30.0, 70.0, 120.0]]]),
        ).pred_masks[0, 0]
    sam = Sam(str(tmp_path), engine='torch', precision='float32')
    arrays = dict(zip(sam.parts, sam.extract(pixels), strict=True))
    # transformers counts from the centre of the first pixel, and we from its corner.
    corners, clicks = np.array([10, 30, 70, 120]) + 0.5, np.array([[40.5, 90.5, 0]])
    logits, _ = sam.decode(arrays, np.array([0, 0, side, side]), corners, clicks)
    np.testing.assert_allclose(logits, expected, atol=0.002 * expected.std().item())


def test_only_the_tiles_with_objects_are_encoded_and_each_once(encoded, tmp_path):
    """One disc is too large for any tile at the scale of the others."""
    discs = [(3, 3, 50), (80, 40, 50), (2940, 1940, 56), (900, 500, 1000)]
    path = photo_of(tmp_path / 'wide.png', (3000, 2000), *discs)
    for x, y, side in discs * 2:
        xywh = np.array([x, y, side, side])
        assert Outliner().outline(path, xywh, side=50).iou(disc(xywh)) > 0.97
    assert len(encoded) == 3


def test_a_click_or_a_loose_box_gives_a_tight_one_and_clicks_correct_it(encoded, tmp_path):
    path = photo_of(tmp_path / 'two.png', (300, 200), (40, 50, 60), (180, 20, 80))
    outliner = Outliner()
    outliner.prepare(path)
    assert outliner.outline(path, inside=[(200, 60)]).xywh == pytest.approx(
        [180, 20, 80, 80], abs=1
    )
    tight = outliner.outline(path, (25, 40, 85, 90))
    assert tight.xywh == pytest.approx([40, 50, 60, 60], abs=1)
    on, off = (103, 80), (45, 80)
    corrected = outliner.outline(path, tight.xywh, inside=[on], outside=[off])
    assert shapely.contains_xy(corrected.region, [on, off]).tolist() == [True, False]
    assert corrected.iou(tight) > 0.8
    assert outliner.outline(path, inside=[(140, 180)], outside=[(140, 180)]) is None
    assert len(encoded) == 1


@pytest.fixture
def discs(encoded, tmp_path):
    scenes = write_scenes(tmp_path, images=3, grid=4)
    return scenes.replace(boxes=scenes.boxes[scenes.boxes.label == 0])


def test_a_few_generous_outlines_make_the_others_generous_and_stay_as_they_are(discs):
    wanted = [disc(xywh, grown=3) for xywh in discs.boxes.xywh]
    given = [dict(segmentation=outline.segmentation) for outline in wanted[:5]]

    def outlined(given):
        extra = np.array(given + [None] * (len(wanted) - len(given)))
        tracer = Tracer(discs.replace(boxes=discs.boxes.replace(extra=extra)))
        boxes = tracer.outlined(tracer.labels.boxes, tracer.learn(Boxes.of()))
        assert boxes.extra[: len(given)].tolist() == given
        return np.mean(
            [Outline.of(e).iou(o) for e, o in zip(boxes.extra[5:], wanted[5:], strict=True)]
        )

    assert outlined([]) < 0.82
    assert outlined([each | BY_MODEL for each in given]) == outlined([])
    assert outlined(given) > 0.95


def test_found_boxes_are_tightened_to_the_margin_that_people_leave(discs):
    rng, xywh = np.random.default_rng(0), discs.boxes.xywh + np.array([-2, -2, 4, 4])
    drawn = discs.boxes.replace(xywh=xywh)
    found = drawn.replace(xywh=xywh + rng.uniform(-3, 3, xywh.shape))
    found = found.replace(origin=np.full(len(found), Origin.COMPLETED))
    tracer = Tracer(discs.replace(boxes=drawn))
    tightened = tracer.outlined(found, tracer.learn(found), tighten=True)
    assert iou(found.xyxy, drawn.xyxy).mean() < 0.9 < 0.96 < iou(tightened.xyxy, drawn.xyxy).mean()


def test_boxes_stay_where_outlines_do_not_help():
    rng = np.random.default_rng(0)
    drawn = np.tile([0.0, 0, 40, 40], (50, 1))
    found, bounds = (drawn + rng.normal(0, spread, drawn.shape) for spread in (0.5, 4))
    assert Style().boxing_like(drawn, found, bounds).pull == 0
    assert Style().boxing_like(drawn[:5], bounds[:5], found[:5]).pull == 0
    assert Style().boxing_like(drawn, bounds, found).pull == 1
