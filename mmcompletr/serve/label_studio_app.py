"""The routes of Label Studio's protocol for ML backends."""

from typing import Annotated

from fastapi import Body, FastAPI, Request
from fastapi.responses import JSONResponse

from ..annotations import InputError
from ..formats.label_studio import Json
from ..formats.values import expect, text
from .label_studio import LabelStudioBackend

# Label Studio sends all selected tasks at once, each with its annotations and predictions.
MAX_REQUEST_BYTES = 256 * 2**20
_SUBMITTED = ('ANNOTATION_CREATED', 'ANNOTATIONS_CREATED', 'ANNOTATION_UPDATED')

JsonBody = Annotated[Json, Body()]


def build_app(backend: LabelStudioBackend) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.get('/')
    @app.get('/health')
    async def health() -> Json:
        return {'status': 'UP', 'model_class': 'mmcompletr'}

    @app.post('/setup')
    async def setup(request: JsonBody) -> Json:
        backend.set_up(text(request.get('schema'), 'schema'))
        return {'model_version': backend.model_version}

    @app.get('/versions')
    async def versions() -> Json:
        return {'versions': [backend.model_version]}

    @app.post('/predict')
    def predict(request: JsonBody) -> Json:
        tasks = _listed(request, 'tasks')
        return {'results': backend.predict(tasks, _label_config(request))}

    @app.post('/webhook')
    def webhook(event: JsonBody) -> Json:
        errors = []
        if event.get('action') == 'START_TRAINING':
            backend.save()
        elif event.get('action') in _SUBMITTED:
            project = expect(event.get('project'), dict, 'project')
            errors = backend.learn(_submissions(event), _label_config(project))
        return {'errors': errors}

    @app.exception_handler(InputError)
    def refuse(request: Request, error: InputError) -> JSONResponse:
        backend.note(f'Refused a request: {error}')
        return JSONResponse({'detail': str(error)}, 400)

    return app


def _submissions(event: Json) -> list[tuple[Json, Json]]:
    tasks, annotations = _listed(event, 'task'), _listed(event, 'annotation')
    if len(tasks) != len(annotations):
        raise InputError('The event must hold a task for each annotation.')
    return list(zip(tasks, annotations, strict=True))


def _listed(holder: Json, key: str) -> list[Json]:
    """Label Studio gives one object or a list of them under the same key."""
    value = holder.get(key)
    return [expect(each, dict, key) for each in (value if isinstance(value, list) else [value])]


def _label_config(holder: Json) -> str:
    return text(holder.get('label_config'), 'label_config')
