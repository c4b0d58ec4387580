"""From the page, through its review file, into the run's labels."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from mmcompletr import formats
from mmcompletr.apis import Session
from mmcompletr.cli.main import main
from tests.pages import Stage, confirm, declare, expect_photo, press, press_at_once
from tests.report.person import assert_people_have, events_in, open_first_photo, save

GIVEN = ['pear', 20, 20, 60, 60]


@pytest.fixture
def report(run):
    return run / 'report.html'


@pytest.fixture
def apply(page, tmp_path):
    """Runs the command that the page offers on a saved review, and returns the labels."""

    def apply(review=None):
        review = review or save(page, tmp_path / 'review.json')
        _, *words = shlex.split(page.text_content('#command'))
        assert main([str(review) if word == 'review.json' else word for word in words]) == 0
        return formats.read(Path(words[-1], 'completed.json'))

    return apply


def lefts(labels, image=1):
    return labels.boxes.xywh[labels.boxes.image == image, 0].round().tolist()


def test_boxes_are_drawn_moved_resized_and_renamed(page, stage, report, apply):
    open_first_photo(page, report)
    stage.drag((380, 280), (300, 220))
    press(page, '2')  # for the next box, and not for that one
    stage.draw(20, 220, 40, 40)
    stage.click(50, 50)
    stage.drag((50, 50), (55, 60))
    stage.click(200, 150)
    stage.drag((200, 150), (290, 110))
    stage.drag((320, 140), (330, 160))
    stage.click(50, 150)
    press(page, '2 1 2')
    expect(page.locator('#decided')).to_have_text('2 drawn · 3 changed')
    expect(page.locator('#class-list small')).to_have_text(['3', '3'])

    labels = apply()
    drawn = [['pear', 300, 220, 80, 60], ['fig', 20, 220, 40, 40]]
    changed = [['pear', 25, 30, 60, 60], ['fig', 260, 80, 70, 80], ['fig', 20, 120, 60, 60]]
    assert_people_have(labels, drawn + changed)
    assert 170 not in lefts(labels)


def test_the_keyboard_alone_makes_a_box(page, stage, report, apply):
    open_first_photo(page, report)
    press(page, 'k')
    page.keyboard.type('plum\n')
    expect(page.locator('.pick[aria-pressed=true] span')).to_have_text('plum')
    press(page, 'b Shift+ArrowRight Shift+Alt+ArrowDown')
    pixel = 1 / (stage.on_screen(1, 0)[0] - stage.on_screen(0, 0)[0])
    labels = apply()
    (plum,) = labels.boxes.xywh[labels.boxes.label == labels.class_names.index('plum')]
    expected = np.array([200, 150, 0, 0]) + pixel * np.array([-38, -40, 80, 82])
    np.testing.assert_allclose(plum, expected, atol=0.1)


def test_keys_may_come_faster_than_frames(page, report, apply):
    open_first_photo(page, report)
    declare(page)
    press_at_once(page, 'ArrowRight c k p l u m Enter b')
    labels = apply()
    assert [image.complete for image in labels.images] == [True, True]
    assert labels.class_names[2:] == ('plum',)
    assert labels.boxes.image[labels.boxes.label == 2].tolist() == [0]


def test_a_declaration_covers_what_is_shown_and_can_be_taken_back(page, stage, report, apply):
    open_first_photo(page, report)
    stage.click(50, 150)
    press(page, 'a c')
    expect(page.locator('#decided')).to_have_text('3 accepted · 1 complete')
    declare(page, False)
    expect(page.locator('#decided')).to_have_text('1 accepted')
    page.select_option('#class-filter', 'fig')
    declare(page)
    assert_people_have(apply(), [GIVEN, ['pear', 20, 120, 60, 60], ['fig', 170, 120, 60, 60]])

    page.reload()
    expect_photo(page)
    expect(page.locator('#complete')).not_to_be_checked()
    page.select_option('#class-filter', 'fig')
    expect(page.locator('#complete')).to_be_checked()


def test_work_after_saving_outlives_the_command(page, stage, report, apply, tmp_path):
    open_first_photo(page, report)
    stage.draw(300, 220, 80, 60)
    stage.draw(20, 220, 40, 40)
    first = save(page, tmp_path / 'first.json')
    expect(page.locator('#saved')).to_have_text('Saved, not applied yet')
    press(page, 'z')
    stage.draw(120, 220, 50, 50)
    assert {300, 20} <= {*lefts(apply(first))}

    page.reload()
    expect(page.locator('#decided')).to_have_text('1 drawn')
    expect(page.locator('#saved')).to_have_text('Not saved yet')
    expected = [GIVEN, ['pear', 300, 220, 80, 60], ['pear', 120, 220, 50, 50]]
    assert_people_have(apply(), expected)
    assert_people_have(apply(first), expected)
    page.reload()
    expect(page.locator('#saved')).to_have_text('Nothing new to save')


def test_an_undo_of_all_that_was_saved_is_still_to_be_saved(page, stage, report, tmp_path):
    open_first_photo(page, report)
    stage.draw(300, 220, 80, 60)
    save(page, tmp_path / 'first.json')
    press(page, 'z')
    expect(page.locator('#saved')).to_have_text('Not saved yet')
    press(page, 'y')
    expect(page.locator('#saved')).to_have_text('Saved, not applied yet')


def test_a_copy_of_a_run_goes_its_own_way(page, stage, run, apply):
    copy, before = shutil.copytree(run, run.with_name("ann's #2")), run / 'completed.json'
    content = before.read_bytes()
    open_first_photo(page, run / 'report.html')
    stage.draw(20, 220, 40, 40)
    open_first_photo(page, copy / 'report.html')
    stage.draw(300, 220, 80, 60)
    assert_people_have(apply(), [GIVEN, ['pear', 300, 220, 80, 60]])
    assert before.read_bytes() == content


def test_two_tabs_that_move_one_box_leave_one(page, stage, report, apply):
    other = page.context.new_page()
    for tab in (page, other):
        open_first_photo(tab, report)
        Stage(tab, 400).click(200, 150)
    Stage(other, 400).drag((200, 150), (300, 150))
    expect(page.locator('#decided')).to_have_text('1 changed')
    stage.drag((300, 150), (300, 240))
    assert_people_have(apply(), [GIVEN, ['fig', 270, 210, 60, 60]])


def test_a_deletion_holds_against_earlier_votes(page, stage, run, report, apply):
    with Session(run) as session:
        (question,) = session.ask(1)
        for name in ('ann', 'bea'):
            session.annotator = name
            session.answer(question, 'pear')
    page.goto(report.as_uri())
    page.click(f'.card[title="{question.file_name}"]')
    stage.click(*np.add(question.bbox[:2], 30))
    expect(page.locator('#selection')).to_contain_text('Accepted by bea')
    press(page, 'r')
    assert_people_have(apply(), [GIVEN])


def test_restoring_brings_back_the_given_box_also_after_the_command(page, stage, report, apply):
    open_first_photo(page, report)
    stage.draw(300, 220, 80, 60)
    stage.click(340, 250)
    press(page, '2 u')  # it has no earlier state, and stays
    stage.click(50, 50)
    press(page, '2 u')
    stage.click(50, 50)
    expect(page.locator('#selection')).to_have_text('Given: pear')
    press(page, 'r')
    assert_people_have(apply(), [['fig', 300, 220, 80, 60]])

    page.reload()
    expect_photo(page)
    press(page, 'x')
    stage.click(50, 50)
    expect(page.locator('#selection')).to_have_text('Deleted: pear')
    press(page, 'u')
    assert_people_have(apply(), [GIVEN, ['fig', 300, 220, 80, 60]])


def test_a_page_of_questions_is_settled_by_marking_the_wrong_ones(page, stage, report, apply):
    page.goto(report.as_uri())
    page.click('[data-view=questions]')
    crops = page.locator('.tile .crop')
    expect(crops).to_have_text(['0.52', '0.45', '0.70', '0.99', '0.90'])
    crops.nth(0).click()
    crops.nth(3).dblclick()
    page.locator('.tile select').nth(1).select_option('fig')
    page.locator('.tile .open').nth(4).click()
    expect(page.locator('#selection')).to_have_text('Found: fig 0.90')
    stage.drag((200, 150), (210, 150))
    page.go_back()
    expect(page.locator('#grid-counts')).to_have_text('3 right · 1 wrong · 1 skipped')
    page.locator('.tile select').nth(4).select_option('pear')
    confirm(page)
    expect(page.locator('#grid-empty')).to_have_text('No box is in doubt.')
    labels = apply()
    accepted = [['fig', 220, 20, 60, 60], ['pear', 20, 120, 60, 60], ['pear', 180, 120, 60, 60]]
    assert_people_have(labels, [GIVEN, *accepted])
    assert 120 not in lefts(labels)


def test_marks_on_people_s_boxes_hold_without_confirming(page, stage, report, apply):
    open_first_photo(page, report)
    stage.draw(300, 220, 80, 60)
    page.click('#close')
    page.click('[data-view=boxes]')
    page.locator('.tile', has_text='given').locator('.crop').click()
    page.locator('.tile', has_text='drawn').locator('select').select_option('fig')
    page.reload()
    page.click('[data-view=boxes]')
    expect(page.locator('.tile[data-mark=wrong]')).to_have_count(1)
    assert_people_have(apply(), [['fig', 300, 220, 80, 60]])


def test_the_slider_s_threshold_reaches_the_run(page, report, apply, tmp_path):
    page.goto(report.as_uri())
    page.select_option('#class-filter', 'pear')
    page.fill('#threshold', '0.6')
    page.reload()
    expect(page.locator('#kept-count')).to_have_text('3')
    (event,) = events_in(review := save(page, tmp_path / 'review.json'))
    assert (event['class'], event['score'], event['adds']) == ('pear', 0.6, 2)
    assert sorted(lefts(apply(review))) == [20, 20, 170]


def test_firefox_opens_the_file_and_keeps_and_saves_its_edits(firefox, run, report, tmp_path):
    firefox.driver.navigate(report.as_uri())
    firefox.click('.card')
    firefox.find('#complete')
    firefox.drag((300, 220), (380, 280), width=400)
    firefox.driver.refresh()
    firefox.find('#decided', '1 drawn')
    firefox.click('#close')
    firefox.click('[data-view=questions]')
    firefox.click('.tile .crop')
    firefox.click('#settle')
    firefox.find('#decided', '1 deleted · 4 accepted')
    firefox.click('#save')
    review = tmp_path / 'review.json'
    firefox.until(lambda: review.exists() and review.read_text('utf-8').endswith(']}\n'))
    assert main(['review', str(review), '--out', str(run)]) == 0
    assert sorted(lefts(formats.read(run / 'completed.json'))) == [20, 20, 170, 220, 300]
    firefox.driver.refresh()
    firefox.find('#saved', 'Nothing new to save')


def test_a_fusion_takes_a_review_and_its_report_follows(page, consensus, tmp_path):
    formats.write(consensus.labels, labels := tmp_path / 'crowd.json')
    command = ['fuse', str(labels), '--coverage', 'full']
    out = tmp_path / 'fused'
    assert main([*command, '--out', str(out)]) == 0

    def apply():
        review = save(page, tmp_path / 'review.json')
        assert main([*command, *shlex.split(page.text_content('#command'))[:-1], str(review)]) == 0
        page.reload()
        expect_photo(page)
        return sorted(lefts(formats.read(out / 'fused.json'), image=0))

    open_first_photo(page, out / 'report.html')
    expect(page.locator('h1')).to_contain_text('into 3 objects')
    page.select_option('#class-filter', 'pear')
    page.fill('#threshold', '1')
    page.select_option('#class-filter', label='All classes')
    Stage(page, 50).click(45, 5)
    press(page, 'a')
    Stage(page, 50).click(25, 5)
    press(page, 'r')
    assert apply() == [40]
    expect(page.locator('h1')).to_contain_text('into 1 object')
    expect(page.locator('#saved')).to_have_text('Nothing new to save')

    press(page, 'x')
    Stage(page, 50).click(25, 5)
    expect(page.locator('#voter-list li')).to_have_text(['Annfig'])
    press(page, 'u')
    expect(page.locator('#kept-count')).to_have_text('1')
    assert apply() == [20, 40]
