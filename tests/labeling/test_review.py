import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Category, Image, InputError, Origin
from mmcompletr.runs.reviews import apply_review

DRAWN, RIGHT, WRONG = [10, 10, 20, 20], [40.123, 10.456, 20.789, 20], [70, 10, 20, 20]
OTHER, NEW = [10, 40, 20, 20], [70, 40, 20, 20]


@pytest.fixture
def labels(tmp_path):
    """Three images, with one pear drawn on the first."""
    (tmp_path / 'photos').mkdir()
    images = []
    for i, name in enumerate(['a.png', 'b.png', 'c.png'], 1):
        PIL.Image.new('L', (100, 80), i).save(path := tmp_path / 'photos' / name)
        images.append(Image(i, name, 100, 80, path=path))
    return Annotations(tuple(images), (Category(1, 'pear'), Category(2, 'fig')), Boxes.of([DRAWN]))


@pytest.fixture
def run(tmp_path):
    return tmp_path / 'run'


@pytest.fixture
def review(tmp_path):
    """Write a review file of one image from (verdict, box) or (verdict, box, class)."""

    def review(*verdicts, file_name='a.png', **fields):
        boxes = [{'verdict': v[0], 'bbox': v[1], 'class': (*v, 'pear')[2]} for v in verdicts]
        images = [{'file_name': file_name, 'boxes': boxes, **fields}]
        path = tmp_path / 'review.json'
        path.write_text(json.dumps({'mmcompletr_review': 1, 'images': images}))
        return path

    return review


def found(xywh, **columns):
    score = columns.pop('score', np.linspace(0.9, 0.6, len(xywh)))
    return Boxes.of(xywh, score=score, origin=Origin.COMPLETED, **columns)


def finish(labels, more, run):
    """Write what a run would that found the boxes ``more``."""
    completed = labels.replace(boxes=Boxes.concatenate([labels.boxes, more]))
    formats.write(completed, run / 'completed.json')
    return completed


def rows(boxes):
    return sorted(np.c_[boxes.image, boxes.label, boxes.xywh.round(1)].tolist())


def on(image, *xywh, label=0):
    return rows(Boxes.of(xywh, image=image, label=label))


def test_accepted_boxes_stand_and_rejected_ones_stay_out(labels, review):
    reviewed = apply_review(labels, review(('accepted', RIGHT), ('rejected', WRONG)))
    assert rows(reviewed.labels.boxes) == on(0, DRAWN, RIGHT)
    assert (reviewed.labels.boxes.origin == Origin.DRAWN).all()
    assert rows(reviewed.rejected) == on(0, WRONG)
    # Shifted by 2 of 20 pixels it overlaps by 0.82, and by 15 it is a neighbour, at 0.14.
    again = found(
        [WRONG, [72, 10, 20, 20], WRONG, [55, 10, 20, 20], WRONG],
        label=[0, 0, 1, 0, 0],
        image=[0, 0, 0, 0, 1],
    )
    assert reviewed.allows(again).tolist() == [False, False, False, True, True]


def test_a_drawn_box_goes_only_if_it_is_the_very_one_and_that_is_said(labels, review):
    near = apply_review(labels, review(('rejected', [11, 10, 20, 20]), ('rejected', DRAWN, 'fig')))
    assert rows(near.labels.boxes) == on(0, DRAWN)
    gone = apply_review(labels, review(('rejected', DRAWN)))
    assert not len(gone.labels.boxes)
    assert 'Left out 1 drawn box' in gone.labels.notes[-1]


def test_a_box_whose_class_was_changed_is_no_negative(labels, review):
    reviewed = apply_review(labels, review(('rejected', DRAWN), ('accepted', DRAWN, 'fig')))
    assert rows(reviewed.labels.boxes) == on(0, DRAWN, label=1)
    assert not len(reviewed.rejected)


def test_fused_boxes_obey_although_they_have_moved(labels, review):
    before = apply_review(labels, review(('accepted', RIGHT), ('rejected', WRONG)))
    fused = Boxes.of(np.add([DRAWN, RIGHT, WRONG], 1), origin=Origin.FUSED)
    reviewed = before.on(labels.replace(boxes=fused))
    assert rows(reviewed.labels.boxes) == on(0, np.add(DRAWN, 1), RIGHT)


