"""Doing a stage of a workflow once, in a folder that is named by what goes into it."""

import gc
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from mmengine.config import Config
from mmengine.dist import barrier, is_main_process

from ..annotations import InputError
from ..engine.checkpoints import is_truncated
from ..formats.digests import file_digest
from ..formats.files import json_bytes, read_json, write_atomically
from .configs import without_layout

STAGE_FORMAT = 1
# Gives the file that it wrote into the folder, or the scores that it measured.
Job = Callable[[Config, Path], Path | dict[str, float]]


class Stage(NamedTuple):
    """``output`` is a checkpoint or a label file, or for a stage with ``scores``, their file."""

    name: str
    output: Path
    scores: dict[str, float]
    reused: bool


def run_once(name: str, cfg: Config, job: Job, root: Path, launcher: str) -> Stage:
    """Other settings, labels or weights give another folder, so nothing stale is ever reused."""
    identity = hashlib.sha256(ascii(_by_content(cfg.to_dict())).encode()).hexdigest()
    folder = root.resolve() / f'{name}-{identity[:10]}'
    record = folder / 'stage.json'
    if stage := _finished(name, record):
        return stage

    cfg = without_layout(cfg)
    cfg.work_dir, cfg.launcher = str(folder), launcher
    result = job(cfg, folder)
    output, scores = (folder / result.name, {}) if isinstance(result, Path) else (record, result)
    if is_main_process():
        done = dict(format_version=STAGE_FORMAT, output=output.name, scores=scores)
        write_atomically(record, json_bytes(done))
    barrier()
    gc.collect()  # a runner refers to itself, and holds a model and workers
    return Stage(name, output, scores, reused=False)


def _finished(name: str, record: Path) -> Stage | None:
    if not record.exists():
        return None
    done = read_json(record)
    if done['format_version'] > STAGE_FORMAT:
        raise InputError(f'{record} is from a newer mmcompletr: upgrade to open it.')
    output = record.with_name(done['output'])
    whole = output.exists() and not is_truncated(output)
    return Stage(name, output, done['scores'], reused=True) if whole else None


def _by_content(node: Any) -> Any:
    """Settings in a fixed order, with digests in place of the names of labels and weights."""
    if isinstance(node, list | tuple):
        return [_by_content(child) for child in node]
    if not isinstance(node, dict):
        return node
    for key, root in (('ann_file', node.get('data_root')), ('load_from', None)):
        if isinstance(name := node.get(key), str) and (path := Path(root or '', name)).is_file():
            node = {**node, key: file_digest(path)}
    return [(key, _by_content(node[key])) for key in sorted(node, key=str)]
