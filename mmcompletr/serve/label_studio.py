"""What Label Studio asks of an ML backend: predictions for tasks, and an ear for annotations."""

import hashlib
import threading
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timezone

import numpy as np

from ..annotations import Annotations, Image, InputError
from ..annotations.problems import counted
from ..formats.label_studio import MODEL_VERSION, Json
from ..formats.values import author, flag
from ..labeling.evidence import WHERE_TO_SETTLE
from ..labeling.review.decisions import NamedBox
from ..labeling.verdicts import Verdict
from .corrections import corrections, within
from .labelling_interface import LabellingInterface, results_in
from .served_run import ServedRun, Shown

# The id of each region that we send is this, a digest of the whole prediction, and a number.
_OUR_ID = 'mmc'
# Label Studio calls no reserved address by default. These settings open 127.0.0.0/8 alone to it.
LOCAL_BACKEND = dict(
    USE_DEFAULT_BANNED_SUBNETS='false',
    USER_ADDITIONAL_BANNED_SUBNETS=(
        '0.0.0.0/8,10.0.0.0/8,100.64.0.0/10,169.254.0.0/16,172.16.0.0/12,192.0.0.0/24,'
        '192.0.2.0/24,192.88.99.0/24,192.168.0.0/16,198.18.0.0/15,198.51.100.0/24,203.0.113.0/24,'
        '224.0.0.0/3,::/3,2001::/23,2001:db8::/32,2002::/16,fc00::/6'
    ),
)


