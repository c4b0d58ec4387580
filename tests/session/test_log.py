"""The log loses nothing, whatever becomes of the process, the disk or one of its lines."""

import errno
import os

import pytest

from mmcompletr.annotations import InputError
from mmcompletr.labeling.events import Complete, Draw, Undo, from_json, to_json
from mmcompletr.labeling.log import EventLog

BOX = dict(photo='day 1/ü.png', box=7, class_id='pear', bbox=(1, 2, 3.456, 4))
EVENTS = [Draw(**BOX, by='a\nb'), Complete(photo='0.png', gesture='g'), Undo(target='g')]


@pytest.fixture
def path(tmp_path):
    return tmp_path / 'events.jsonl'


def ids(events):
    return [event.id for event in events]


def test_a_kill_at_any_byte_keeps_every_finished_event(path):
    log, ends = EventLog(path), []
    for event in EVENTS:
        log.append([event])
        ends.append(path.stat().st_size - 1)  # which is whole without its line's end
    content, later = path.read_bytes(), Draw(**BOX)
    for length in [*range(0, len(content), 7), *ends]:
        path.write_bytes(content[:length])
        EventLog(path).append([later])
        finished = [event for event, end in zip(EVENTS, ends, strict=True) if end <= length]
        assert ids(EventLog(path).events) == ids([*finished, later])


def test_a_full_disk_stores_none_of_a_gesture_and_a_resend_stores_it_once(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, 'No space left on device')

    log = EventLog(path, EVENTS[:1])
    with monkeypatch.context() as patch, pytest.raises(OSError, match=r'events\.jsonl'):
        patch.setattr(os, 'fsync', full)
        log.append(EVENTS[1:])
    assert ids(log.events) == ids(EventLog(path).events) == ids(EVENTS[:1])
    log.append(EVENTS + EVENTS)
    assert ids(EventLog(path).events) == ids(EVENTS)


def test_deleting_a_damaged_line_loses_that_line_alone(path):
    EventLog(path, EVENTS)
    header, first, *others = path.read_text().splitlines(keepends=True)
    path.write_text(''.join([header, first[:30] + '\n', *others]))
    with pytest.raises(InputError, match=r'events.jsonl, line 2: .* delete it'):
        EventLog(path)
    path.write_text(''.join([header, *others]))
    assert ids(EventLog(path).events) == ids(EVENTS[1:])


def test_a_later_releases_log_is_refused(path):
    path.write_text('{"mmcompletr_events":2}\n')
    with pytest.raises(InputError, match='newer mmcompletr'):
        EventLog(path)


def test_an_event_is_back_only_when_every_undo_of_it_is_undone():
    log = EventLog(events=[event := Complete(photo='0.png', gesture='g')])
    undos = Undo(target='g'), Undo(target=event.id)
    assert ids(log.append(undos).removed) == [event.id]
    assert log.append([Undo(target=undos[0].id)]) == ([], [])
    assert ids(log.append([Undo(target=undos[1].id)]).added) == [event.id]


def test_an_event_is_stored_as_a_page_sends_it():
    sent = {'type': 'move', 'id': 'k', 'photo': 'a.png', 'box': 2**48, 'class': 'fig'}
    sent |= {'bbox': [1, 2, 3, 4], 'to': [1.25, 2, 3, 4]}
    assert to_json(from_json(sent)) == sent
    with pytest.raises(InputError, match=r'move\.too: this key is unknown'):
        from_json(sent | {'too': 1})
