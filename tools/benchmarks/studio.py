"""Time the studio in Chromium: opening, suggesting and editing. The models must be downloaded.

Usage: python tools/benchmarks/studio.py SCRATCH_DIR [--run RUN --images DIR]
       python tools/benchmarks/studio.py SCRATCH_DIR --first-box LABELS --images DIR
       python tools/benchmarks/studio.py SCRATCH_DIR --large
"""

import argparse
import io
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import PIL.Image
import psutil
import skimage.data
from playwright.sync_api import Browser, Page, Response, sync_playwright
from session_speed import EVENTS, PHOTOS, TURNS, make_run

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Category, Image
from mmcompletr.apis.demo import DRAWN

REPEATS, MANY_BOXES = 5, 1000
HEIGHT, WIDTH = skimage.data.coins().shape
READY, SUGGESTING = '#editor:has(#picture[src]) #complete:enabled', '#accept-all:enabled'
# From a key to the frame after the one that shows its effect, in seconds.
TIME_KEY = """async (key) => {
  const start = performance.now();
  document.body.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }));
  await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return (performance.now() - start) / 1000;
}"""
# From deleting the least certain box to the frame that shows that, to the one that says "Saved",
# and to the one with the server's own boxes in place of the page's preview.
TIME_EDIT = """async () => {
  const { link } = await import('studio/link.js');
  const press = (key) =>
    document.body.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }));
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  ['Escape', 'ArrowDown'].forEach(press);
  await frame();
  const [start, times] = [performance.now(), []];
  press('r');
  if (!link.unsaved.length) throw new Error('There was no box to delete.');
  await frame();
  for (const awaited of [[], link.unsaved, link.saved]) {
    while (awaited.length) await frame();
    times.push((performance.now() - start) / 1000);
  }
  return times;
}"""


def write_photos(folder: Path, count: int) -> Path:
    """The demo's coins. A trailing number makes each file's content its own."""
    PIL.Image.fromarray(skimage.data.coins()).save(content := io.BytesIO(), 'JPEG', quality=92)
    folder.mkdir(parents=True)
    for i in range(count):
        (folder / f'{i:04}.jpg').write_bytes(content.getvalue() + b'%d' % i)
    return folder


@contextmanager
def studio(browser: Browser, images: Path, out: Path, *more: str) -> Iterator[tuple[Page, float]]:
    """Gives the page, and the seconds until it can be drawn on. Each run has its own cache."""
    from huggingface_hub.constants import HF_HOME

    command = [sys.executable, '-m', 'mmcompletr', 'studio', str(images), '--out', str(out), *more]
    environment = {**os.environ, 'HF_HOME': HF_HOME, 'XDG_CACHE_HOME': f'{out}-cache'}
    page = browser.new_page(viewport={'width': 1366, 'height': 820})
    page.set_default_timeout(300_000)
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, '--port', '0', '--no-browser'],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
    ) as server:
        try:
            assert server.stdout
            page.goto(server.stdout.readline().decode().strip())
            page.wait_for_selector(READY)
            page.evaluate('document.getElementById("picture").decode()')
            yield page, time.perf_counter() - start
        finally:
            page.close()
            server.kill()


def draw(page: Page, bbox: Sequence[float], photo_width: int) -> None:
    x, y, width, height = bbox
    sheet = page.locator('#sheet').bounding_box()
    assert sheet
    scale = sheet['width'] / photo_width
    page.mouse.move(sheet['x'] + x * scale, sheet['y'] + y * scale)
    page.mouse.down()
    page.mouse.move(sheet['x'] + (x + width) * scale, sheet['y'] + (y + height) * scale)
    page.mouse.up()


def time_first_suggestions(
    browser: Browser, images: Path, out: Path, bbox: Sequence[float], photo_width: int = WIDTH
) -> None:
    """From naming the first box until the page has the model's boxes, with no features cached."""

    def models_boxes(response: Response) -> list[str]:
        sheets = response.json()['sheets'] if response.url.endswith('/view') else []
        states = (box['state'] for sheet in sheets for box in sheet.get('boxes', ()))
        return [state for state in states if state in ('suggested', 'candidate')]

    def clocks() -> np.ndarray:
        (server,) = (each for each in psutil.Process().children() if 'studio' in each.cmdline())
        return np.array([time.perf_counter(), sum(server.cpu_times()[:2])])

    for case, waits in (
        ('drawn at once, at the very first start', False),
        ('drawn at once, with the networks converted', False),
        ('drawn once the models are loaded', True),
    ):
        for folder in (out, Path(f'{out}-cache/mmcompletr/features')):
            shutil.rmtree(folder, ignore_errors=True)
        with studio(browser, images, out) as (page, _):
            if waits:
                page.wait_for_selector('#activity:has-text("Looking")')
            draw(page, bbox, photo_width)
            with page.expect_response(lambda reply: bool(models_boxes(reply))) as reply:
                page.keyboard.type('object\n')
                start = clocks()
            (wall, cpu), states = clocks() - start, models_boxes(reply.value)
            print(
                f"first suggestions for a box {case}: {wall:.1f} s, {cpu:.1f} s of the server's "
                f'CPU ({start[1]:.1f} s before the box); {states.count("suggested")} suggested, '
                f'{states.count("candidate")} near misses',
                flush=True,
            )


