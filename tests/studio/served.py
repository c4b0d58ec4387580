"""A studio in this process, and people who speak to it as its page does."""

import re
import secrets
import socket
import threading
from contextlib import contextmanager

import uvicorn
from starlette.testclient import TestClient

from mmcompletr.serve.guard import Guard
from mmcompletr.serve.studio.app import build_app

TOKEN = 'the-owners-token'


def guarded(studio, origin=''):
    return Guard(build_app(studio, origin), TOKEN, guests=studio.invitations.tokens)


@contextmanager
def on_a_port(studio):
    """Gives the origin."""
    with socket.create_server(('127.0.0.1', 0)) as bound:
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        origin = f'http://127.0.0.1:{bound.getsockname()[1]}'
        config = uvicorn.Config(guarded(studio, origin), log_config=None, lifespan='off')
        server = uvicorn.Server(config)
        (thread := threading.Thread(target=server.run, args=[[bound]])).start()
        try:
            yield origin
        finally:
            server.should_exit = True
            thread.join()


class Client:
    """The owner, or the guest of that name."""

    def __init__(self, studio, guest=None, app=None):
        self.studio = studio
        self.http = TestClient(app or guarded(studio), base_url='http://127.0.0.1')
        page = self.http.get('/', params=dict(token=studio.invitations.tokens.get(guest, TOKEN)))
        self.http.headers['X-Run'] = re.search(r'"key":"(\w+)"', page.text)[1]

    def post(self, route, **body):
        return self.http.post(f'/api/{route}', json=body)

    def __call__(self, route, **body):
        reply = self.post(route, **body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def view(self, *photos, **more):
        """Once the studio has learned from all that was said."""
        self.studio.think()
        return self('view', view='photos', photos=photos, **more)

    def boxes(self, photo, *states):
        return [box for box in self.view(photo)['sheets'][0]['boxes'] if box['state'] in states]

    def say(self, *events):
        gesture = secrets.token_hex(4)
        self('record', events=[dict(event, gesture=gesture) for event in events])
        return gesture

    def questions(self, count=24, route='questions', **more):
        """Each a photo's name, and the box as this person sees it."""
        page = self(route, count=count, **more)
        rows = {(s['name'], box['id']): box for s in page['sheets'] for box in s['boxes']}
        return [(item['name'], rows[item['name'], item['id']]) for item in page['items']]


def on(photo, box, type, **more):
    seen = {key: box[key] for key in ('class', 'bbox')}
    return dict(type=type, photo=photo, box=box['id'], **seen, **more)


def drawing(photo, class_id, *bbox):
    return on(photo, {'id': secrets.randbits(40) + 1, 'class': class_id, 'bbox': bbox}, 'draw')
