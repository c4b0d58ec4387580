"""The folder that a command writes into, and what may be reused from it."""

import hashlib
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..annotations import Annotations, InputError
from ..completion.review import DECISIONS_FILE
from ..formats.digests import file_digest
from ..formats.files import json_bytes, read_json, write_atomically
from ..formats.values import expect
from ..report import report_paths
from .outputs import protect_inputs, result_paths

RUN_FORMAT = 1


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def record(self) -> Path:
        """Says which command made the folder, and from what."""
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
    def work_dir(self) -> Path:
        return self.root / 'training'

    @property
    def detections(self) -> Path:
        return self.work_dir / 'detections'

    @property
    def decisions(self) -> Path:
        return self.root / DECISIONS_FILE

    @property
    def annotators(self) -> Path:
        return self.root / 'annotators.csv'

    @property
    def counts(self) -> Path:
        return self.root / 'counts.csv'

    def results(self, to: str | None) -> list[Path]:
        return [
            *result_paths(self.root, 'completed', to).values(),
            *result_paths(self.root, 'candidates').values(),
            *report_paths(self.root),
            self.annotators,
            self.counts,
        ]

    def read_record(self) -> dict:
        if not self.record.exists():
            return {}
        record = expect(read_json(self.record), dict, str(self.record))
        version = record.get('format_version')
        if isinstance(version, int) and version > RUN_FORMAT:
            raise InputError(f'{self.root} is from a newer mmcompletr: upgrade to open it.')
        return record

    def claim(self, command: str, outputs: list[Path], inputs: Iterable[Path | None]) -> None:
        """Refuse to replace an input, or anything that this command did not write here."""
        outputs = [*outputs, self.record]
        protect_inputs(outputs, inputs)
        if self.read_record().get('command') == command:
            for folder in (self.root, self.work_dir, self.detections):
                for leftover in folder.glob('.*.[0-9]*.part'):
                    leftover.unlink()
        elif in_the_way := [path.name for path in outputs if path.exists()]:
            raise InputError(
                f'{self.root} holds {", ".join(in_the_way)}, which `{command}` did not write and '
                'would replace. Choose another --out.'
            )
        else:
            self._write_record(command)

    def train_on(self, fingerprint: str) -> None:
        """Drop the checkpoints and the model, unless they were made from the same things."""
        record = self.read_record()
        if record.get('fingerprint') != fingerprint:
            self.weights.unlink(missing_ok=True)
            if self.work_dir.exists():
                shutil.rmtree(self.work_dir)
            self._write_record(record['command'], fingerprint=fingerprint)

    def _write_record(self, command: str, **more: str) -> None:
        record = dict(format_version=RUN_FORMAT, command=command, **more)
        write_atomically(self.record, json_bytes(record))


def fingerprint(labels: Annotations, settings: object, decisions: Path) -> str:
    """Of all that training depends on, wherever the files lie and whatever their format."""
    images = [(i.file_name, i.complete, i.path and file_digest(i.path)) for i in labels.images]
    review = decisions.exists() and file_digest(decisions)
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
