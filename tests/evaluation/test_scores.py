import pytest
import torch

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Category, Image, InputError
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
