"""The pages in a second browser engine."""

from marionette_driver import Wait, errors

from tests.pages import DEADLINE_MILLISECONDS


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

    def drag(self, start, end, width=240):
        """In the pixels of a photo of this width."""
        sheet = self.find('#sheet').rect
        start, end = (
            [
                round(sheet[axis] + at * sheet['width'] / width)
                for axis, at in zip('xy', point, strict=True)
            ]
            for point in (start, end)
        )
        mouse = self.driver.actions.sequence('pointer', 'mouse', dict(pointerType='mouse'))
        mouse.pointer_move(*start).pointer_down().pointer_move(*end).pointer_up().perform()
