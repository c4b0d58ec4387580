from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from mmcompletr.annotations import Annotations, Boxes, Image, InputError
from mmcompletr.annotations.sizes import PixelSize, Sizes
from mmcompletr.apis import Session, fuse
from mmcompletr.formats.image_folder import ImageFolder
from mmcompletr.labeling.held_out_scores import HeldOutScores
from mmcompletr.labeling.thresholds import Thresholds
from mmcompletr.web import write_report
from mmcompletr.web.annotators import NOTHING, confusions
from mmcompletr.web.pictures import picture_side, plan_pictures, write_pictures
from mmcompletr.web.sizes import SizePlot
from tests.session.made_up import World


def pictures_in(out):
    return {path.name: path.stat().st_ino for path in (out / 'report/pictures').iterdir()}


def test_a_new_threshold_reuses_the_pictures_and_a_new_image_does_not(completion, out):
    write_report(out, completion=completion)
    first = pictures_in(out)
    write_report(out, completion=replace(completion, thresholds=Thresholds.fixed(0.1, 2)))
    assert pictures_in(out) == first
    assert len(list((out / 'report/boxes').iterdir())) == 3

    PIL.Image.new('RGB', (400, 300), 'red').save(completion.given.images[0].path)
    write_report(out, completion=completion)
    assert len(pictures_in(out)) == 2
    assert len(pictures_in(out).keys() & first.keys()) == 1


def test_pictures_inside_the_image_folder_do_not_pass_for_images(completion, out, tmp_path):
    write_report(out, completion=completion)
    assert [str(file) for file in ImageFolder(tmp_path).files] == ['doubtful.png', 'sure.png']


def test_a_foreign_folder_is_left_alone(completion, out):
    (out / 'report').mkdir(parents=True)
    (out / 'report/thesis.txt').write_text('mine')
    with pytest.raises(InputError, match='is in the way'):
        write_report(out, completion=completion)


@pytest.mark.parametrize('name', ['turned.jpg', 'deep.tif'])
def test_pictures_are_upright_jpegs(tmp_path, name):
    """Each image is 1500 x 3000 as displayed, and bright only in its top right quarter."""
    pixels = np.zeros((3000, 1500), np.uint16)
    pixels[:1500, 750:] = 4095
    exif = PIL.Image.Exif()
    if name == 'turned.jpg':
        exif[0x0112], pixels = 6, np.rot90(pixels >> 4).astype(np.uint8)
    PIL.Image.fromarray(pixels).save(tmp_path / name, exif=exif)
    labels = Annotations((Image(1, name, 1500, 3000, path=tmp_path / name),), (), Boxes.of())
    (picture,) = plan_pictures(labels)
    write_pictures([picture], tmp_path)
    for file, size in zip(picture.files, [(500, 1000), (280, 560)], strict=True):
        with PIL.Image.open(tmp_path / file) as made:
            assert (made.format, made.size) == ('JPEG', size)
            assert (
                np.array(made.convert('L').reduce((size[0] // 2, size[1] // 2))) > 200
            ).tolist() == [[False, True], [False, False]]


@pytest.mark.parametrize(
    ('photos', 'box', 'side'),
    [(10, 400, 1000), (10, 70, 2000), (10, 35, 4000), (500, 35, 3000), (5000, 35, 1000)],
)
def test_small_boxes_get_more_pixels_within_a_budget(photos, box, side):
    labels = Annotations((Image(1, 'a.jpg', 4000, 3000),) * photos, (), Boxes.of([0, 0, box, 500]))
    assert picture_side(labels) == side


@pytest.mark.parametrize(
    ('thresholds', 'said'),
    [
        (Thresholds((0.5, 0.6), 'estimated', 31, 27), ['27 of 31', 'This is no recall']),
        (Thresholds((0.5, 0.5), 'fallback'), ['No drawn box could be held out']),
        (Thresholds((0.5, 0.5), 'fallback', cautious=True), ['"warning">This run cannot tell']),
        (Thresholds.fixed(1, 2), ['Nothing has tested', 'Nothing was added']),
    ],
)
def test_the_page_says_what_the_thresholds_rest_on(completion, out, thresholds, said):
    html = write_report(out, completion=replace(completion, thresholds=thresholds)).read_text(
        'utf-8'
    )
    for words in said:
        assert words in html


def test_the_yardstick_is_shown(completion, out):
    page = write_report(
        out, completion=replace(completion, yardstick=HeldOutScores(3, 0.912, 0.75))
    )
    for words in ('91% <small>precision', '75% <small>recall', 'on 3 images declared complete'):
        assert words in page.read_text('utf-8')


def test_a_prediction_claims_no_recall(completion, out):
    html = write_report(out, completion=replace(completion, trained=False)).read_text('utf-8')
    assert 'Found <em>4 boxes' in html
    assert 'held-out' not in html


def test_confusion_counts_wrong_classes_misses_and_false_boxes(consensus):
    ann, bob = confusions(consensus)
    assert ann == [[0, 0, 1], [1, 1, 1]]
    assert sorted(bob) == [[NOTHING, 0, 1], [0, 1, 1], [1, NOTHING, 1]]


def test_a_report_holds_no_path_of_the_machine(run, tmp_path):
    (review := tmp_path / 'review.json').write_text(
        '{"mmcompletr_review": 1, "images": [{"file_name": "sure.png", "complete": true}]}'
    )
    crowd = tmp_path / 'crowd.csv'
    crowd.write_text('image,class,x,y,width,height,annotator\nsure.png,pear,1,1,9,9,ann\n')
    for _ in range(2):  # the second time, a note names the log
        fuse(crowd, tmp_path / 'fused', images=tmp_path, review=review)
    assert 'delete events.jsonl' in (tmp_path / 'fused/report.html').read_text('utf-8')
    for folder in run, tmp_path / 'fused':
        for file in folder / 'report.html', *folder.glob('report/boxes/*'):
            assert tmp_path.parent.name not in file.read_text('utf-8')


def test_sizes_are_plotted_by_class_in_their_unit(completion):
    boxes = Boxes.of([[0, 0, 5, side] for side in (10, 20, 30, 40, 50, 400)], label=[0] * 5 + [1])
    plot = SizePlot.of(completion.given.replace(boxes=boxes), Sizes.of(boxes, PixelSize(0.1, 'mm')))
    pears, figs = plot.classes
    assert (plot.unit, pears.quartiles, figs.quartiles) == ('mm', [2, 3, 4], [40, 40, 40])
    place = {value: share for share, value in plot.ticks}
    bins = np.flatnonzero(pears.histogram)[[0, -1]]
    assert bins.tolist() == [int(place[value] * len(pears.histogram)) for value in (1, 5)]


def test_an_audit_shows_its_intervals_and_warns_of_missed_small_objects(tmp_path):
    world = World(images=4)
    with Session(run := world.write_run(tmp_path), seed=0) as session:
        for region in session.audit(12):
            x, y = region.bbox[:2]
            specks = [('fig', (x + 1 + 5 * i, y + 1, 4, 4)) for i in range(3)]
            session.report(region, [*world.objects_in(region.file_name, region.bbox), *specks])
        low, _, high = session.quality.counts['pear']
    html = (run / 'report.html').read_text('utf-8')
    assert f'<td>{low:,.0f} to {high:,.0f}</td>' in html
    assert 'Small objects are missed more often' in html
