import json
import shlex
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Category, Image
from mmcompletr.cli.main import main
from mmcompletr.fusion import build_aggregator
from mmcompletr.labeling.review import apply_review, keep_review
from mmcompletr.web import write_report
from tests.pages import Stage, declare, expect_photo, next_frame, press, press_at_once


@pytest.fixture
def stage(page):
    return Stage(page, 400)


def open_first_image(page, report):
    page.goto(report.as_uri())
    page.locator('.card').first.click()
    expect_photo(page)


def save(page, path, button='#save'):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path)
    if button == '#save':
        page.click('#next-run .primary')
    return path


@pytest.fixture
def reviewed(page, completion, tmp_path):
    """Saves the review, and applies it to the given boxes."""
    return lambda: apply_review(completion.given, save(page, tmp_path / 'review.json'))


def assert_boxes(boxes, expected):
    """Each is expected as label, left, top, width and height."""
    table = np.c_[boxes.label, boxes.xywh]
    assert sorted(table.round().tolist()) == sorted(expected)


def test_the_slider_moves_all_thresholds_or_one(page, completion, out, tmp_path):
    page.goto(write_report(out, completion=completion).as_uri())
    expect(page.locator('.card .name')).to_have_text(['doubtful.png', 'sure.png'])
    total, on_cards = page.locator('#kept-count'), page.locator('.counts .kept')
    expect(total).to_have_text('4')
    expect(on_cards).to_have_text(['3', '1'])

    page.fill('#threshold', '0.45')
    expect(total).to_have_text('5')
    expect(on_cards).to_have_text(['4', '1'])

    page.click('#reset')
    page.select_option('#class-filter', label='fig')
    expect(page.locator('.card')).to_have_count(1)
    page.fill('#threshold', '0.95')
    page.reload()
    expect(total).to_have_text('3')
    expect(on_cards).to_have_text(['2', '1'])

    kept = json.loads(save(page, tmp_path / 'review.json').read_text())['thresholds']
    assert kept == [{'class': 'fig', 'score': 0.95, 'adds': 0}]
    shown = formats.read(save(page, tmp_path / 'labels.json', '#save-labels'))
    assert [image.file_name for image in shown.images] == ['sure.png', 'doubtful.png']
    assert shown.boxes.score.tolist() == [0.99, 1, 0.52, 0.7]


def test_the_saved_review_and_the_command_given_make_the_next_report(
    page, finished_run, tmp_path, monkeypatch
):
    run = shutil.copytree(finished_run.out, tmp_path / "ann's run")
    inputs = [finished_run.labels, '--images', finished_run.images, '--config', finished_run.config]
    assert main(['complete', *map(str, inputs), '--out', str(run)]) == 0
    open_first_image(page, run / 'report.html')
    name = page.inner_text('#image-name')
    press(page, 'ArrowDown r Escape')
    Stage(page, 210).draw(60, 60, 14, 12)
    page.click('#close')
    expect(page.locator('#viewer')).to_be_hidden()
    page.select_option('#class-filter', 'square')
    page.fill('#threshold', '0.3')
    shown = formats.read(save(page, tmp_path / 'shown.json', '#save-labels'))
    save(page, tmp_path / 'review.json')

    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(page.text_content('#command'))[1:]) == 0
    completed = formats.read(run / 'completed.json')
    image = [image.file_name for image in completed.images].index(name)
    assert [60, 60, 14, 12] in completed.boxes.xywh[completed.boxes.image == image].round().tolist()
    squares = [
        np.sum(np.array(a.class_names)[a.boxes.label] == 'square') for a in (shown, completed)
    ]
    assert squares[0] == squares[1]
    page.goto((run / 'report.html').as_uri())
    expect(page.locator('#decided')).to_have_text('1 accepted · 1 rejected · 0 complete')
    expect(page.locator('#saved')).to_have_text('Nothing new to save')
    expect(page.locator('#notes')).to_contain_text('The threshold of square was set')


