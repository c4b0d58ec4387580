"""The main paths, in a second browser engine."""

from marionette_driver.keys import Keys

from mmcompletr import formats
from tests.studio.served import TOKEN, on_a_port


def test_draw_answer_rename_audit_undo_and_export(firefox, world, opened, tmp_path):
    with opened() as studio, on_a_port(studio) as origin:

        def expect_said(*kinds):
            firefox.until(lambda: {e.type for e in studio.session.evidence.events} == {*kinds})
            firefox.find('#saved', 'Saved')

        firefox.driver.navigate(f'{origin}/?token={TOKEN}')
        firefox.find('#complete')
        firefox.drag((32, 2), (48, 8))
        expect_said('draw')
        firefox.drag((40, 5), (40, 5))
        firefox.find('#selection', 'Drawn: pear')
        firefox.drag((40, 5), (80, 5))
        expect_said('draw', 'move')

        firefox.click('#tab-questions')
        firefox.click('.tile .crop')
        firefox.click('#settle')
        expect_said('draw', 'move', 'reject', 'accept')
        firefox.press('zz')
        expect_said('draw', 'move')

        firefox.click('#tab-classes')
        firefox.find('.tile')
        firefox.click('#rename-class')
        firefox.press(f'apple{Keys.ENTER}')
        firefox.find('#class-tabs span', 'apple')

        firefox.click('#tab-audit')
        firefox.click('#report-region')
        firefox.find('#quality', 'recall')
        firefox.driver.refresh()
        firefox.click('#tab-history')
        firefox.click('.line .push')
        firefox.find('#quality', 'not measured')

        firefox.click('#export')
        firefox.click('#export-write')
        firefox.find('#export-download')
        firefox.driver.navigate('about:blank')
    labels = formats.read(tmp_path / 'run/exports/1-coco/labels.json')
    assert labels.class_names == ('apple', 'fig')
    assert [72, 2, 16, 6] in labels.boxes.xywh.round().tolist()
