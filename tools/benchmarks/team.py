"""Three simulated people answer in one studio at once, over HTTP, and one of them is careless.

Each set is a folder in DATA with images/ and train_full.json, and has a finished run in
RUNS/SET_easy_seed0/mmcompletr, which is never changed.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx
from person import Person
from quality import print_heading, print_row

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes
from mmcompletr.apis import Session
from mmcompletr.evaluation import score
from mmcompletr.labeling.events import new_token
from mmcompletr.labeling.questions import Question

ANSWERS, PAGE = 300, 24
SLIPS = dict(first=0.0, second=0.0, careless=0.3)


class Outcome(NamedTuple):
    f1: float
    lost: int
    checked: int
    named: list[str]


class Page:
    def __init__(self, address: str) -> None:
        self._http = httpx.Client(base_url=address.partition('?')[0], timeout=300, trust_env=False)
        self._http.headers['X-Run'] = re.findall(r'"key":"(\w+)"', self._http.get(address).text)[0]

    def __call__(self, route: str, **body: Any) -> Any:
        return self._http.post(f'api/{route}', json=body).raise_for_status().json()


def answer(page: Page, person: Person, count: int) -> list[dict]:
    """Returns the events that the studio has confirmed."""
    said: list[dict] = []
    while len(said) < count:
        dealt = page('questions', count=min(PAGE, count - len(said)))
        rows = {(each['name'], box['id']): box for each in dealt['sheets'] for box in each['boxes']}
        events = []
        for item in dealt['items']:
            box = rows[item['name'], item['id']]
            # Any reason but 'found' lets an object be asked about twice.
            name = person.answer(Question(item['name'], box['bbox'], box['class'], 'again'))
            event = {key: box[key] for key in ('class', 'bbox')}
            event |= dict(type='relabel', to=name) if name else dict(type='reject')
            events.append(
                event | dict(id=new_token(), photo=item['name'], box=box['id'], asked=True)
            )
        if not events:
            break
        page('record', events=events)
        said += events
    return said


def trial(
    run: Path, images: Path, truth: Annotations, slips: dict[str, float], seed: int
) -> Outcome:
    """It ends with a kill, so that only what was on the disk counts."""
    with TemporaryDirectory() as root:
        out = shutil.copytree(run, f'{root}/run', ignore=shutil.ignore_patterns('training'))
        command = [sys.executable, '-m', 'mmcompletr', 'studio', str(images), '--out', out]
        with subprocess.Popen(
            [*command, '--port', '0', '--no-browser', '--invite', *slips],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env={**os.environ, 'XDG_STATE_HOME': root},
        ) as server:
            try:
                assert server.stdout
                links = [server.stdout.readline().split()[-1] for _ in range(len(slips) + 1)]
                owner, *pages = map(Page, links)
                people = [
                    Person(truth, Boxes.of(), share, seed * len(slips) + i)
                    for i, share in enumerate(slips.values())
                ]
                with ThreadPoolExecutor() as pool:
                    shares = [ANSWERS // len(slips)] * len(slips)
                    said = [
                        event for each in pool.map(answer, pages, people, shares) for event in each
                    ]
                while owner('view', view='team')['busy']:
                    pass
                rated = owner('team')['people']
            finally:
                server.kill()
        session = Session(out, images=images)
        return Outcome(
            score(session.labels, truth).f1,
            sum(event['id'] not in session.log for event in said),
            len(said) - len({(event['photo'], event['box']) for event in said}),
            [person['name'] for person in rated if person['reliability']['careless']],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, metavar='DATA')
    parser.add_argument('runs', type=Path, metavar='RUNS')
    parser.add_argument('--sets', nargs='+', required=True)
    parser.add_argument('--seeds', type=int, default=3)
    args = parser.parse_args()
    print_heading('Set', 'At first', '300 right answers', 'The team', 'Lost', 'Checked', 'Named')
    for name in args.sets:
        run = args.runs / f'{name}_easy_seed0/mmcompletr'
        truth = formats.read(args.data / name / 'train_full.json')
        setting = run, args.data / name / 'images', truth
        first = score(formats.read(run / 'completed.json'), truth).f1
        alone = trial(*setting, dict(first=0), 0)
        teams = [trial(*setting, SLIPS, seed) for seed in range(args.seeds)]
        print_row(
            name,
            f'{first:.3f}',
            f'{alone.f1:.3f}',
            ', '.join(f'{each.f1:.3f}' for each in teams),
            str(sum(each.lost for each in teams)),
            ', '.join(str(each.checked) for each in teams),
            ', '.join(' and '.join(each.named) or 'nobody' for each in teams),
        )


if __name__ == '__main__':
    main()