def test_decisions_survive_a_reload_and_bind_the_next_two_runs(page, completion, out, tmp_path):
    def run_again(review):
        reviewed = apply_review(completion.given, review)
        found = completion.found
        found = found[reviewed.may_add(found)]
        again = replace(completion, given=reviewed.labels, found=found)
        return again, write_report(out, completion=again, reviewed=reviewed)

    open_first_image(page, write_report(out, completion=completion))
    press(page, 'ArrowDown')
    expect(page.locator('#selection')).to_have_text('Added: pear 0.52')
    page.click('#reject')
    expect(page.locator('#selection')).to_have_text('Left out: pear 0.45')
    page.click('#accept')
    page.reload()
    expect(page.locator('#decided')).to_have_text('1 accepted · 1 rejected · 0 complete')
    expect(page.locator('#saved')).to_have_text('Not saved yet')

    second, report = run_again(save(page, tmp_path / 'first.json'))
    assert second.given.boxes.xywh[:, 0].tolist() == [20, 220]
    assert second.found.score.tolist() == [0.99, 0.7, 0.9]

    open_first_image(page, report)
    expect(page.locator('#decided')).to_have_text('1 accepted · 1 rejected · 0 complete')
    press(page, 'ArrowRight')
    expect_photo(page, 'sure.png')
    declare(page)
    third, _ = run_again(save(page, tmp_path / 'second.json'))
    assert [image.complete for image in third.given.images] == [True, False]
    assert np.bincount(third.given.boxes.image).tolist() == [1, 2]
    assert third.found.score.tolist() == [0.7, 0.9]


def test_an_earlier_decision_can_be_withdrawn(page, stage, completion, out, tmp_path):
    open_first_image(page, write_report(out, completion=completion))
    stage.click(50, 50)
    expect(page.locator('#selection')).to_have_text('Drawn: pear')
    press(page, 'r')
    reviewed = apply_review(completion.given, save(page, tmp_path / 'first.json'), run=out)
    keep_review(reviewed, out)
    assert not len(reviewed.labels.boxes)

    second = replace(completion, given=reviewed.labels)
    open_first_image(page, write_report(out, completion=second, reviewed=reviewed))
    press(page, 'x')
    stage.click(50, 50)
    expect(page.locator('#selection')).to_have_text('Rejected: pear')
    press(page, 'u')
    reviewed = apply_review(completion.given, save(page, tmp_path / 'second.json'), run=out)
    assert (len(reviewed.labels.boxes), len(reviewed.rejected)) == (1, 0)


def test_boxes_are_drawn_moved_resized_and_renamed(page, stage, completion, out, reviewed):
    open_first_image(page, write_report(out, completion=completion))
    stage.drag((380, 280), (300, 220))
    press(page, '2')  # for the next box, and not for that one
    stage.draw(20, 220, 40, 40)
    stage.click(50, 50)
    stage.drag((50, 50), (55, 60))
    stage.click(200, 150)
    stage.drag((230, 180), (240, 200))
    stage.click(50, 150)
    press(page, '2 1 2')
    expect(page.locator('#decided')).to_have_text('5 accepted · 0 rejected · 0 complete')

    result = reviewed()
    drawn, moved = [[0, 300, 220, 80, 60], [1, 20, 220, 40, 40]], [0, 25, 30, 60, 60]
    assert_boxes(result.labels.boxes, [*drawn, moved, [1, 170, 120, 70, 80], [1, 20, 120, 60, 60]])
    assert not len(result.rejected)


def test_the_keyboard_alone_makes_a_box(page, stage, completion, out, reviewed):
    open_first_image(page, write_report(out, completion=completion))
    press(page, 'k')
    page.keyboard.type('plum\n')
    expect(page.locator('.pick[aria-pressed=true] span')).to_have_text('plum')
    press(page, 'b Shift+ArrowRight Shift+Alt+ArrowDown')
    labels, pixel = reviewed().labels, 1 / (stage.on_screen(1, 0)[0] - stage.on_screen(0, 0)[0])
    assert labels.class_names[labels.boxes.label[-1]] == 'plum'
    expected = np.array([200, 150, 0, 0]) + pixel * np.array([-38, -40, 80, 82])
    np.testing.assert_allclose(labels.boxes.xywh[-1], expected, atol=0.1)


def test_keys_may_come_faster_than_frames(page, completion, out, reviewed):
    open_first_image(page, write_report(out, completion=completion))
    declare(page)
    press_at_once(page, 'ArrowRight c k p l u m Enter b')
    result = reviewed()
    assert result.complete_classes.all()
    boxes = result.labels.boxes
    assert result.labels.class_names[2:] == ('plum',)
    assert boxes.image[boxes.label == 2].tolist() == [0]


def test_a_second_escape_does_not_leave_the_report(page, completion, out):
    open_first_image(page, report := write_report(out, completion=completion))
    press_at_once(page, 'Escape Escape')
    expect(page).to_have_url(report.as_uri())
    expect(page.locator('.card:focus .name')).to_have_text('doubtful.png')


