"""What a person does on the report's page and on the studio's."""


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


class Stage:
    """The open image, addressed in its own pixels."""

    def __init__(self, page, width):
        self.page, self.width = page, width

    def on_screen(self, x, y):
        self.page.evaluate('new Promise(requestAnimationFrame)')
        sheet = self.page.locator('#sheet').bounding_box()
        scale = sheet['width'] / self.width
        return sheet['x'] + x * scale, sheet['y'] + y * scale

    def click(self, x, y):
        self.page.mouse.click(*self.on_screen(x, y))

    def drag(self, start, end):
        start, end = self.on_screen(*start), self.on_screen(*end)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()

    def draw(self, x, y, width, height):
        self.drag((x, y), (x + width, y + height))
