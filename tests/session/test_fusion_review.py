"""A review binds a fusion as it binds a completion."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from mmcompletr import formats
from mmcompletr.apis import fuse
from mmcompletr.cli.main import main
from mmcompletr.fusion import build_aggregator
from mmcompletr.labeling.findings import Findings
from mmcompletr.labeling.review.decisions import NamedBox
from mmcompletr.web.annotators import annotator_rows
from tests.fusion.scenes import crowd
from tests.session.made_up import CLASSES, World
from tests.shapes import judging, rejecting, write_labels, write_review

WORLD = World(images=2)


def test_decisions_change_the_fused_labels_and_stay_in_force(tmp_path):
    labels = write_labels(crowd(WORLD.truth, expert=3).labels, tmp_path / 'crowd.json')
    before = NamedBox.all_of(fuse(labels, out := tmp_path / 'out').fused.boxes, CLASSES)
    drawn = NamedBox('fig', (1, 1, 5, 5))
    boxes = rejecting(*before[0][:2])['boxes'] + judging('accepted', *drawn[:2])['boxes']
    review = write_review(tmp_path / 'review.json', {'0.png': dict(boxes=boxes)})
    assert main(['fuse', str(labels), '--out', str(out), '--review', str(review)]) == 0
    for fused in (formats.read(out / 'fused.json'), fuse(labels, out).fused):
        assert NamedBox.all_of(fused.boxes, CLASSES) == [*before[1:], drawn]


@pytest.mark.parametrize('zipped', [False, True])
def test_the_review_may_be_a_coco_export_with_several_splits(tmp_path, zipped):
    def export(labels, folder):
        for position, split in enumerate(('train', 'valid')):
            part = labels.select_images(np.arange(2) == position)
            part = part.replace(images=(replace(part.images[0], file_name='same name.png'),))
            write_labels(part, folder / split / '_annotations.coco.json')
        return folder

    labels = export(WORLD.truth, tmp_path / 'labels')
    before = fuse(labels, out := tmp_path / 'out').fused
    review = export(before.replace(boxes=before.boxes[1:-1]), tmp_path / 'review')
    if zipped:
        review = shutil.make_archive(review, 'zip', review)
    after = fuse(labels, out, review=review).fused
    assert [image.split for image in after.images] == ['train', 'val']
    assert after.boxes.xywh.tolist() == before.boxes.xywh[1:-1].tolist()
    assert after.boxes.image.tolist() == before.boxes.image[1:-1].tolist()


def test_findings_keep_the_annotators_for_a_later_report(tmp_path):
    consensus = build_aggregator().fuse(crowd(WORLD.truth, expert=2, weak=1).labels)
    seen, thresholds = WORLD.findings.detections, WORLD.findings.thresholds
    Findings(consensus.fused, seen, thresholds, consensus=consensus).save(tmp_path)
    kept = Findings.load(tmp_path)
    assert annotator_rows(kept.consensus) == annotator_rows(consensus)
    assert kept.given.boxes.score.tolist() == consensus.fused.boxes.score.tolist()
    assert kept.thresholds == thresholds