def test_one_finger_draws_and_two_zoom(page, stage, completion, out, reviewed):
    open_first_image(page, write_report(out, completion=completion))
    screen = page.context.new_cdp_session(page)

    def swipe(starts, ends):
        steps = [[stage.on_screen(*point) for point in step] for step in (starts, ends, ())]
        for kind, points in zip(('touchStart', 'touchMove', 'touchEnd'), steps, strict=True):
            fingers = [dict(x=x, y=y, id=i) for i, (x, y) in enumerate(points)]
            screen.send('Input.dispatchTouchEvent', dict(type=kind, touchPoints=fingers))

    swipe([(300, 220)], [(380, 280)])
    width = stage.sheet()['width']
    swipe([(180, 100), (220, 100)], [(160, 100), (240, 100)])
    assert stage.sheet()['width'] == pytest.approx(2 * width, rel=0.02)
    assert_boxes(reviewed().labels.boxes, [[0, 20, 20, 60, 60], [0, 300, 220, 80, 60]])


def test_undo_and_redo_restore_the_selection(page, stage, completion, out):
    open_first_image(page, write_report(out, completion=completion))
    stage.click(200, 150)
    press(page, '1 r ArrowRight z')
    next_frame(page)
    expect(page.locator('#image-name')).to_have_text('doubtful.png')
    expect(page.locator('#selection')).to_have_text('Yours: pear')
    press(page, 'z')
    expect(page.locator('#selection')).to_have_text('Added: fig 0.90')
    press(page, 'y')
    expect(page.locator('#selection')).to_have_text('Yours: pear')


def test_a_declaration_covers_what_is_shown_and_can_be_withdrawn(
    page, stage, completion, out, reviewed
):
    open_first_image(page, write_report(out, completion=completion))
    page.select_option('#class-filter', 'fig')
    declare(page)
    result = reviewed()
    assert_boxes(result.labels.boxes, [[0, 20, 20, 60, 60], [1, 170, 120, 60, 60]])
    assert result.complete_classes.tolist() == [[False, False], [False, True]]

    declare(page, False)
    page.select_option('#class-filter', label='All classes')
    stage.click(50, 150)
    press(page, 'a c')
    expect(page.locator('#decided')).to_have_text('3 accepted · 0 rejected · 1 complete')
    page.reload()
    declare(page, False)
    result = reviewed()
    assert_boxes(result.labels.boxes, [[0, 20, 20, 60, 60], [0, 20, 120, 60, 60]])
    assert not result.complete_classes.any()


def test_a_page_of_questions_is_settled_by_marking_the_wrong_ones(page, completion, out, reviewed):
    page.goto(write_report(out, completion=completion).as_uri())
    page.click('[data-view=questions]')
    crops = page.locator('.tile .crop')
    expect(crops).to_have_text(['0.52', '0.45', '0.70', '0.99', '0.90'])
    crops.nth(0).click()
    crops.nth(3).dblclick()
    page.locator('.tile select').nth(1).select_option('fig')
    page.locator('.tile .open').nth(4).click()
    expect(page.locator('#selection')).to_have_text('Added: fig 0.90')
    page.go_back()
    expect(page.locator('#viewer')).to_be_hidden()
    page.click('#settle')
    expect(page.locator('#grid-empty')).to_have_text('No box is in doubt.')
    result = reviewed()
    accepted = [[1, 220, 20, 60, 60], [0, 20, 120, 60, 60], [1, 170, 120, 60, 60]]
    assert_boxes(result.labels.boxes, [[0, 20, 20, 60, 60], *accepted])
    assert_boxes(result.rejected, [[0, 120, 20, 60, 60]])


def test_two_tabs_add_to_one_review(page, stage, completion, out, reviewed):
    report, other = write_report(out, completion=completion), page.context.new_page()
    for tab in (page, other):
        open_first_image(tab, report)
    Stage(other, 400).draw(20, 220, 40, 40)
    stage.draw(300, 220, 80, 60)
    for tab in (page, other):
        expect(tab.locator('#decided')).to_contain_text('2 accepted')
    assert len(reviewed().labels.boxes) == 3


