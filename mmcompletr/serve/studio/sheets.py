"""A session's sheet of a photo, as one person is to see it."""

from collections.abc import Container, Iterator, Mapping

from ...apis.session import Session
from ...labeling.events import BoxEvent, Reject, Relabel
from ...labeling.evidence import Evidence
from .team import Card, Json, Key

# A box that is left out is a near miss from this share of its threshold.
NEAR_MISS = 0.5


def rows_for(
    name: str, sheet: Json, session: Session, hand: Mapping[Key, Card], wanted: Container[int]
) -> Iterator[Json]:
    """The boxes in their ``hand``, and those with ``wanted`` ids, stay however low they score."""
    thresholds = {each['id']: each['threshold'] for each in session.classes}
    for row in sheet['boxes']:
        card = hand.get((sheet['name'], row['id']))
        if card and card.blind:
            yield _without_others_votes(name, row, card, session.evidence)
        elif row['state'] == 'added' and not session.trained:
            yield row | dict(state='suggested')
        elif row['state'] != 'candidate' or row['score'] >= NEAR_MISS * thresholds.get(
            row['class'], 1
        ):
            yield row
        elif card or row['id'] in wanted:
            yield row | dict(state='far')


def _without_others_votes(name: str, row: Json, card: Card, evidence: Evidence) -> Json:
    photo, box = card.key
    state, image = 'given' if card.score is None else 'far', evidence.photos.find(photo)
    shown = {'id': box, 'bbox': row['bbox'], 'class': card.blind, 'score': card.score}
    for event in () if image is None else evidence.events_on(image):
        is_own = isinstance(event, BoxEvent) and (event.box, event.by) == (box, name)
        if is_own and event.position > card.since:
            state = 'rejected' if isinstance(event, Reject) else 'accepted'
            shown['class'] = event.to if isinstance(event, Relabel) else event.class_id
    return shown | {'state': state, 'class': evidence.classes.heir(shown['class']) or row['class']}
