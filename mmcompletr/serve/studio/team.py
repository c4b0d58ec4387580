"""Several people at once: who is where, what each is dealt, and how far each can be trusted."""

import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...apis.session import Session
from ...labeling.audit import Region
from ...labeling.events import Accept, BoxEvent, Reject, Relabel, Report, Weigh
from ...labeling.evidence import Evidence
from ...labeling.reliability import Reliability, rate_people

Json = dict[str, Any]
# A photo's name and a box's id.
Key = tuple[str, int]

# After so many silent seconds a page is gone, and after so many its share is dealt anew.
_PRESENT, _HELD = 10, 180
# Of a person's answers, so many get a second opinion: from someone trusted to someone careless.
_LEAST_CHECKED, _MOST_CHECKED = 0.05, 0.6
# Second opinions fill at most this share of a page.
_PAGE_SHARE = 1 / 3
# In units of a newcomer's weight. A smaller change is not worth an event.
_LEAST_WEIGHT, _WEIGHT_STEP = 0.05, 0.1


class Card(NamedTuple):
    """A box on someone's page.

    Attributes:
        blind: A class. They see the box in that, with the model's ``score``, and of all votes only
            those that they cast ``since`` the log had so many events.
    """

    key: Key
    reason: str | None = None
    blind: str | None = None
    score: float | None = None
    since: int = 0


@dataclass
class _Seat:
    view: str = ''
    photo: str | None = None
    seen: float = field(default_factory=time.monotonic)
    hand: dict[Key, Card] = field(default_factory=dict)
    skipped: set[Key] = field(default_factory=set)
    region: Region | None = None


class Opinions:
    """What the evidence says of the people behind it."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    @cached_property
    def votes(self) -> dict[Key, dict[str, str | None]]:
        images = self._evidence.given.images
        return {(images[i].file_name, box): votes for i, box, votes in self._evidence.votes()}

    @cached_property
    def disputes(self) -> list[Key]:
        images, boxes = self._evidence.given.images, self._evidence.disputed
        return list(zip((images[i].file_name for i in boxes.image), boxes.id.tolist(), strict=True))

    @cached_property
    def answers(self) -> dict[Key, dict[str, BoxEvent]]:
        """By author, the last answer to each question. Unlike an edit, it saw no other's vote."""
        answers: dict[Key, dict[str, BoxEvent]] = defaultdict(dict)
        for event in self._evidence.events:
            if isinstance(event, Accept | Reject | Relabel) and event.asked:
                answers[event.photo, event.box][event.by] = event
        return dict(answers)

    @cached_property
    def reliability(self) -> dict[str, Reliability]:
        shared = (answers for answers in self.answers.values() if len(answers) > 1)
        return rate_people([{by: self._choice(e) for by, e in each.items()} for each in shared])

    def told_of(self, name: str) -> Json:
        rated = self.reliability.get(name, Reliability())
        figures = dict(accuracy=rated.accuracy, interval=rated.interval)
        return dict(figures, compared=rated.compared, careless=rated.is_careless)

    def work(self) -> dict[str, Counter[str]]:
        work: dict[str, Counter[str]] = defaultdict(Counter)
        for event in self._evidence.events:
            if isinstance(event, BoxEvent):
                work[event.by]['answers' if event.asked else 'edits'] += 1
            elif isinstance(event, Report):
                work[event.by]['regions'] += 1
        return work

    def _choice(self, event: BoxEvent) -> int | None:
        if isinstance(event, Reject):
            return None
        class_id = event.to if isinstance(event, Relabel) else event.class_id
        return self._evidence.classes.label(class_id)


