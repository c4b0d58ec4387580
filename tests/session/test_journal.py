"""The journal loses nothing, and tells which of two people to believe."""

import pytest

from mmcompletr.annotations import InputError
from mmcompletr.labeling.audit import Region
from mmcompletr.labeling.review.answers import decisions_in, evidence_from
from mmcompletr.labeling.review.decisions import ImageDecisions, NamedBox, merged
from mmcompletr.labeling.review.journal import Answer, AuditPlan, Journal, RegionReport
from tests.session.made_up import World

PEAR, FIG = NamedBox('pear', (10.0, 10.0, 20.0, 20.0)), NamedBox('fig', (10.0, 10.0, 20.0, 20.0))
ENTRIES = [
    Answer('Zoë', '0.png', PEAR, FIG, standing=True),
    AuditPlan(
        [Region('0.png', (0.0, 0.0, 120.0, 80.0))], {'0.png': ImageDecisions({FIG: 'accepted'})}
    ),
    RegionReport('a\nb', '0.png', (0.0, 0.0, 120.0, 80.0), (PEAR, FIG), (FIG,)),
    Answer('', '0.png', None, PEAR),
]


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / 'answers.jsonl')


def test_a_kill_at_any_byte_keeps_every_finished_entry(journal):
    ends = []
    for entry in ENTRIES:
        journal.append(entry)
        ends.append(journal.path.stat().st_size)
    content = journal.path.read_bytes()
    for length in [*range(0, len(content), 23), *ends]:
        journal.path.write_bytes(content[:length])
        Journal(journal.path).append(ENTRIES[0])
        finished = [entry for entry, end in zip(ENTRIES, ends, strict=True) if end <= length]
        assert Journal(journal.path).entries == [*finished, ENTRIES[0]]


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        ('{"mmcompletr_answers":2}\n', 'line 1: it is from a newer'),
        ('{"mmcompletr_answers":1}\n{"by":\n', 'line 2: the line is damaged'),
        ('{"mmcompletr_answers":1}\n{"by":"ann"}\n', 'line 2: the line is damaged'),
    ],
)
def test_a_bad_line_is_named(journal, content, message):
    journal.path.write_text(content)
    with pytest.raises(InputError, match=message):
        Journal(journal.path)


def test_a_persons_last_word_counts(journal):
    journal.entries = [Answer('ann', '0.png', PEAR, said) for said in (FIG, FIG, None)]
    assert merged(decisions_in(journal))['0.png'].verdicts == {PEAR: 'rejected'}


def test_the_more_reliable_person_prevails_over_the_later_one(journal):
    for i in range(60):
        right, wrong = (PEAR, FIG) if i % 2 else (FIG, PEAR)
        for by, said in dict(ann=right, bea=right, cy=wrong if i < 40 else right).items():
            journal.entries.append(Answer(by, f'{i}.png', PEAR, said))
    journal.entries += [Answer('ann', 'x.png', PEAR, FIG), Answer('cy', 'x.png', PEAR, PEAR)]
    decisions = merged(decisions_in(journal))
    assert decisions['0.png'].verdicts == decisions['x.png'].verdicts == {FIG: 'accepted'}


def test_a_box_corrected_from_afar_is_a_positive_and_is_not_offered_again(journal):
    world = World(images=1, drawn=0)
    journal.entries = [Answer('', '0.png', PEAR, PEAR._replace(xywh=(5.0, 5.0, 35.0, 35.0)))]
    evidence = evidence_from(world.findings.given, merged(decisions_in(journal)), journal)
    assessment = world.assessor.assess(evidence)
    assert evidence.labels.boxes.xywh.tolist() == [[5, 5, 35, 35]]
    assert (assessment.lessons.rows.tolist(), assessment.lessons.label.tolist()) == ([0], [0])
    assert not assessment.unsettled[0]
    assert not len(evidence.rejected)
