import json
import signal
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

from mmcompletr.annotations import InputError
from mmcompletr.serve.listening import Listener

PROGRAM = """
from fastapi import FastAPI
from mmcompletr.serve.listening import Listener

app = FastAPI()
app.get('/')(lambda: 'hello')
with Listener(port=0) as listener:
    listener.serve(app)
print('saved')
"""


@pytest.mark.skipif(sys.platform == 'win32', reason='sends POSIX signals')
@pytest.mark.parametrize('stop', [signal.SIGINT, signal.SIGTERM])
def test_it_answers_at_the_printed_address_and_returns_when_stopped(stop):
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    with subprocess.Popen([sys.executable, '-c', PROGRAM], **pipes) as server:
        try:
            address, opener = server.stdout.readline().strip(), build_opener(ProxyHandler({}))
            assert address.startswith('http://127.0.0.1:')
            assert json.load(opener.open(address)) == 'hello'
            with pytest.raises(HTTPError, match='401'):
                opener.open(address.partition('?')[0])
        finally:
            server.send_signal(stop)
        assert (server.stdout.read(), server.wait()) == ('saved\n', 0)


def test_a_taken_port_is_named():
    with Listener() as first, pytest.raises(InputError, match=f'port {first.port} is taken'):
        Listener(port=first.port)


def test_a_port_out_of_range_is_refused():
    with pytest.raises(InputError, match='no port 70000'):
        Listener(port=70000)


def test_the_environment_may_set_a_token_that_is_long_enough(monkeypatch):
    with Listener() as first, Listener() as second:
        assert first.token != second.token
    monkeypatch.setenv('MMCOMPLETR_TOKEN', 'a-token-of-my-own')
    with Listener() as listener:
        assert listener.address.endswith('/?token=a-token-of-my-own')
    with Listener(token_in_path=True) as listener:
        assert listener.address == f'{listener.origin}/a-token-of-my-own/'
    monkeypatch.setenv('MMCOMPLETR_TOKEN', 'short')
    with pytest.raises(InputError, match='16 or more'):
        Listener()