@pytest.mark.parametrize(('verdict', 'boxes'), [('accepted', 2), ('rejected', 1)])
def test_a_verdict_spares_a_fused_neighbour(labels, review, verdict, boxes):
    fused = labels.replace(boxes=Boxes.of(DRAWN, origin=Origin.FUSED))
    reviewed = apply_review(fused, review((verdict, [15, 10, 20, 20])))  # at an IoU of 0.6
    assert len(reviewed.labels.boxes) == boxes
    assert reviewed.labels.boxes.xywh[0].tolist() == DRAWN


def test_an_accepted_box_that_was_since_drawn_is_not_doubled(labels, review):
    reviewed = apply_review(labels, review(('accepted', [11, 10, 20, 20])))
    assert rows(reviewed.labels.boxes) == on(0, DRAWN)


def test_a_rejected_crowd_region_goes_but_is_no_negative(labels, review):
    box = {'class': 'pear', 'bbox': DRAWN, 'iscrowd': 1, 'verdict': 'rejected'}
    reviewed = apply_review(labels.replace(boxes=Boxes.of(DRAWN, crowd=True)), review(boxes=[box]))
    assert len(reviewed.labels.boxes) == len(reviewed.rejected) == 0


def test_nothing_is_added_to_a_complete_image_or_class(labels, review, run):
    labels = labels.replace(images=(*labels.images[:2], replace(labels.images[2], complete=True)))
    apply_review(labels, review(complete=True), run=run)
    path = review(file_name='b.png', complete_classes={'fig': True})
    reviewed = apply_review(labels, path, run=run)
    assert [image.complete for image in reviewed.labels.images] == [True, False, True]
    assert reviewed.complete_classes.tolist() == [[True, True], [False, True], [True, True]]
    boxes = found([NEW] * 4, image=[0, 1, 1, 2], label=[0, 0, 1, 1])
    assert reviewed.allows(boxes).tolist() == [False, True, False, False]


def test_decisions_follow_names_when_the_labels_are_reordered(labels, review):
    path = review(('accepted', NEW, 'fig'), ('accepted', OTHER, 'plum'), file_name='photos\\A.png')
    turned = labels.replace(
        images=labels.images[::-1], categories=labels.categories[::-1], boxes=Boxes.of()
    )
    reviewed = apply_review(turned, path)
    assert reviewed.labels.categories[2] == Category(3, 'plum')
    assert rows(reviewed.labels.boxes) == on(2, NEW, label=0) + on(2, OTHER, label=2)


def test_kept_decisions_hold_until_overruled_or_withdrawn(labels, review, run):
    first = review(('rejected', WRONG), ('rejected', OTHER), ('rejected', NEW), complete=True)
    apply_review(labels, first, run=run)
    second = review(('accepted', OTHER), ('undecided', NEW), complete=False)
    apply_review(labels, second, run=run)
    reviewed = apply_review(labels, None, run=run)
    assert rows(reviewed.rejected) == on(0, WRONG)
    assert rows(reviewed.labels.boxes) == on(0, DRAWN, OTHER)
    assert not reviewed.complete_classes.any()


def test_decisions_on_an_image_that_is_gone_wait_for_its_return(labels, review, run):
    apply_review(labels, review(('rejected', WRONG)), run=run)
    without = apply_review(labels.select_images(np.array([False, True, True])), None, run=run)
    assert 'such as a.png, is kept but has no effect' in without.labels.notes[-1]
    assert rows(apply_review(labels, None, run=run).rejected) == on(0, WRONG)


def test_no_review_changes_and_writes_nothing(labels, run):
    reviewed = apply_review(labels, None, run=run)
    assert rows(reviewed.labels.boxes) == on(0, DRAWN)
    assert not reviewed.labels.notes
    assert not run.exists()


