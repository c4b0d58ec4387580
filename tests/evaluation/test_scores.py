import json

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Category, Image, InputError
from mmcompletr.apis.evaluation import evaluate
from mmcompletr.cli.main import main
from mmcompletr.engine import DenseCocoMetric
from mmcompletr.evaluation import score

CLASSES = (Category(1, 'pear'), Category(2, 'fig'))


def labels(places, categories=CLASSES, **columns):
    boxes = Boxes.of([[20 * place, 0, 10, 10] for place in places], **columns)
    return Annotations((Image(5, 'a.png', 10_000, 10),), categories, boxes)


def test_500_perfect_boxes_in_one_image_score_1(tmp_path):
    truth = labels(range(500))
    formats.write(truth, tmp_path / 'truth.json')
    metric = DenseCocoMetric(str(tmp_path / 'truth.json'))
    metric.dataset_meta = dict(classes=('fig', 'pear'))  # the model's order, not the file's
    found = dict(
        bboxes=torch.tensor(truth.boxes.xyxy), scores=torch.ones(500), labels=torch.ones(500)
    )
    metric.process(None, [dict(img_id=5, pred_instances=found)])
    assert list(metric.evaluate(1).values()) == [1, 1, 1]


def test_20_000_boxes_in_one_image():
    places = np.mgrid[:200, :100].reshape(2, -1).T * 12
    truth = labels([]).replace(boxes=Boxes.of(np.c_[places, np.full_like(places, 10)]))
    # Shifted by 2 of 10 pixels: an IoU of 2 / 3, which passes four of the ten thresholds.
    found = truth.replace(boxes=truth.boxes.replace(xywh=np.add(truth.boxes.xywh, [2, 0, 0, 0])))
    scores = score(found, truth)
    assert (scores.ap, scores.f1, scores.max_boxes) == (pytest.approx(0.4), 1, 20_000)


@pytest.mark.parametrize('seed', range(8))
def test_pycocotools_agrees_on_crowded_scenes_with_ties(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def scatter(count, **columns):
        xywh = np.c_[rng.integers(0, 12, (count, 2)), rng.integers(4, 16, (count, 2))]
        image, label = rng.integers(3, size=count), rng.integers(2, size=count)
        images = tuple(Image(i + 1, f'{i}.png', 30, 30) for i in range(3))
        return Annotations(images, CLASSES, Boxes.of(xywh, image=image, label=label, **columns))

    truth, found = (
        scatter(120, crowd=rng.random(120) < 0.05),
        scatter(200, score=rng.random(200).round(1)),
    )
    for name, each in (('truth', truth), ('found', found)):
        formats.write(each, tmp_path / name)
    reference = COCOeval(COCO(tmp_path / 'truth'), COCO(tmp_path / 'found'), 'bbox')
    for step in (reference.evaluate, reference.accumulate, reference.summarize):
        step()
    scores = score(found, truth)
    assert [scores.ap, scores.ap50, scores.ap75] == pytest.approx(reference.stats[:3], abs=1e-9)


@pytest.mark.parametrize('name', ['/data/upload/4/c2b36432-a.png', 'a.png', 'A'])
def test_an_upload_prefix_does_not_hide_the_image(name):
    def named(name):
        return labels([0]).replace(images=(Image(1, name),))

    assert score(named(name), named('/data/upload/3/30f27613-a.png')).f1 == 1


def test_a_results_list_takes_its_ids_from_the_truth(tmp_path):
    found, truth = tmp_path / 'found.json', tmp_path / 'truth.json'
    formats.write(labels([0, 1], label=[0, 1]), truth)

    def scored(*ids, truth=truth):
        box = {'bbox': [20, 0, 10, 10], 'score': 0.5}
        found.write_text(json.dumps([{'image_id': i, 'category_id': c, **box} for i, c in ids]))
        return evaluate(found, truth)

    assert scored((5, 2)).ap50_by_class == scored(('a', 2)).ap50_by_class == {'pear': 0, 'fig': 1}
    assert scored().ap == 0
    with pytest.raises(InputError, match=r'(?s)image_id 6.*category_id 0'):
        scored((6, 2), (5, 0))
    formats.write(labels([0]), tmp_path / 'truth.csv', 'csv')
    with pytest.raises(InputError, match='ids mean nothing'):
        scored((5, 2), truth=tmp_path / 'truth.csv')


def test_figures_by_hand():
    scores = score(labels([0, 9, 1], score=[0.9, 0.8, 0.7]), labels(range(4)))
    # Of 101 levels of recall, 26 are reached at precision 1 and 25 more at 2 / 3.
    assert scores.ap50 == pytest.approx((26 + 25 * 2 / 3) / 101)
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx((2 / 3, 1 / 2, 4 / 7))


def test_classes_are_joined_by_name():
    found = labels([0, 1], (Category(1, 'fig'), Category(2, 'pear')), label=[1, 0])
    assert score(found, labels([0, 1], label=[0, 1])).f1 == 1


def test_finding_nothing_scores_0():
    assert score(labels([]), labels([0])).ap == 0


def test_the_command(tmp_path, capsys):
    formats.write(labels([0]), found := tmp_path / 'found.json')
    formats.write(labels([0, 1]), truth := tmp_path / 'truth.json')
    assert main(['evaluate', str(found), '--truth', str(truth)]) == 0
    assert 'precision 1.000   recall 0.500   F1 0.667' in capsys.readouterr().out


def test_one_more_threshold_leaves_the_other_figures_alone(tmp_path):
    formats.write(labels([0, 1]), truth := tmp_path / 'truth.json')
    # Shifted by 4 and by 5 of 10 pixels: IoUs of 6 / 14 and 5 / 15, either side of 0.4.
    boxes = torch.tensor(labels([0.2, 1.25]).boxes.xyxy)
    found = dict(bboxes=boxes, scores=torch.tensor([0.9, 0.8]), labels=torch.zeros(2))
    metric = DenseCocoMetric(str(truth), iou=0.4)
    metric.dataset_meta = dict(classes=('pear', 'fig'))
    metric.process(None, [dict(img_id=5, pred_instances=found)])
    figures = metric.evaluate(1)
    assert figures.pop('coco/bbox_mAP_40') == pytest.approx(51 / 101)
    assert list(figures.values()) == [0, 0, 0]
    with pytest.raises(InputError, match='at most 1, not 40'):
        DenseCocoMetric(str(truth), iou=40)
