"""What a person does on the report's page and on the studio's.

A page draws itself a frame after each change. So a test waits with ``expect`` for the state that
its next step needs, and uses nothing that reads a control at once, such as ``page.check``.
"""

import os
from contextlib import contextmanager

from playwright.sync_api import expect

# Only a test that fails waits this long. One that passes may have waited for torch on a busy core.
DEADLINE_MILLISECONDS = 300_000
expect.set_options(timeout=DEADLINE_MILLISECONDS)

# Holds back each frame, and each reply for a random time, so that replies overtake each other.
LAGGING = """{
  const [frame, get] = [requestAnimationFrame, fetch];
  const wait = (share) => new Promise((resolve) => setTimeout(resolve, share * LAG));
  window.requestAnimationFrame = (draw) => wait(1).then(() => frame(draw));
  window.fetch = (...request) => get(...request).finally(() => wait(4 * Math.random()));
}"""


@contextmanager
def new_tab(browser, is_own_url, **options):
    """In a new profile, in which a script error or a request for another's URL fails the test.

    ``PAGE_LAG=200 pytest ...`` slows the pages by so many milliseconds, which brings out races.
    """
    faults = []
    with browser.new_context(**options) as context:
        context.set_default_timeout(DEADLINE_MILLISECONDS)
        context.on('weberror', lambda fault: faults.append(fault.error))
        context.on('request', lambda request: is_own_url(request.url) or faults.append(request.url))
        if lag := os.environ.get('PAGE_LAG'):
            context.add_init_script(LAGGING.replace('LAG', lag))
        yield context.new_page()
    assert not faults


def next_frame(page):
    """The page has then drawn all that has happened so far."""
    page.evaluate('new Promise(requestAnimationFrame)')


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def press_at_once(page, keys):
    """With no frame, reply or other event between them."""
    page.evaluate(
        """async (keys) => {
          for (const key of keys) {
            const field = document.activeElement;
            if (key === 'Enter' && field.form) field.form.requestSubmit();
            else if (field.form) field.value += key;
            else field.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }));
            for (let turn = 0; turn < 10; turn += 1) await null;
          }
        }""",
        keys.split(),
    )


def expect_photo(page, name=None):
    """Waits until the editor has a photo with its boxes."""
    next_frame(page)
    if name:
        expect(page.locator('#image-name')).to_have_text(name)
    expect(page.locator('#complete')).to_be_enabled()


def declare(page, complete=True):
    """Clicks on 'Nothing is missing here'."""
    box = page.locator('#complete')
    expect(box).to_be_checked(checked=not complete)
    box.click()
    next_frame(page)
    expect(box).to_be_checked(checked=complete)


def confirm(page):
    """Confirms the grid's page, once all of it counts as seen."""
    next_frame(page)
    page.locator('#tiles').scroll_into_view_if_needed()
    expect(page.locator('#settle')).to_be_enabled()
    expect(page.locator('#settle-text')).to_have_text('Confirm page')
    page.click('#settle')


def expect_all_in_reach(page, selector='button, select, input, h1, h2'):
    """Nothing that is shown is cut off, unless it can be scrolled to."""
    next_frame(page)
    cut = page.evaluate(
        """(selector) => [...(document.querySelector('dialog[open]') ?? document)
          .querySelectorAll(selector)].filter((each) => each.checkVisibility()).filter((each) => {
            const box = each.getBoundingClientRect();
            let [across, down] = [true, true];
            for (let up = each.parentElement; up; up = up.parentElement) {
              const [style, frame] = [getComputedStyle(up), up.getBoundingClientRect()];
              if (across && (style.overflowX === 'hidden' || up === document.body)
                && (box.left < frame.left - 1 || box.right > frame.right + 1)) return true;
              if (down && style.overflowY === 'hidden' && box.bottom > frame.bottom + 1)
                return true;
              across &&= style.overflowX !== 'auto';
              down &&= style.overflowY !== 'auto';
              if (up.matches('dialog')) break;
            }
            return each.matches('button:not(.crop)') && each.scrollWidth > each.clientWidth + 1;
          }).map((each) => each.id || each.outerHTML)""",
        selector,
    )
    assert not cut


class Stage:
    """The open image, addressed in its own pixels."""

    def __init__(self, page, width):
        self.page, self.width = page, width

    def sheet(self):
        expect_photo(self.page)
        return self.page.locator('#sheet').bounding_box()

    def on_screen(self, x, y):
        sheet = self.sheet()
        scale = sheet['width'] / self.width
        return sheet['x'] + x * scale, sheet['y'] + y * scale

    def click(self, x, y):
        self.page.mouse.click(*self.on_screen(x, y))

    def drag(self, start, end, midway=lambda: None):
        start, end = self.on_screen(*start), self.on_screen(*end)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        midway()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()

    def draw(self, x, y, width, height):
        self.drag((x, y), (x + width, y + height))
