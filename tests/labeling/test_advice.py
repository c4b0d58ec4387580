"""The advice holds its course."""

from dataclasses import replace

import pytest

from mmcompletr.labeling.advice import next_step
from mmcompletr.labeling.quality import Errors, Interval, Quality


def quality_of(margin=0.05, regions=20, recall=0.95, precision=0.95, lacking=0, surplus=0):
    def errors(figs):
        return [Errors('pear', 1, ('a.png',)), Errors('fig', figs, ('b.png', 'c.png'))]

    return Quality(
        *(Interval(value - margin, value, value + margin) for value in (precision, recall)),
        counts=dict(pear=Interval(800, 1000, 1200), fig=Interval(10, 20, 30)),
        regions=regions,
        all_regions=10**9,
        objects=3 * regions,
        recalls={},
        lacking=errors(lacking),
        surplus=errors(surplus),
        loose=errors(0),
        missed_by_size=[],
        new_photos=0,
        unsearched=0,
        photos=list,
        folders=list,
    )


def test_half_the_margin_takes_four_times_the_regions():
    quality = quality_of(0.1)
    assert quality.regions_needed(0.05) == quality.regions_for_counts(0.1, 'pear') == 60
    assert quality.regions_for_counts(0.1) == 480  # the figs are five times too wide
    assert quality.regions_needed(0.2) == 0
    # Of 100 regions: 1/50 - 1/100 is a quarter of 1/20 - 1/100.
    assert replace(quality, all_regions=100).regions_needed(0.05) == 30


@pytest.mark.parametrize(
    ('quality', 'doubt', 'words'),
    [
        (None, 0.4, 'Answer'),
        (None, 0.1, 'Audit 20 regions'),
        (quality_of(regions=7, recall=0.5, lacking=90), 0.4, '7 of 20 are done'),
        (quality_of(0.16), 0.4, 'Audit 60 more regions'),
        (replace(quality_of(), new_photos=4), 0, 'has not met the 4 new photos'),
        (
            quality_of(recall=0.8, lacking=90),
            0,
            'fig: about 90 objects have no box. Begin with b',
        ),
        (quality_of(recall=0.8, lacking=90), 0, 'Of 100 objects, about 80 have a right box'),
        (quality_of(precision=0.8, surplus=40), 0, 'Check the boxes of fig'),
        (quality_of(), 0.4, 'within 20%, and about 60 more regions would bring that to 10%'),
    ],
)
def test_the_next_step(quality, doubt, words):
    assert words in next_step(quality, doubt).text


def test_it_holds_its_course_while_the_figures_stray():
    both = dict(regions=82, recall=0.8, precision=0.8)
    course = [
        (None, 0.3, 'questions', None),
        (None, 0.24, 'audit', (0, 20)),
        (None, 0.26, 'audit', (0, 20)),
        (quality_of(0.3, regions=1), 0.5, 'audit', (1, 20)),
        (quality_of(0.16), 0.5, 'audit', (20, 80)),
        (quality_of(0.2, regions=21, recall=0.89, lacking=9), 0.5, 'audit', (21, 80)),
        (quality_of(**both, lacking=50, surplus=49), 0.5, 'photos', None),
        (quality_of(**both, lacking=40, surplus=49), 0.5, 'photos', None),
        (quality_of(0.079, regions=82), 0.5, 'export', None),
        (quality_of(0.081, regions=82), 0.5, 'export', None),
    ]
    step = None
    for quality, doubt, action, progress in course:
        step = next_step(quality, doubt, step)
        assert (step.action, step.progress) == (action, progress)