def test_the_file_given_is_never_rewritten(labels, review, run):
    run.mkdir()
    path = review(('rejected', WRONG)).rename(run / 'decisions.json')
    before = path.read_bytes()
    apply_review(labels, path, run=run)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ('verdict', 'fields', 'message'),
    [
        (('maybe', NEW), {}, r'review.json, images\[0\].boxes\[0\].verdict: Input should be'),
        (('accepted', [1, 2, 3]), {}, 'bbox: must be x, y, width and height'),
        (('rejected', [1, 2, -3, 4]), {}, 'bbox: must be x, y, width and height'),
        (('accepted', [1, 2, 'nan', 4]), {}, r'bbox\[2\]: Input should be a finite'),
        (('accepted', [500, 2, 3, 4]), {}, 'review.json, a.png: the box .* lies outside'),
        (('accepted', NEW, None), {}, 'class: Input should be a valid string'),
        (('accepted', NEW), {'completed': True}, 'completed: this key is unknown'),
        (('accepted', NEW), {'complete': 'nearly'}, 'complete: Input should be a valid boolean'),
        (
            ('accepted', NEW),
            {'complete_classes': ['fig']},
            'complete_classes: Input should be a valid dict',
        ),
        (('accepted', NEW), {'file_name': 'z.png'}, 'none of the images'),
    ],
)
def test_a_bad_entry_is_named(labels, review, verdict, fields, message):
    with pytest.raises(InputError, match=message):
        apply_review(labels, review(verdict, **fields))


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        ('{"mmcompletr_review": 3, "images": []}', 'needs a later release'),
        ('{"mmcompletr_review": 1, "images": [', 'not valid JSON'),
        ('{"images": []}', 'mmcompletr_review: it is missing'),
        ('[{"data": {"image": "a.png"}}]', 'no task was submitted'),
        ('', 'is empty'),
    ],
)
def test_a_bad_file_is_named(labels, tmp_path, content, message):
    (tmp_path / 'review.json').write_text(content)
    with pytest.raises(InputError, match=f'review.json.*{message}'):
        apply_review(labels, tmp_path / 'review.json')


@pytest.fixture
def completed(labels, run):
    return finish(labels, found([RIGHT, WRONG, OTHER, OTHER], image=[0, 0, 1, 2]), run)


@pytest.fixture
def cvat(completed, tmp_path):
    """Our output as CVAT gives it back, to two decimals, after ``edit(images)``."""

    def cvat(edit):
        formats.write(completed, path := tmp_path / 'export.xml', 'cvat')
        tree = ElementTree.parse(path)
        for box in tree.iter('box'):
            box.attrib |= {k: f'{float(box.get(k)):.2f}' for k in ('xtl', 'ytl', 'xbr', 'ybr')}
        edit(tree.findall('image'))
        tree.write(path)
        return path

    return cvat


@pytest.fixture
def label_studio(completed, tmp_path):
    """Our output as Label Studio exports it. ``answers`` lists the regions kept, by task."""

    def label_studio(answers):
        formats.write(completed, path := tmp_path / 'export.json', 'label-studio')
        tasks = json.loads(path.read_text())
        for i, task in enumerate(tasks):
            regions, task['predictions'] = task['predictions'][0]['result'], [i]
            task['annotations'] = [
                {'completed_by': n, 'updated_at': n, 'result': [regions[k] for k in kept]}
                for n, kept in enumerate(answers.get(i, []), 1)
            ]
        path.write_text(json.dumps(tasks))
        return path

    return label_studio


def delete_wrong_and_add_one(images):
    images[0].remove(images[0][2])
    ElementTree.SubElement(images[1], 'box', label='fig', xtl='70', ytl='40', xbr='90', ybr='60')


def test_cvat_deletions_are_rejections_and_untouched_images_are_unreviewed(labels, cvat, run):
    reviewed = apply_review(labels, cvat(delete_wrong_and_add_one), run=run)
    assert rows(reviewed.rejected) == on(0, WRONG)
    assert rows(reviewed.labels.boxes) == on(0, DRAWN, RIGHT) + on(1, OTHER) + on(1, NEW, label=1)
    assert not reviewed.complete_classes.any()
    assert any('nothing was changed on 1 image' in note for note in reviewed.labels.notes)