def time_answer(page: Page) -> float:
    """From accepting the least certain box to the arrival of boxes that have learned from it."""

    def brings_boxes(response: Response) -> bool:
        return response.url.endswith('/view') and response.request not in earlier

    earlier = []
    page.on('request', note := lambda request: earlier.append(request))
    page.keyboard.press('Escape')
    page.keyboard.press('ArrowDown')
    start = time.perf_counter()
    with page.expect_response('**/record'):
        page.keyboard.press('a')
    page.remove_listener('request', note)
    page.wait_for_event('response', brings_boxes)
    return time.perf_counter() - start


def time_large_run(browser: Browser, root: Path) -> None:
    """An edit a second, so that most meet a server that is learning from the one before."""
    root.mkdir(parents=True)
    make_run(root)
    print(f'{PHOTOS:,} photos and {EVENTS:,} events')
    with studio(browser, root / 'photos', root / 'run') as (page, seconds):
        show('first photo', [seconds])
        times = []
        for _ in range(TURNS):
            page.keyboard.press('ArrowRight')
            page.wait_for_timeout(1000)
            page.wait_for_selector(READY)
            times.append(page.evaluate(TIME_EDIT))
    titles = 'an edit is shown', 'and stored', "and the server's boxes are shown"
    for title, each in zip(titles, zip(*times, strict=True), strict=True):
        show(title, each)


def write_many_boxes(path: Path) -> Path:
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, (WIDTH - 10, HEIGHT - 10), (MANY_BOXES, 2))
    boxes = Boxes.of(np.c_[corners, np.full_like(corners, 10)], label=np.arange(MANY_BOXES) % 3)
    classes = tuple(Category(id, name) for id, name in enumerate(('a', 'b', 'c'), 1))
    formats.write(Annotations((Image(1, '0000.jpg', WIDTH, HEIGHT),), classes, boxes), path)
    return path


def servers_cpu() -> float:
    """The seconds of all servers that have ended. Other work on the machine hardly changes them."""
    return os.times().children_user + os.times().children_system


def show(title: str, seconds: Sequence[float]) -> None:
    each = ', '.join(f'{value:.2f}' for value in seconds)
    print(f'{title}: {np.median(seconds):.2f} s ({each})', flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('scratch', type=Path, help='a new folder for the generated files')
    parser.add_argument('--run', type=Path, help='a finished run, on a copy of which to answer')
    parser.add_argument('--images', type=Path, help="that run's images, or those of --first-box")
    parser.add_argument(
        '--first-box',
        type=Path,
        metavar='LABELS',
        help="time only the first suggestions, after drawing the first photo's largest box",
    )
    parser.add_argument('--large', action='store_true', help='time only edits, on a made-up run')
    args = parser.parse_args()
    scratch = args.scratch.resolve()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which('chromium'))
        if args.large:
            time_large_run(browser, scratch)
            return
        if args.first_box:
            labels = formats.read(args.first_box)
            index, photo = min(enumerate(labels.images), key=lambda each: each[1].file_name)
            bbox = max(labels.boxes.xywh[labels.boxes.image == index], key=lambda b: b[2] * b[3])
            assert photo.width
            time_first_suggestions(browser, args.images, scratch / 'suggest', bbox, photo.width)
            return

        folders = {count: write_photos(scratch / f'photos-{count}', count) for count in (50, 5000)}
        for count, folder in folders.items():
            openings, before = [], servers_cpu()
            for repeat in range(REPEATS):
                with studio(browser, folder, scratch / f'open-{count}-{repeat}') as (_, seconds):
                    openings.append(seconds)
            show(f'first photo of {count:,}', openings)
            show("  the server's CPU", [(servers_cpu() - before) / REPEATS])

        time_first_suggestions(browser, folders[50], scratch / 'suggest', DRAWN[1])
        with studio(browser, folders[50], scratch / 'suggest') as (page, _):
            page.wait_for_selector(SUGGESTING)
            show('later ones, before training', [time_answer(page) for _ in range(REPEATS)])

        many = write_many_boxes(scratch / 'many.json')
        with studio(browser, folders[50], scratch / 'edit', '--labels', str(many)) as (page, _):
            page.keyboard.press('ArrowDown')
            page.keyboard.press('f')
            show(f'an edit among {MANY_BOXES:,}', [page.evaluate(TIME_KEY, key) for key in 'rzyzy'])

        if args.run:
            run = shutil.copytree(args.run, scratch / 'run')
            with studio(browser, args.images, run) as (page, seconds):
                show('first photo of a finished run', [seconds])
                show('later ones, after training', [time_answer(page) for _ in range(REPEATS)])


if __name__ == '__main__':
    main()
