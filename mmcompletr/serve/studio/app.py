"""The studio over HTTP. Photos are named as the labels name them, so no path comes from outside."""

import hashlib
import json
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import APIRouter, Body, Depends, FastAPI, Header, HTTPException, Query, Request
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.background import BackgroundTask

from ...annotations import InputError
from ...formats.files import json_bytes
from ...formats.registry import FORMATS
from ...labeling.events import BBox
from ...web.pictures import SIDES
from ...web.rendering import render
from .exporting import Exports
from .photos import picture
from .steps import latest_steps
from .studio import Studio

# The page names at most so many photos, or asks for so many boxes, at a time.
_MOST = 200
_OWN_FILES_ONLY = (
    "default-src 'self' data:; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'"
)

Text = Annotated[str, Body(embed=True)]
Flag = Annotated[bool, Body(embed=True)]
Count = Annotated[int, Body(embed=True, ge=1, le=_MOST)]
Keys = Annotated[tuple[tuple[str, int], ...], Body()]
Points = Annotated[tuple[tuple[float, float], ...], Body(max_length=_MOST)]


class _Json(JSONResponse):
    """It escapes file names that are not UTF-8, and skips FastAPI's slow walk over the content."""

    def render(self, content: Any) -> bytes:
        return json_bytes(content)


def _speaker(request: Request) -> str:
    """The guard has told a guest by their token. Nothing that a page sends says who it is."""
    return request.scope.get('user') or request.app.state.studio.owner


def _key(request: Request) -> str:
    """Of the run and the link, as the browser keeps one token for all tabs of an address."""
    holder = request.app.state.studio.key, request.scope.get('user')
    return hashlib.sha256(ascii(holder).encode()).hexdigest()[:16]


def _require_same_run(request: Request, run: Annotated[str, Header(alias='X-Run')]) -> None:
    """A tab may outlive its server, and find another studio on the same port."""
    if run != _key(request):
        raise HTTPException(409, 'Another run or link is open at this address now.')


def _require_owner(request: Request) -> None:
    if request.scope.get('user'):
        raise HTTPException(403, 'Only the owner of the studio can do that.')


def _name_in(text: str) -> str:
    try:
        return str(json.loads(text))
    except ValueError:
        raise InputError(f'There is no photo {text}.') from None


Name = Annotated[str, Depends(_speaker)]


def build_app(studio: Studio, origin: str = '') -> FastAPI:
    """``origin`` is where guests reach it."""
    app, exports = FastAPI(openapi_url=None), Exports(studio.session, studio.outlining.device)
    app.state.studio = studio

    @app.exception_handler(InputError)
    def refuse(_: Request, error: InputError) -> Response:
        return _Json({'detail': str(error)}, 400)

    @app.exception_handler(OSError)
    def fail(_: Request, error: OSError) -> Response:
        return _Json({'detail': str(error)}, 507)

    @app.get('/')
    def page(request: Request, name: Name) -> Response:
        data = dict(key=_key(request), me=name, isOwner=name == studio.owner)
        data |= dict(origin=origin, port=urlsplit(origin).port, formats=list(FORMATS))
        html = render('studio.html', data=data, run=studio.session.folder.root.resolve().name)
        return HTMLResponse(html, headers={'Content-Security-Policy': _OWN_FILES_ONLY})

    @app.get('/picture')
    def picture_of(photo: str, side: Annotated[int, Query(ge=16, le=SIDES[-1])]) -> Response:
        """``photo`` is the name as JSON, since a URL cannot spell every name."""
        content = picture(studio.photo(_name_in(photo)), side)
        return Response(content, 200, {'Cache-Control': 'private, max-age=600'}, 'image/jpeg')

    @app.get('/download/{name}', dependencies=[Depends(_require_owner)])
    def download(name: str) -> Response:
        path = exports.zipped(name)
        return FileResponse(path, filename=f'{name}.zip', background=BackgroundTask(path.unlink))

    same_run = Depends(_require_same_run)
    app.include_router(_for_everyone(studio), prefix='/api', dependencies=[same_run])
    for_owner = [same_run, Depends(_require_owner)]
    app.include_router(_for_the_owner(studio, exports), prefix='/api', dependencies=for_owner)
    return app


def _for_everyone(studio: Studio) -> APIRouter:
    api = APIRouter()

    @api.post('/photos')
    def photos(rescan: Flag) -> Response:
        if rescan:
            studio.rescan()
        listing = studio.listing
        return _Json(dict(photos=listing.photos, listing=listing.version))

    @api.post('/view')
    def view(
        name: Name,
        view: Annotated[str, Body(max_length=20)],
        photos: Annotated[tuple[str, ...], Body(max_length=_MOST)] = (),
        photo: Annotated[str | None, Body(max_length=4096)] = None,
        boxes: Annotated[tuple[int, ...], Body()] = (),
        known: Text = '',
    ) -> Response:
        """The status and, unless the page's are of the ``known`` version, the photos' sheets."""
        studio.attend(name, view, photo, photos)
        status, dealt = studio.status(name), view in ('questions', 'disputes')
        sheets = [] if status['version'] == known else studio.sheets(name, photos, boxes, dealt)
        return _Json(status | dict(sheets=sheets))

    @api.post('/record')
    def record(name: Name, events: Annotated[list[dict], Body(embed=True)]) -> None:
        studio.record(name, events)

    @api.post('/questions')
    def questions(name: Name, count: Count, skipped: Keys = ()) -> Response:
        return _Json(studio.page_of(name, studio.team.questions(name, count, skipped)))

    @api.post('/class')
    def of_class(id: Text) -> Response:
        return _Json(dict(boxes=studio.boxes_of(id)))

    @api.post('/region')
    def region(name: Name) -> Response:
        return _Json(studio.next_region(name))

    @api.post('/history')
    def history(name: Name, count: Annotated[int, Body(embed=True, ge=1)]) -> Response:
        by = None if name == studio.owner else name
        return _Json(dict(steps=latest_steps(studio.session.log, count, by)))

    @api.post('/team')
    def team(name: Name) -> Response:
        return _Json(dict(people=studio.people(name)))

    @api.post('/prepare')
    def prepare(photo: Text) -> None:
        studio.outlining.prepare(studio.photo(photo), studio.session.evidence)

    @api.post('/outline')
    def outline(
        photo: Text,
        box: Annotated[BBox | None, Body()] = None,
        inside: Points = (),
        outside: Points = (),
    ) -> Response:
        image, evidence = studio.photo(photo), studio.session.evidence
        return _Json(studio.outlining.outline(image, evidence, box, inside, outside))

    return api


def _for_the_owner(studio: Studio, exports: Exports) -> APIRouter:
    api = APIRouter()

    @api.post('/disputes')
    def disputes(name: Name, count: Count, skipped: Keys = ()) -> Response:
        return _Json(studio.page_of(name, studio.team.disputes(name, count, skipped)))

    @api.post('/withdraw')
    def withdraw(name: Text) -> None:
        studio.withdraw(name)

    @api.post('/train')
    def train() -> None:
        studio.train()

    @api.post('/search')
    def search() -> None:
        studio.train(only_search=True)

    @api.post('/export')
    def export(format: Text, added: Flag, val: Annotated[float | None, Body()] = None) -> Response:
        return _Json(exports.write(format, val, added))

    return api
