import time

from mmcompletr.engine import progress as showing


def test_a_pipe_gets_whole_lines_from_a_long_job_and_none_from_a_short_one(capsys, monkeypatch):
    list(showing.progress(range(100), 'Short'))
    assert capsys.readouterr().err == ''

    monkeypatch.setattr(showing, 'SECONDS_BETWEEN_LINES', 0.01)
    for _ in showing.progress(range(2), 'Outer'):
        for _ in showing.progress(range(2), 'Inner', leave=False):
            time.sleep(0.02)
    lines = capsys.readouterr().err.split('\n')
    inner = ['Inner: 1 of 2', 'Inner: 2 of 2']
    expected = [*inner, 'Outer: 1 of 2', *inner, 'Outer: 2 of 2', '']
    assert [line.partition(' after')[0] for line in lines] == expected
