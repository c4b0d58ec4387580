import errno
import os

import pytest

from mmcompletr.formats.files import put_file, write_atomically
from mmcompletr.runs.backups import abridged, set_aside


def test_a_full_disk_names_the_file_and_leaves_the_old_one(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, 'No space left on device')

    (path := tmp_path / 'labels.json').write_bytes(b'old')
    monkeypatch.setattr(os, 'fsync', full)
    with pytest.raises(OSError, match=r'No space left.*labels\.json'):
        write_atomically(path, b'new')
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {path.name: b'old'}


@pytest.mark.parametrize('write', [write_atomically, put_file])
def test_a_failed_rename_leaves_no_part_file(tmp_path, write):
    (tmp_path / 'taken' / 'inside').mkdir(parents=True)
    with pytest.raises(OSError, match='taken') as failure:
        write(tmp_path / 'taken', b'new')
    assert '.part' not in str(failure.value)
    assert [file.name for file in tmp_path.iterdir()] == ['taken']


def test_each_version_that_is_set_aside_is_kept_once(tmp_path):
    path = tmp_path / 'notes.txt'
    for content in ('first', 'second', 'second'):
        path.write_text(content)
        note = set_aside(path)
    assert 'notes.txt.2.bak' in note
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {
        'notes.txt': 'second',
        'notes.txt.bak': 'first',
        'notes.txt.2.bak': 'second',
    }


def test_notes_on_many_replaced_files_end_in_a_count():
    notes = list('abcdefg')
    assert abridged(notes[:5]) == notes[:5]
    assert abridged(notes) == [*'abcde', 'Likewise for 2 more files: look for *.bak.']
