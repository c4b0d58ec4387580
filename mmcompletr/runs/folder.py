"""The folder that a command writes into, and what may be reused from it."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..annotations import Annotations, InputError
from ..formats.digests import file_digest
from ..formats.files import MANIFEST, json_bytes, read_json, walk, write_atomically
from ..formats.values import expect
from ..labeling.events import Event
from ..web import report_paths
from .outputs import protect_inputs, result_paths

RUN_FORMAT = 3
_PARTS = '.*.[0-9]*.part'

# By a file's path from the run folder. None stands for a digest that is not known.
Digests = dict[str, str | None]


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def record(self) -> Path:
        """Says which command made the folder, from what, and which files it wrote."""
        return self.root / 'run.json'

    @property
    def config(self) -> Path:
        return self.root / 'config.py'

    @property
    def detector_config(self) -> Path:
        return self.root / 'detector.py'

    @property
    def weights(self) -> Path:
        return self.root / 'model.safetensors'

    @property
    def onnx(self) -> Path:
        return self.root / 'model.onnx'

    @property
    def validation(self) -> Path:
        return self.root / 'validation.json'

    @property
    def work_dir(self) -> Path:
        return self.root / 'training'

    @property
    def detections(self) -> Path:
        return self.work_dir / 'detections'

    @property
    def events(self) -> Path:
        return self.root / 'events.jsonl'

    @property
    def exported(self) -> Path:
        """The boxes that went out to a labelling tool."""
        return self.root / 'exported.json'

    @property
    def old_decisions(self) -> Path:
        return self.root / 'decisions.json'

    @property
    def old_journal(self) -> Path:
        return self.root / 'answers.jsonl'

    def files_of_events(self) -> tuple[Path, ...]:
        return self.events, self.old_decisions, self.old_journal

    @property
    def findings(self) -> Path:
        return self.root / 'findings'

    @property
    def annotators(self) -> Path:
        return self.root / 'annotators.csv'

    @property
    def counts(self) -> Path:
        return self.root / 'counts.csv'

    @property
    def objects(self) -> Path:
        return self.root / 'objects.csv'

    @property
    def outlines(self) -> Path:
        return self.root / 'outlines.json'

    @property
    def estimates(self) -> Path:
        return self.root / 'estimates.csv'

    @property
    def totals(self) -> Path:
        return self.root / 'totals.csv'

    @property
    def methods(self) -> Path:
        return self.root / 'methods.md'

    @property
    def report(self) -> Path:
        """The pictures and boxes that the report's page loads."""
        return report_paths(self.root)[1]

    @property
    def pictures(self) -> Path:
        """The photos with their boxes drawn on them."""
        return self.root / 'pictures'

    @property
    def unfinished(self) -> Path:
        """Holds whatever is to become the next result."""
        return self.root / '.unfinished'

    @property
    def draft(self) -> RunFolder:
        """The next result as it is written."""
        return RunFolder(self.unfinished / 'draft' / self.root.resolve().name)

    @property
    def ready(self) -> RunFolder:
        """The next result once it is whole, until its files have been moved into place."""
        return RunFolder(self.unfinished / 'ready')

    def next_work_dir(self, fingerprint: str) -> Path:
        return self.unfinished / f'training-{fingerprint[:16]}'

    def model_files(self) -> tuple[Path, Path]:
        """The config and the weights that belong together, even if only one has been moved in."""
        config, weights = self.ready.config, self.ready.weights
        return (
            config if config.exists() else self.config,
            weights if weights.exists() else self.weights,
        )

    def results(self, to: str | None) -> list[Path]:
        return [
            *result_paths(self.root, 'completed', to).values(),
            *result_paths(self.root, 'candidates').values(),
            *report_paths(self.root),
            self.annotators,
            self.counts,
            self.objects,
            self.outlines,
            self.estimates,
            self.totals,
            self.methods,
        ]

    def all_of_a_run(self, to: str | None = None) -> list[Path]:
        """What ``complete`` and a session write."""
        model = self.config, self.weights, self.work_dir
        return [*self.results(to), *model, self.detector_config, self.findings]

    def read_record(self) -> dict:
        if not self.record.exists():
            return {}
        record = expect(read_json(self.record), dict, str(self.record))
        version = record.get('format_version')
        if isinstance(version, int) and version > RUN_FORMAT:
            raise InputError(f'{self.root} is from a newer mmcompletr: upgrade to open it.')
        return record

    def write_record(
        self, command: str, fingerprint: str | None, files: Digests, shows: str | None = None
    ) -> None:
        record = dict(
            format_version=RUN_FORMAT, command=command, fingerprint=fingerprint, shows=shows
        )
        write_atomically(self.record, json_bytes(record | dict(files=dict(sorted(files.items())))))

    def written(self) -> Digests:
        """The files of the present result, each with the digest that it had when we wrote it."""
        record = self.read_record()
        if record.get('format_version') == 1:
            return self._written_in_format_1()
        files = expect(record.get('files', {}), dict, f'{self.record}: files')
        if outside := [name for name in files if Path(name).anchor or '..' in Path(name).parts]:
            raise InputError(f'{self.record} lists {outside[0]}, which is outside its folder.')
        return files

    def check(self, command: str, outputs: list[Path], inputs: Iterable[Path | None]) -> None:
        """Refuse to replace an input, or anything that this command did not write here."""
        outputs = [*outputs, self.record]
        protect_inputs(outputs, inputs)
        in_the_way = [path.name for path in outputs if path.exists()]
        if in_the_way and self.read_record().get('command') != command:
            raise InputError(
                f'{self.root} holds {", ".join(in_the_way)}, which `{command}` did not write and '
                'would replace. Choose another --out.'
            )

    def claim(self, command: str, outputs: list[Path], inputs: Iterable[Path | None]) -> None:
        """:meth:`check` the folder, mark it as this command's, and sweep up after a killed run."""
        self.check(command, outputs, inputs)
        if not self.record.exists():
            self.write_record(command, None, {})
        else:
            deeper = *self.work_dir.rglob(_PARTS), *self.unfinished.rglob(_PARTS)
            for leftover in (*self.root.glob(_PARTS), *deeper):
                leftover.unlink()

    def train_on(self, fingerprint: str) -> Path:
        """The folder to train in, which holds whatever was already made from the same things.

        A finished model keeps its ``work_dir`` until its successor is published.
        """
        record, next_work_dir = self.read_record(), self.next_work_dir(fingerprint)
        for abandoned in set(self.unfinished.glob('training-*')) - {next_work_dir}:
            shutil.rmtree(abandoned)
        if record.get('fingerprint') == fingerprint:
            return self.work_dir
        if self.weights.exists() or next_work_dir.exists():
            return next_work_dir
        if self.work_dir.exists():
            shutil.rmtree(self.work_dir)
        self.write_record(record['command'], fingerprint, self.written())
        return self.work_dir

    def _written_in_format_1(self) -> Digests:
        """It kept no digests, so any file but the model and the report may have been edited."""
        files = [self.annotators, *self.root.glob('completed-*.*'), *self.root.glob('fused-*.*')]
        for manifest in self.root.glob(f'*/{MANIFEST}'):
            listed = set(map(str, expect(read_json(manifest), list, str(manifest))))
            folder = manifest.parent
            files += [p for p in walk(folder) if p.relative_to(folder).as_posix() in listed]
        page, report = report_paths(self.root)
        unedited = {self.weights, page, *report.rglob('*'), *self.root.glob(f'*/{MANIFEST}')}
        return {
            path.relative_to(self.root).as_posix(): file_digest(path) if path in unedited else None
            for path in {*files, *unedited}
            if path.is_file()
        }


def fingerprint(labels: Annotations, settings: object, events: Iterable[Event] = ()) -> str:
    """Of all that training depends on, wherever the files lie and whatever their format."""
    images = [(i.file_name, i.complete, i.path and file_digest(i.path)) for i in labels.images]
    review = [event.id for event in events] or False
    names = labels.class_names, labels.annotators, sorted(labels.views)
    digest = hashlib.sha256(ascii((settings, images, review, names)).encode())
    boxes = labels.boxes
    for column in (
        boxes.xywh,
        boxes.image,
        boxes.label,
        boxes.annotator,
        boxes.origin,
        boxes.crowd,
    ):
        digest.update(column.tobytes())
    return digest.hexdigest()
