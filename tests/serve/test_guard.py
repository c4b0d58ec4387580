import pytest
from fastapi import FastAPI, Request
from fastapi.testclient import TestClient

from mmcompletr.serve.guard import Guard

TOKEN = 'the-right-token-1234'
BEARER = {'Authorization': f'Bearer {TOKEN}'}


def client(address='http://127.0.0.1:8000', **options):
    app = FastAPI()

    @app.api_route('/', methods=['GET', 'POST'])
    async def size(request: Request):
        return len(await request.body())

    @app.get('/who')
    def who(request: Request):
        return request.user

    return TestClient(Guard(app, TOKEN, **options), base_url=address)


@pytest.mark.parametrize(
    ('credentials', 'status'),
    [
        ({}, 401),
        ({'params': {'token': TOKEN}}, 200),
        ({'params': {'token': 'wröng'}}, 401),
        ({'headers': BEARER}, 200),
        ({'headers': {'Authorization': 'Bearer wrong'}}, 401),
        ({'auth': ('anyone', TOKEN)}, 200),
        ({'auth': (TOKEN, 'wrong')}, 401),
        ({'headers': {'Authorization': 'Basic a'}}, 401),
    ],
)
def test_the_token_is_needed(credentials, status):
    assert client().get('/', **credentials).status_code == status


@pytest.mark.parametrize(
    ('path', 'status'),
    [(f'/{TOKEN}/', 200), (f'/{TOKEN}/absent', 404), (f'/{TOKEN}x/', 401), (f'/x/{TOKEN}/', 401)],
)
def test_the_token_may_lead_the_path(path, status):
    assert client().get(path).status_code == status


def test_the_first_visit_leaves_a_cookie_for_that_port():
    browser = client()
    assert 'set-cookie' not in browser.get('/?token=wrong').headers
    cookie = browser.get(f'/?token={TOKEN}').headers['set-cookie']
    assert cookie == f'mmcompletr-8000={TOKEN}; Path=/; HttpOnly; SameSite=Lax'
    assert browser.get('/').status_code == 200


def test_a_guest_is_known_by_the_token_until_it_is_withdrawn():
    guests = {'ann': 'anns-token', 'bob': 'bobs-token'}
    browser = client(guests=guests)
    assert browser.get('/who?token=anns-token').json() == 'ann'
    assert browser.get('/who').json() == 'ann'
    del guests['ann']
    assert browser.get('/who').status_code == 401
    assert browser.get(f'/who?token={TOKEN}').json() is None
    assert browser.get('/who?token=anns-token').status_code == 401
    assert browser.get('/who?token=bobs-token').json() == 'bob'


@pytest.mark.parametrize(
    ('host', 'status'),
    [('localhost:9000', 200), ('[::1]:80', 200), ('localhost.test', 400), ('[', 400), ('', 400)],
)
def test_only_loopback_names_are_answered(host, status):
    assert client().get('/', headers={**BEARER, 'Host': host}).status_code == status


def test_a_server_for_other_machines_answers_to_any_name():
    assert client('http://box.test', any_host=True).get('/', headers=BEARER).status_code == 200


@pytest.mark.parametrize(
    ('origin', 'status'),
    [('http://127.0.0.1:8000', 200), ('http://127.0.0.1:8001', 403), ('null', 403)],
)
def test_other_sites_are_refused_even_with_the_token(origin, status):
    assert client().post('/', headers={**BEARER, 'Origin': origin}).status_code == status


@pytest.mark.parametrize('in_chunks', [False, True])
def test_a_body_has_a_limit(in_chunks):
    def post(size):
        body = iter([b'x'] * size) if in_chunks else b'x' * size
        return client(max_bytes=10).post('/', content=body, headers=BEARER)

    assert post(10).json() == 10
    assert post(11).status_code == 413
