"""The main paths, in a second browser engine."""

import shutil

import pytest
from marionette_driver import Wait, errors
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from mmcompletr import formats
from tests.pages import DEADLINE_MILLISECONDS
from tests.studio.served import TOKEN, on_a_port


class Firefox:
    """Each action waits until its element is there, and enabled."""

    def __init__(self, driver):
        self.driver = driver

    def until(self, condition):
        passing = errors.NoSuchElementException, errors.StaleElementException
        wait = Wait(self.driver, DEADLINE_MILLISECONDS / 1000, ignored_exceptions=passing)
        return wait.until(lambda _: condition())

    def find(self, selector, text=''):
        def found():
            element = self.driver.find_element('css selector', selector)
            return (
                element.is_enabled() and element.is_displayed() and text in element.text and element
            )

        return self.until(found)

    def click(self, selector):
        self.find(selector).click()

    def press(self, keys):
        self.driver.actions.sequence('key', 'keyboard').send_keys(keys).perform()

    def drag(self, start, end):
        """In the pixels of a photo that is 240 wide."""
        sheet = self.find('#sheet').rect
        start, end = (
            [
                round(sheet[axis] + at * sheet['width'] / 240)
                for axis, at in zip('xy', point, strict=True)
            ]
            for point in (start, end)
        )
        mouse = self.driver.actions.sequence('pointer', 'mouse', dict(pointerType='mouse'))
        mouse.pointer_move(*start).pointer_down().pointer_move(*end).pointer_up().perform()


@pytest.fixture
def firefox(lacking, tmp_path):
    if not (program := shutil.which('firefox-esr') or shutil.which('firefox')):
        lacking('needs firefox-esr on the PATH')
    driver = Marionette(bin=program, port=0, headless=True, gecko_log=str(tmp_path / 'gecko.log'))
    try:
        driver.start_session()
        driver.set_window_rect(width=1300, height=1000)
        yield Firefox(driver)
    finally:
        driver.cleanup()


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