class LabelStudioBackend:
    """Its methods may be called from several threads.

    Args:
        note: Takes what the user should know, as Label Studio shows nothing that a backend says.
    """

    def __init__(self, run: ServedRun, note: Callable[[str], object]) -> None:
        self._run, self.note = run, note
        self._busy = threading.Lock()
        self._started = datetime.now(timezone.utc)

    @property
    def model_version(self) -> str:
        """Label Studio asks again for a task's boxes whenever this has changed."""
        return f'{MODEL_VERSION} {self._started:%Y-%m-%d %H:%M:%S} #{self._run.revision}'

    def set_up(self, markup: str) -> None:
        """Waits for no other request, as Label Studio allows it only three seconds."""
        interface, classes = self._interface(markup), self._run.class_names
        if missing := [name for name in classes if name not in interface.label_of]:
            self.note(
                f'The project has no label for {", ".join(map(repr, missing))}, so those boxes are '
                'not shown. Add the label, or name the class in the predicted_values of another.'
            )

    def predict(self, tasks: list[Json], markup: str) -> list[Json]:
        """A prediction for each task, or else an error, which Label Studio logs and passes over."""
        interface, predictions = self._interface(markup), []
        for task in tasks:
            try:
                with self._busy:
                    predictions.append(self._prediction(self._photo(task, interface), interface))
            except InputError as error:
                self.note(f'No prediction for task {task.get("id")}: {error}')
                predictions.append({'error': str(error)})
        return predictions

    def learn(self, submissions: list[tuple[Json, Json]], markup: str) -> list[str]:
        """Take each task's annotation as evidence. Returns why any of them was not taken."""
        interface, errors = self._interface(markup), []
        for task, annotation in submissions:
            try:
                with self._busy:
                    if not flag(annotation.get('was_cancelled'), 'was_cancelled'):
                        self._learn(self._photo(task, interface), annotation, interface)
            except InputError as error:
                errors.append(f'Nothing is learned from task {task.get("id")}: {error}')
                self.note(errors[-1])
        return errors

    def save(self) -> None:
        with self._busy:
            completion = self._run.save()
        for note in completion.notes if completion else ():
            self.note(note)

    def _interface(self, markup: str) -> LabellingInterface:
        return LabellingInterface.parse(markup, self._run.class_names)

    def _photo(self, task: Json, interface: LabellingInterface) -> Image:
        name = interface.image_name(task)
        try:
            return self._run.photo(name)
        except InputError as error:
            raise InputError(f'{name[:200]!r}: {error}') from error

    def _showable(self, photo: Image, interface: LabellingInterface) -> Annotations:
        labels = self._run.labels_on(photo)
        has_label = np.array([name in interface.label_of for name in labels.class_names])
        return labels.replace(
            boxes=labels.boxes[has_label[labels.boxes.label] & ~labels.boxes.crowd]
        )

    def _prediction(self, photo: Image, interface: LabellingInterface) -> Json:
        assert photo.size
        labels = self._showable(photo, interface)
        boxes, named = labels.boxes, _named(labels)
        key = _key(photo, named)
        if self._run.is_own(photo):
            self._run.remember(named, 'prediction', key)
            self._run.remember(named, 'latest', photo.file_name)
        inside = labels.replace(boxes=boxes.replace(xywh=within(boxes.xywh, photo.size)))
        return {
            'model_version': self.model_version,
            'score': float(boxes.score.mean()) if len(boxes) else 0.0,
            'result': interface.results(inside, key),
        }

    def _learn(self, photo: Image, annotation: Json, interface: LabellingInterface) -> None:
        if not self._run.is_own(photo):
            raise InputError(f'{photo.file_name} is none of the photos that the run has completed')
        assert photo.size
        answer, labels = interface.read(annotation, photo), self._showable(photo, interface)
        sized = answer.boxes[answer.boxes.xywh[:, 2:].min(axis=1) > 0]
        submitted = NamedBox.all_of(sized, answer.class_names)
        is_peoples = np.isin(labels.boxes.id, self._run.standing_ids)
        standing = _named(labels.replace(boxes=labels.boxes[is_peoples]))
        identity = 'annotation', photo.file_name, str(annotation.get('id'))
        shown = self._run.recall(*identity)
        if shown is None:
            shown = self._started_from(annotation, photo)
        said = corrections([*shown], [*standing], submitted, photo.size)
        who, known = annotation.get('completed_by'), standing | shown
        by = '' if who is None else f'Label Studio user {author(who)}'
        changed = self._run.correct(photo, said, known, by)
        if annotation.get('id') is not None:
            replaced = {before for before, _ in said}
            kept = {box: id for box, id in shown.items() if box not in replaced}
            self._run.remember(kept | changed, *identity)
        ids = {known[before] for before, _ in said if before}
        touched = [box for box in self._run.verdicts_on(photo) if box.id in ids]
        for effect in _effects(touched, by, standing.values()):
            self.note(f'{photo.file_name}: annotation {identity[2]} {effect}')

    def _started_from(self, annotation: Json, photo: Image) -> Shown:
        """The boxes that the person is known to have been shown."""
        results = results_in(annotation)
        ids = (str(result.get('id')) for result in results)
        key = next((id.partition('-')[0] for id in ids if id.startswith(_OUR_ID)), None)
        if key is None:
            # All of our boxes were deleted, or the person began with none, or another model's.
            foreign = any(result.get('origin', 'manual') != 'manual' for result in results)
            cleared = annotation.get('parent_prediction') is not None and not foreign
            return (cleared and self._run.recall('latest', photo.file_name)) or {}
        if (shown := self._run.recall('prediction', key)) is not None:
            return shown
        self.note(
            f'{photo.file_name}: annotation {annotation.get("id")} began with a prediction that '
            'this run did not make. Its boxes count, but not what it deleted.'
        )
        return {}


def _effects(touched: list[Verdict], by: str, stood: Collection[int]) -> Iterator[str]:
    """Where an annotation has met what other people said."""
    if deleted := sum(box.label is None and box.id in stood for box in touched):
        yield f'deletes {counted(deleted, "box")} that someone had drawn or accepted.'
    if lost := sum(by in box.outvoted for box in touched):
        yield f'is outvoted on {counted(lost, "box")}. {WHERE_TO_SETTLE}'
    if won := sum(bool(box.outvoted) and by not in box.outvoted for box in touched):
        yield f'outvotes someone on {counted(won, "box")}. {WHERE_TO_SETTLE}'


def _key(photo: Image, boxes: Shown) -> str:
    return _OUR_ID + hashlib.sha256(repr((photo.file_name, boxes)).encode()).hexdigest()[:10]


def _named(labels: Annotations) -> Shown:
    named = NamedBox.all_of(labels.boxes, labels.class_names)
    return dict(zip(named, labels.boxes.id.tolist(), strict=True))