def test_a_moved_or_relabelled_box_is_no_negative(labels, cvat, run):
    def edit(images):
        images[0][0].set('xbr', '33')
        images[0][2].set('label', 'fig')

    reviewed = apply_review(labels, cvat(edit), run=run)
    assert rows(reviewed.labels.boxes) == on(0, [10, 10, 23, 20], RIGHT) + on(0, WRONG, label=1)
    assert not len(reviewed.rejected)


def test_an_outline_that_is_not_taken_is_told(labels, cvat, run):
    def edit(images):
        ElementTree.SubElement(images[1], 'polygon', label='fig', points='70,40;90,40;80,60')

    reviewed = apply_review(labels, cvat(edit), run=run)
    assert on(1, NEW, label=1)[0] in rows(reviewed.labels.boxes)
    assert any('of 1 outline, only the box' in note for note in reviewed.labels.notes)


def test_label_studio_counts_the_latest_answer_of_submitted_tasks(labels, label_studio, run):
    path = label_studio({0: [[0, 1, 2], [0, 1]], 1: [[0]]})
    reviewed = apply_review(labels, path, labels.images[0].path.parent, run=run)
    assert rows(reviewed.labels.boxes) == on(0, DRAWN, RIGHT) + on(1, OTHER)
    assert rows(reviewed.rejected) == on(0, WRONG)
    assert not reviewed.complete_classes.any()


def test_an_empty_answer_rejects_everything_and_completes_the_image(labels, label_studio, run):
    reviewed = apply_review(labels, label_studio({2: [[]]}), run=run)
    assert rows(reviewed.rejected) == on(2, OTHER)
    assert [image.complete for image in reviewed.labels.images] == [False, False, True]


@pytest.mark.parametrize('tool', ['cvat', 'label-studio'])
@pytest.mark.parametrize('same_folder', [True, False])
def test_the_same_command_twice_decides_the_same(
    labels, cvat, label_studio, run, tool, same_folder
):
    path = cvat(delete_wrong_and_add_one) if tool == 'cvat' else label_studio({0: [[0, 1]]})
    run = run if same_folder else run.with_name('second')
    kept = []
    for _ in range(2):
        reviewed = apply_review(labels, path, run=run)
        kept.append((run / 'events.jsonl').read_bytes())
        more = found([NEW, WRONG], image=[0, 2], score=0.5)
        finish(reviewed.labels, more[reviewed.allows(more)], run)
    assert kept[0] == kept[1]


def test_a_later_export_is_compared_with_what_went_into_the_tool(labels, cvat, run):
    first = apply_review(labels, cvat(delete_wrong_and_add_one), run=run)
    finish(first.labels, found([NEW, WRONG], image=[0, 2], score=0.5), run)
    # The person takes back the deletion and the new fig, and deletes the box on the last image.
    second = apply_review(labels, cvat(lambda images: images[2].remove(images[2][0])), run=run)
    assert rows(second.rejected) == on(1, NEW, label=1) + on(2, OTHER)
    assert rows(second.labels.boxes) == on(0, DRAWN, RIGHT, WRONG) + on(1, OTHER)


def test_an_export_of_the_second_run_is_compared_with_that(labels, cvat, run, tmp_path):
    first = apply_review(labels, cvat(delete_wrong_and_add_one), run=run)
    finish(first.labels, found([NEW], score=0.5), run)
    formats.write(first.labels, tmp_path / 'second.xml', 'cvat')
    second = apply_review(labels, tmp_path / 'second.xml', run=run)
    assert rows(second.rejected) == on(0, WRONG, NEW)


@pytest.mark.parametrize('other_run', [False, True])
def test_without_its_source_nothing_is_added_to_an_export(labels, label_studio, run, other_run):
    path = label_studio({0: [[0, 1]]})
    (run / 'completed.json').unlink()
    if other_run:
        finish(labels, found([RIGHT, NEW], score=0.55), run)
    reviewed = apply_review(labels, path, run=run)
    assert rows(reviewed.labels.boxes) == on(0, DRAWN, RIGHT)
    assert not len(reviewed.rejected)
    assert reviewed.allows(found([WRONG, OTHER], image=[0, 1])).tolist() == [False, True]
    assert not reviewed.labels.images[0].complete
    assert any('deleted boxes are unknown' in note for note in reviewed.labels.notes)
