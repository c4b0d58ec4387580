"""A session, open for the pages of its owner and their guests."""

from __future__ import annotations

import hashlib
import logging
import secrets
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from typing_extensions import Unpack

from ...annotations import Image, InputError, Origin
from ...apis.session import Session
from ...formats.loading import Choices
from ...labeling.advice import in_plain_words
from ...labeling.events import from_json
from ...labeling.evidence import REPORT_MARGIN
from .links import Invitations, check_names
from .outlining import Outlining
from .overview import Overview
from .photos import Listing
from .scouting import Scouting
from .sheets import rows_for
from .steps import as_vote, check_guest
from .team import Card, Json, Key, Team
from .training import Search, Training, work_on

# Before training, the scout also looks at the first so many photos, for the questions.
_PHOTOS_AHEAD = 24
_SECONDS_BETWEEN_LOOKS_AT_A_SEARCH = 3


class Studio:
    """Keeps the models at work for a :class:`Session`, which alone turns events into labels.

    Methods may be called from any thread, and take the ``name`` of the person whom they serve. The
    folder is held until :meth:`close`.
    """

    def __init__(
        self,
        images: Path,
        out: Path,
        *,
        labels: Sequence[Path] = (),
        owner: str = '',
        guests: Sequence[str] = (),
        config: Path | None = None,
        device: str | None = None,
        outlines: bool | None = None,
        pixel_size: str | None = None,
        **choices: Unpack[Choices],
    ) -> None:
        check_names(owner, guests)
        self.owner, self.key = owner, hashlib.sha256(bytes(out.resolve())).hexdigest()[:16]
        self._job = partial(work_on, out, images, config, device)
        self._start, self._woken, self._closing = secrets.token_hex(4), threading.Event(), False
        self._thinking, self._starting = threading.Lock(), threading.Lock()
        self._training: Training | None = None
        self._search: Search | None = None
        self._shifts: dict[str, Json] = {}
        self._failure, self._listing = '', Listing(())
        self._scouting, self.outlining = (
            Scouting(config, device, self._woken.set),
            Outlining(out, device),
        )
        with ExitStack() as held:
            self.session = Session.start(
                out,
                images,
                labels,
                owner,
                outlines=outlines,
                pixel_size=pixel_size,
                device=device,
                **choices,
            )
            held.enter_context(self.session)
            self.invitations, self.team = Invitations(self.key, guests), Team(self.session, guests)
            self.team.take_stock()
            self._learned, self._overview = len(self.session.log.events), self._look_over()
            self._held = held.pop_all()
        self._thinker = threading.Thread(target=self._keep_thinking, daemon=True)
        self._thinker.start()

    @property
    def listing(self) -> Listing:
        if (images := self.session.photos) is not self._listing.images:
            self._listing = Listing(images)
        return self._listing

    def photo(self, file_name: str) -> Image:
        if file_name not in self.listing.by_name:
            raise InputError(f'There is no photo {file_name!r}.')
        return self.listing.by_name[file_name]

    def record(self, name: str, said: Iterable[Json]) -> None:
        """One step. It is on the disk when this returns."""
        session, events = self.session, [from_json(event) for event in said]
        if name != self.owner:
            new = (event for event in events if event.id not in session.log)
            check_guest(name, new, session.log, session.evidence)
            events = list(map(as_vote, events))
        session.record(events, name)
        self._woken.set()

    def sheets(
        self, name: str, photos: Iterable[str], wanted: Iterable[int] = (), dealt: bool = True
    ) -> list[Json]:
        """Only for the page that was ``dealt`` to them are the others' votes hidden."""
        hand, ids = self.team.hand(name) if dealt else {}, set(wanted)
        return [self._sheet(name, photo, hand, ids) for photo in dict.fromkeys(photos)]

    def page_of(self, name: str, cards: list[Card]) -> Json:
        items = [dict(name=card.key[0], id=card.key[1], reason=card.reason) for card in cards]
        return dict(items=items, sheets=self.sheets(name, (card.key[0] for card in cards)))

    def attend(self, name: str, view: str, photo: str | None, in_sight: Sequence[str]) -> None:
        """Note where someone is, and put the models to work for that."""
        self.team.meet(name, view, photo)
        if self.session.trained:
            return
        if not (self._training or self._overview.lacking):
            self.train()
        opened = [each['photo'] for each in self.team.present().values() if each['photo']]
        # While a photo is open, training needs the processor more than the other photos do.
        later = [*in_sight, *dict(self.listing.photos[:_PHOTOS_AHEAD])]
        self._scouting.want(
            self.session.evidence, opened, [] if self._is_training and opened else later
        )

    def status(self, name: str) -> Json:
        """Sheets that are made after it show all that its ``version`` stands for."""
        session, training, running = self.session, self._training, self._is_training
        is_busy = self._woken.is_set() or self._thinking.locked()
        overview, scouts_activity = self._overview, self._scouting.activity
        quality = overview.quality
        problems = [self._failure, '' if session.trained else self._scouting.failure]
        if training and not running:
            problems += [training.problem, *training.notes]
        return dict(
            version=f'{self._start}.{session.version}',
            events=len(session.log.events),
            listing=self.listing.version,
            busy=is_busy or bool(scouts_activity and not running),
            classes=[
                each | overview.counts.get(each['id'], dict(people=0, added=0))
                for each in session.classes
            ],
            trained=session.trained,
            trains=session.can_train,
            training=running,
            failed=bool(training and training.problem),
            scouting=bool(scouts_activity),
            activity=training.progress if training and running else scouts_activity,
            unsearched=overview.unsearched,
            quality=quality and quality.to_json() | dict(words=in_plain_words(quality)),
            step=overview.next_step(running, session.can_train)._asdict(),
            shift=self._shifts.get(name),
            notes=[*filter(None, problems), *overview.notes] if name == self.owner else [],
            others=[each for other, each in self.team.present().items() if other != name],
            disputes=len(self.team.disputed),
            team=self.team.has_guests or bool(self.team.disputed),
        )

    def boxes_of(self, class_id: str) -> list[tuple[str, int]]:
        """Those in the labels: the model's from the least certain, and accepted ones last."""
        now = self.session.learn()
        boxes = now.labels.boxes[now.labels.boxes.label == now.evidence.classes.label(class_id)]
        boxes = boxes[np.lexsort((boxes.score, boxes.origin == Origin.ACCEPTED))]
        names = (now.labels.images[image].file_name for image in boxes.image)
        return list(zip(names, boxes.id.tolist(), strict=True))

    def next_region(self, name: str) -> Json:
        if not (region := self.team.region(name)):
            return {}
        sheet = self.session.sheet(region.file_name)
        return dict(region=region.bbox, margin=REPORT_MARGIN, sheet=sheet)

    def people(self, name: str) -> list[Json]:
        """Only the owner sees the links, and how reliable the others are."""
        opinions, present, links = self.team.opinions, self.team.present(), self.invitations.links
        work, is_owner = opinions.work(), name == self.owner
        return [
            dict(
                {kind: work[each][kind] for kind in ('answers', 'edits', 'regions')},
                name=each,
                present=present.get(each),
                reliability=opinions.told_of(each) if is_owner or each == name else None,
                link=links.get(each) if is_owner else None,
            )
            for each in dict.fromkeys([self.owner, *links, *work])
        ]

    def withdraw(self, guest: str) -> None:
        self.invitations.withdraw(guest)
        self.team.dismiss(guest)

    def rescan(self) -> None:
        self.session.rescan()
        self._woken.set()

    def train(self, *, only_search: bool = False) -> None:
        """Nothing happens while the model is at work already."""
        session = self.session
        if not session.can_train:
            raise InputError('This folder holds a prediction, and no model.')
        if not (only_search or len(session.evidence.standing)):
            raise InputError('Draw a few boxes first.')
        with self._starting:
            if self._is_training:
                return
            self._search = Search(session) if only_search or not session.trained else None
            title = 'Searching the new photos' if only_search else 'Training'
            log = session.folder.root / 'studio' / 'training.log'
            self._training = Training(title, partial(self._job, only_search), log, self._take_over)
        self._woken.set()

    def think(self) -> None:
        """Bring the models and the overview up to date. A thread does so after each step."""
        with self._thinking:
            self._woken.clear()
            session, earlier = self.session, self._overview
            self.team.take_stock()
            said = session.log.events[self._learned :]
            if self._search and self._search.follow():
                self._scouting.stop()
            for found, class_ids in () if session.trained else self._scouting.news():
                session.add_detections(found, class_ids)
            if session.learn() is earlier.now:
                return
            self._learned, self._overview = self._learned + len(said), self._look_over()
            if text := self._overview.shift_since(earlier, said):
                shift = dict(events=self._learned, text=text)
                self._shifts |= {event.by: shift for event in said if event.type != 'weigh'}

    def close(self) -> None:
        """Stop the models, and bring a trained run's outputs up to date."""
        with self._held:
            self._closing = True
            self._woken.set()
            self._scouting.stop()
            self._held.callback(self._scouting.join)
            self._thinker.join()
            if self._training and self._is_training:
                self._training.stop()
                self.session.reload()  # it may have published its result just now

    def __enter__(self) -> Studio:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _is_training(self) -> bool:
        return bool(self._training and self._training.running)

    def _sheet(self, name: str, photo: str, hand: dict[Key, Card], wanted: set[int]) -> Json:
        try:
            sheet = self.session.sheet(photo)
            rows = list(rows_for(name, sheet, self.session, hand, wanted))
            self.outlining.add_traced(self.photo(photo), rows)
        except (InputError, OSError) as error:
            return dict(name=photo, error=str(error))
        return sheet | dict(boxes=rows)

    def _keep_thinking(self) -> None:
        while not self._closing:
            self._woken.wait(_SECONDS_BETWEEN_LOOKS_AT_A_SEARCH if self._search else None)
            try:
                self.think()
                self._failure = ''
            except Exception as error:  # edits are still saved, and the page says what is not
                if not isinstance(error, InputError | OSError):
                    logging.getLogger(__name__).exception('Learning from the answers has failed.')
                self._failure = f'Your edits are saved, but the model cannot follow them: {error}'

    def _look_over(self) -> Overview:
        session = self.session
        return Overview(
            session.learn(), session.quality, session.next_step if session.trained else None
        )

    def _take_over(self) -> None:
        """Also after a failure, before which photos may have been searched."""
        with self._thinking:
            self._search = None
            self.session.reload()
            self.outlining.forget_traced()
        if self.session.trained:
            self._scouting.stop()
        self.think()
