import re
from itertools import pairwise
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob('*.md'), *ROOT.glob('docs/*.md')])


def prose(page):
    return re.sub(r'```.*?```', 'code', page.read_text('utf-8'), flags=re.DOTALL)


def anchors(page):
    titles = re.findall(r'^#+ (.*)', prose(page), re.MULTILINE)
    return {re.sub(r'[^\w -]', '', title.lower()).replace(' ', '-') for title in titles}


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    def is_broken(link):
        name, _, anchor = link.partition('#')
        target = page.parent / name if name else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = re.findall(r'\]\((?!https?:)([^)]+)\)', prose(page))
    assert not list(filter(is_broken, links))


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_no_heading_is_empty(page):
    lines = [*filter(None, prose(page).splitlines()), '#']
    depths = [(len(line) - len(line.lstrip('#')), line) for line in lines]
    assert not [line for (depth, line), (after, _) in pairwise(depths) if 0 < after <= depth]