class Team:
    """Only with ``guests`` does a question go to two people, or one vote outweigh another."""

    def __init__(self, session: Session, guests: Collection[str]) -> None:
        self._session, self.has_guests = session, bool(guests)
        self._seats: dict[str, _Seat] = {}
        self._dealing, self._random = threading.Lock(), random.Random(0)
        self.disputed: set[Key] = set()
        self._opinions = lru_cache(maxsize=1)(Opinions)

    @property
    def opinions(self) -> Opinions:
        return self._opinions(self._session.evidence)

    def meet(self, name: str, view: str, photo: str | None) -> None:
        seat = self._seat(name)
        seat.view, seat.photo = view, photo

    def dismiss(self, name: str) -> None:
        self._seats.pop(name, None)

    def present(self) -> dict[str, Json]:
        seats = self._seats_within(_PRESENT).items()
        return {name: dict(name=name, view=seat.view, photo=seat.photo) for name, seat in seats}

    def questions(self, name: str, count: int, skipped: Iterable[Key]) -> list[Card]:
        with self._dealing:
            seat = self._seat(name)
            seat.skipped.update(skipped)
            taken = seat.skipped.union(*(other.hand for other in self._others(name)))
            checks = [*self._second_opinions(name, int(count * _PAGE_SHARE), taken)]
            asked = self._session.ask(count + len(taken))
            fresh = (Card((q.file_name, q.box), q.reason) for q in asked if q.box)
            cards = [*checks, *(card for card in fresh if card.key not in taken)][:count]
            if checks:
                self._random.shuffle(cards)
            return self._deal(seat, cards)

    def disputes(self, name: str, count: int, skipped: Iterable[Key]) -> list[Card]:
        seat, opinions, cards = self._seat(name), self.opinions, []
        seat.skipped.update(skipped)
        names = {each['id']: each['name'] for each in self._session.classes}
        heir = self._session.evidence.classes.heir
        for key in [key for key in opinions.disputes if key not in seat.skipped][:count]:
            votes = {by: heir(vote) for by, vote in opinions.votes[key].items()}
            said = (f'{by or "Owner"}: {names.get(vote, "no")}' for by, vote in votes.items())
            cards.append(Card(key, ', '.join(said), next(filter(None, votes.values()), None)))
        return self._deal(seat, cards)

    def region(self, name: str) -> Region | None:
        with self._dealing:
            seat, taken = self._seat(name), {other.region for other in self._others(name)}
            free = [each for each in self._session.audit(len(taken) + 1) if each not in taken]
            seat.region = free[0] if free else None
            return seat.region

    def hand(self, name: str) -> dict[Key, Card]:
        return self._seat(name).hand

    def take_stock(self) -> None:
        """Find the disputes, and put into the log how much each vote counts if that has changed."""
        self.disputed = set(self.opinions.disputes)
        if not self.has_guests:
            return
        stored, newcomer = self._session.evidence.weights, Reliability().log_odds
        weights = {
            name: round(max(rated.log_odds / newcomer, _LEAST_WEIGHT), 2)
            for name, rated in self.opinions.reliability.items()
        }
        if any(abs(stored.get(name, 1) - weights[name]) >= _WEIGHT_STEP for name in weights):
            self._session.record([Weigh(weights=weights)])

    def _deal(self, seat: _Seat, cards: list[Card]) -> list[Card]:
        found, since = self._session.learn().detections, len(self._session.log.events)
        found = found[np.isin(found.id, [card.key[1] for card in cards if card.blind])]
        scores = dict(zip(found.id.tolist(), found.score.tolist(), strict=True))
        seat.hand = {c.key: c._replace(score=scores.get(c.key[1]), since=since) for c in cards}
        return cards

    def _second_opinions(self, name: str, most: int, taken: set[Key]) -> Iterator[Card]:
        """Random answers of those who are furthest behind with their share of checks."""
        if not self.has_guests:
            return
        opinions, lone, owed = self.opinions, defaultdict(list), defaultdict[str, float](float)
        shares: dict[str, float] = defaultdict(lambda: _checked_share(Reliability()))
        shares.update({by: _checked_share(each) for by, each in opinions.reliability.items()})
        classes = self._session.evidence.classes
        under_way = {
            key for seat in self._others(name) for key in seat.hand if seat.hand[key].blind
        }
        for key, answers in opinions.answers.items():
            (author, first), *seconds = answers.items()
            owed[author] += shares[author] - bool(seconds or key in under_way)
            is_free = author != name and key not in taken and classes.heir(first.class_id)
            if is_free and {*opinions.votes.get(key, ())} == {author}:
                lone[author].append(Card(key, blind=first.class_id))
        for _ in range(most):
            if not (behind := [author for author in lone if lone[author] and owed[author] > 0]):
                return
            owed[author := max(behind, key=owed.__getitem__)] -= 1
            yield lone[author].pop(self._random.randrange(len(lone[author])))

    def _seat(self, name: str) -> _Seat:
        seat = self._seats.setdefault(name, _Seat())
        seat.seen = time.monotonic()
        return seat

    def _seats_within(self, seconds: float) -> dict[str, _Seat]:
        since = time.monotonic() - seconds
        return {name: seat for name, seat in self._seats.copy().items() if seat.seen > since}

    def _others(self, name: str) -> list[_Seat]:
        return [seat for other, seat in self._seats_within(_HELD).items() if other != name]


def _checked_share(rated: Reliability) -> float:
    return _LEAST_CHECKED + (_MOST_CHECKED - _LEAST_CHECKED) * rated.doubt
