"""All that people have said, in order: a file that only grows, an event to a line."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from ..annotations import InputError
from ..formats.files import json_bytes, read_bytes, write_atomically
from .events import Event, Undo, from_json, to_json, validated

VERSION_KEY, VERSION = 'mmcompletr_events', 1


class Change(NamedTuple):
    """The events that came into force, and those that left it. Neither holds an undo."""

    added: list[Event]
    removed: list[Event]


class EventLog:
    """Without a ``path``, it is kept in memory alone.

    A last line that a kill cut short was never confirmed to anyone, and is written over. No line
    refers to another by its number, so deleting one loses nothing else.
    """

    def __init__(self, path: Path | None = None, events: Iterable[Event] = ()) -> None:
        self.path, self._length = path, 0
        self.events: list[Event] = []
        self._ids: set[str] = set()
        # By an event's id and by a gesture: the events that it names, and the undos that target it.
        self._named: defaultdict[str | None, list[Event]] = defaultdict(list)
        self._undos: defaultdict[str | None, list[Undo]] = defaultdict(list)
        self._undone: set[str] = set()
        if path and path.exists():
            self._take(self._unknown(self._read(path)))
        self.append(events)

    def __contains__(self, id: str) -> bool:
        return id in self._ids

    def named(self, target: str) -> list[Event]:
        """The events that an undo of ``target`` would take back."""
        return self._named.get(target, [])

    def undos_of(self, event: Event) -> list[Undo]:
        """Those in force that have taken it back."""
        undos = *self._undos.get(event.id, ()), *self._undos.get(event.gesture, ())
        return [undo for undo in undos if self.in_force(undo) and undo.position > event.position]

    def in_force(self, event: Event) -> bool:
        return event.id not in self._undone

    @property
    def standing(self) -> list[Event]:
        """Those in force, less the undos."""
        return [e for e in self.events if self.in_force(e) and not isinstance(e, Undo)]

    def append(self, events: Iterable[Event]) -> Change:
        """All are on the disk when this returns, or else none. Known ids are passed over."""
        new = self._unknown(events)
        if new and self.path:
            self._write(self.path, b''.join(json_bytes(to_json(event)) + b'\n' for event in new))
        return self._take(new)

    def _unknown(self, events: Iterable[Event]) -> list[Event]:
        new: dict[str, Event] = {}
        for event in events:
            if event.id not in self._ids and event.id not in new:
                position = len(self.events) + len(new) + 1
                new[event.id] = event.model_copy(update=dict(position=position))
        return list(new.values())

    def _take(self, events: list[Event]) -> Change:
        before: dict[str, tuple[Event, bool]] = {}
        for event in events:
            self.events.append(event)
            self._ids.add(event.id)
            before[event.id] = event, False
            for name in {event.id, event.gesture} - {None}:
                self._named[name].append(event)
            if isinstance(event, Undo):
                self._undos[event.target].append(event)
                self._reconsider(event, before)
        turned = [
            event
            for event, was_in_force in before.values()
            if was_in_force != self.in_force(event) and not isinstance(event, Undo)
        ]
        return Change([*filter(self.in_force, turned)], [e for e in turned if not self.in_force(e)])

    def _reconsider(self, undo: Undo, before: dict[str, tuple[Event, bool]]) -> None:
        """An event is undone while a later undo of it is in force."""
        turned = [undo]
        while turned:
            for event in self._named.get(turned.pop().target, ()):
                undone = bool(self.undos_of(event))
                if undone == self.in_force(event):
                    before.setdefault(event.id, (event, undone))
                    self._undone ^= {event.id}
                    turned += [event] if isinstance(event, Undo) else []

    def _read(self, path: Path) -> list[Event]:
        content = read_bytes(path)
        self._length = content.rfind(b'\n') + 1
        header, *lines = content[: self._length].splitlines() or [b'{}']
        version = validated(TypeAdapter(dict[str, int]), header, f'{path}, line 1')
        if version.get(VERSION_KEY, VERSION) > VERSION:
            raise InputError(f'{path} is from a newer mmcompletr: upgrade to open it.')
        try:
            events = [
                from_json(line, f'{path}, line {number}')
                for number, line in enumerate(lines, 2)
                if line.strip()
            ]
        except InputError as error:
            raise InputError(f'{error}. Mend the line, or delete it.') from None
        with suppress(InputError):  # an editor may have dropped the last line's end
            events.append(from_json(content[self._length :]))
            self._length = len(content)
        return events

    def _write(self, path: Path, lines: bytes) -> None:
        if not self._length:
            write_atomically(path, lines := json_bytes({VERSION_KEY: VERSION}) + b'\n' + lines)
            self._length = len(lines)
            return
        try:
            with path.open('r+b') as file:
                file.seek(self._length - 1)
                lines = lines if file.read(1) == b'\n' else b'\n' + lines
                file.truncate(file.seek(self._length))
                file.write(lines)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            with suppress(OSError):  # a full disk may have taken some
                os.truncate(path, self._length)
            raise OSError(error.errno, error.strerror, str(path)) from error
        self._length += len(lines)
