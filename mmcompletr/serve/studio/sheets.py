"""A session's sheet of a photo, as one person is to see it."""

from collections.abc import Container, Iterator

from ...annotations import InputError
from ...apis.session import Session
from ...labeling.events import BoxEvent, Reject, Relabel
from .team import Card, Json, Team

# A box that is left out is a near miss from this share of its threshold.
NEAR_MISS = 0.5
BY_PEOPLE = 'given', 'drawn', 'accepted'


class Sheets:
    """For the person ``name``.

    Args:
        wanted: The ids of boxes that are sent however low their scores are.
    """

    def __init__(
        self, session: Session, name: str, team: Team, wanted: Container[int] = ()
    ) -> None:
        self._session, self._name, self._wanted = session, name, wanted
        self._cards = team.hand(name)
        self._thresholds = {each['id']: each['threshold'] for each in session.classes}

    def of(self, photo: str) -> Json:
        try:
            sheet = self._session.sheet(photo)
        except InputError as error:
            return dict(name=photo, error=str(error))
        return sheet | dict(boxes=list(self._rows(sheet)))

    def _rows(self, sheet: Json) -> Iterator[Json]:
        for row in sheet['boxes']:
            card = self._cards.get((sheet['name'], row['id']))
            if card and card.blind:
                yield self._without_others_votes(row, card)
            elif row['state'] == 'added' and not self._session.trained:
                yield row | dict(state='suggested')
            elif row['state'] != 'candidate' or self._is_near_miss(row):
                yield row
            elif card or row['id'] in self._wanted:
                yield row | dict(state='far')

    def _is_near_miss(self, row: Json) -> bool:
        return row['score'] >= NEAR_MISS * self._thresholds.get(row['class'], 1)

    def _without_others_votes(self, row: Json, card: Card) -> Json:
        evidence, (photo, box) = self._session.evidence, card.key
        state = 'given' if card.score is None else 'far'
        shown = {'id': box, 'bbox': row['bbox'], 'class': card.blind, 'score': card.score}
        image = evidence.photos.find(photo)
        for event in () if image is None else evidence.events_on(image):
            is_own = isinstance(event, BoxEvent) and (event.box, event.by) == (box, self._name)
            if is_own and event.position > card.since:
                state = 'rejected' if isinstance(event, Reject) else 'accepted'
                shown['class'] = event.to if isinstance(event, Relabel) else event.class_id
        return shown | dict(state=state)