def test_the_wheel_zooms_about_the_pointer(page, stage, completion, out):
    open_first_image(page, write_report(out, completion=completion))
    beside_the_fig = stage.on_screen(240, 150)
    page.mouse.click(*beside_the_fig)
    next_frame(page)
    expect(page.locator('#no-selection')).to_be_visible()
    fitted = page.get_attribute('#sheet', 'style')
    page.mouse.move(*stage.on_screen(200, 150))
    page.mouse.wheel(0, -500)
    expect(page.locator('#sheet')).not_to_have_attribute('style', fitted)
    page.mouse.click(*beside_the_fig)
    expect(page.locator('#selection')).to_have_text('Added: fig 0.90')


def test_names_stay_text(page, completion, out, tmp_path):
    name = '<script>document.title="x"</script><img src=x onerror=document.title="x"><!--&amp;'
    given = completion.given.replace(
        images=(completion.given.images[0], replace(completion.given.images[1], file_name=name)),
        categories=(Category(1, name), Category(2, '__proto__')),
        notes=(name,),
    )
    open_first_image(page, write_report(out, completion=replace(completion, given=given)))
    press(page, 'ArrowDown')
    places = '#classes tbody th, #notes li, .name, #image-name, #class-list span, #selection'
    for place in places.split(', '):
        expect(page.locator(place).first).to_contain_text(name)
    assert page.title() == 'out · mmcompletr'
    assert page.locator('script:not([src]), img[onerror]').count() == 2

    press(page, 'r')
    for label in (0, 1):
        page.locator('.only').nth(label).click()
        declare(page)
    reviewed = apply_review(given, save(page, tmp_path / 'review.json'))
    assert reviewed.rejected.xywh.tolist() == [[120.13, 20, 60, 60]]
    assert reviewed.complete_classes[1].all()


def test_it_opens_after_the_folder_has_moved_and_the_images_are_gone(page, completion, out):
    write_report(out, completion=completion)
    for image in completion.given.images:
        image.path.unlink()
    page.goto((shutil.move(out, out.with_name('moved #1')) / 'report.html').as_uri())
    expect(page.locator('.card img').first).to_have_js_property('naturalWidth', 400)
    expect(page.locator('.counts .people')).to_have_text('1')


def test_only_what_is_in_sight_is_loaded_and_the_place_is_kept(page, completion, out):
    images = tuple(Image(i, f'{i}.jpg', 400, 300) for i in range(1000))
    given = Annotations(images, completion.given.categories, Boxes.of([0, 0, 9, 9], image=999))
    page.goto(write_report(out, completion=replace(completion, given=given)).as_uri())
    expect(page.locator('.counts .kept')).to_have_text(['3', '1'])
    assert page.locator('.card').count() < 100
    assert page.locator('script[src]').count() < 4

    for first, leave in ((10, page.go_back), (30, lambda: press(page, 'Escape'))):
        page.locator('.card').nth(first).click()
        press(page, 'ArrowRight ' * 16)
        leave()
        expect(page.locator('.card:focus .name')).to_have_text(f'{first + 16}.jpg')
        expect(page.locator('.card:focus')).to_be_in_viewport()
    page.fill('#search', '999')
    expect(page.locator('.counts .people')).to_have_text('1')


def test_a_crowd_without_images_shows_who_drew_what(page, consensus, out, tmp_path):
    page.goto(write_report(out, consensus=consensus).as_uri())
    names = page.locator('#annotators tbody th')
    expect(names).to_have_text(['Ann', '<script>Bob'])
    page.click('#annotators thead th:has-text("Agreement")')
    expect(names).to_have_text(['<script>Bob', 'Ann'])
    names.first.click()
    expect(page.locator('#confusion td')).to_have_text(['', '1', '', '', '', '1', '1', '', ''])
    expect(page.locator('.counts .kept')).to_have_text('2')

    page.locator('.card').click()
    Stage(page, 50).click(5, 5)
    expect(page.locator('#voter-list li')).to_have_text(['Annpear', '<script>Bobfig'])
    page.fill('#threshold', '0.1')
    fused = apply_review(consensus.fused, save(page, tmp_path / 'review.json')).labels
    assert fused.boxes.xywh[:, 0].tolist() == [0, 20, 40]


def test_a_completed_crowd_and_labels_without_boxes_open(page, completion, consensus, out):
    of_crowd = replace(completion, given=consensus.fused, found=completion.found[:1])
    page.goto(write_report(out, completion=of_crowd, consensus=consensus).as_uri())
    expect(page.locator('.counts span')).to_have_class(['people', 'kept'])
    empty = Annotations(consensus.labels.images, (), Boxes.of())
    open_first_image(page, write_report(out, consensus=build_aggregator('bdc').fuse(empty)))
    expect(page.locator('#kept-count')).to_have_text('0')
