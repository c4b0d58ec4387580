"""The studio over HTTP. Photos are named as the labels name them, so no path comes from outside."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, FastAPI, Header, HTTPException, Query, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response

from ...annotations import InputError
from ...formats.files import json_bytes
from ...formats.registry import FORMATS
from ...labeling.audit import Region
from ...web.pictures import SIDES
from ...web.rendering import render
from .studio import Studio

# The page names at most so many photos, or asks for so many boxes, at a time.
_MOST = 200
_OWN_FILES_ONLY = "default-src 'self' data:; script-src 'unsafe-inline'; style-src 'unsafe-inline'"

Text = Annotated[str, Body(embed=True)]
Names = Annotated[list[str], Body(embed=True, max_length=_MOST)]
Count = Annotated[int, Body(embed=True, ge=1, le=_MOST)]
Flag = Annotated[bool, Body(embed=True)]


class _Json(JSONResponse):
    """It escapes file names that are not UTF-8, and skips FastAPI's slow walk over the content."""

    def render(self, content: Any) -> bytes:
        return json_bytes(content)


def build_app(studio: Studio) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.exception_handler(InputError)
    def refuse(_: Request, error: InputError) -> Response:
        return _Json({'detail': str(error)}, 400)

    @app.exception_handler(OSError)
    def fail(_: Request, error: OSError) -> Response:
        return _Json({'detail': str(error)}, 507)

    @app.get('/')
    def page() -> Response:
        data = dict(key=studio.key, classes=[], formats=list(FORMATS))
        run = studio.folder.root.resolve().name
        html = render('studio.html', data=data, run=run, annotator=studio.annotator)
        return HTMLResponse(html, headers={'Content-Security-Policy': _OWN_FILES_ONLY})

    @app.get('/picture')
    def picture(
        position: int, side: Annotated[int, Query(ge=16, le=SIDES[-1])], of: str
    ) -> Response:
        """By its place in the listing ``of``, since a URL cannot spell every name."""
        photos = studio.photos
        if of != photos.listing or position not in range(len(photos.names)):
            raise HTTPException(404, 'There is no such photo.')
        content = photos.picture(photos.names[position], side)
        return Response(content, 200, {'Cache-Control': 'private, max-age=600'}, 'image/jpeg')

    app.include_router(_api(studio))
    return app


def _api(studio: Studio) -> APIRouter:
    def is_for_this_run(run: Annotated[str, Header(alias='X-Run')]) -> None:
        """A tab may outlive its server, and find another studio on the same port."""
        if run != studio.key:
            raise HTTPException(409, 'Another run is open at this address now.')

    api = APIRouter(prefix='/api', dependencies=[Depends(is_for_this_run)])

    @api.post('/photos')
    def photos(rescan: Flag) -> Response:
        if rescan:
            studio.rescan()
        photos = studio.photos
        return _Json(dict(names=photos.names, listing=photos.listing))

    @api.post('/view')
    def view(first: Names, later: Names, known: Text) -> Response:
        return _Json(studio.view(first, later, known))

    @api.post('/edit')
    def edit(entries: Annotated[list[dict], Body(embed=True)]) -> None:
        studio.edit(entries)

    @api.post('/name-class')
    def name_class(name: Text) -> None:
        studio.classes.add([name])

    @api.post('/rename-class')
    def rename_class(old: Text, to: Annotated[str | None, Body()] = None) -> None:
        studio.rename_class(old, to)

    @api.post('/questions')
    def questions(count: Count) -> Response:
        with studio.now() as now:
            return _Json(now.questions(count))

    @api.post('/class')
    def of_class(name: Text, start: Annotated[int, Body(ge=0)], count: Count) -> Response:
        with studio.now() as now:
            return _Json(now.of_class(name, start, count))

    @api.post('/region')
    def region() -> Response:
        return _Json(studio.next_region())

    @api.post('/report')
    def report(
        name: Text,
        bbox: Annotated[tuple[float, ...], Body()],
        objects: Annotated[list[tuple[str, list[float]]], Body()],
    ) -> None:
        studio.report(Region(name, bbox), objects)

    @api.post('/train')
    def train(only_admit: Flag) -> None:
        studio.train(only_admit=only_admit)

    @api.post('/export')
    def export(format: Text, added: Flag, val: Annotated[float | None, Body()] = None) -> Response:
        return _Json(studio.export(format, val, added))

    return api
