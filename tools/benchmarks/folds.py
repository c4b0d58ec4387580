"""Decoders that have not seen the set that they are judged on, as the shipped one has seen ten."""

import sys
from collections.abc import Sequence
from pathlib import Path

from runs import measure

from mmcompletr.apis.configs import config_path, load_config, parts_of

FOLDS = (
    ('aquarium', 'nuclei', 'pills', 'receipts'),
    ('chess', 'thermal', 'particles', 'pcb'),
    ('pears', 'blood', 'football', 'vhr10'),
)
SETS = tuple(name for fold in FOLDS for name in fold)
_TRAIN = sys.executable, Path(__file__).parents[1] / 'train.py'


def held_out(name: str, data: Path, out: Path, kind: str = 'PatchDecoder') -> dict:
    """The config of a decoder that is pre-trained in ``out``, without the fold of this set."""
    fold = next((fold for fold in FOLDS if name in fold), (name,))
    sets = load_config(config_path('completr/pretrain_edges')).sets
    sets = [*sets, *(other for other in SETS if other not in fold)]
    return pretrained(sets, data, out / f'{kind}-without-{fold[0]}', kind)


def pretrained(sets: Sequence[str], data: Path, folder: Path, kind: str, **more: object) -> dict:
    """``more`` are arguments of ``Episodes``. A decoder that ``folder`` holds is not made again."""
    weights = folder.resolve() / 'decoder.safetensors'
    if not weights.exists():
        episodes = dict(sets=sets, data_root=str(data), cache_dir=str(folder.parent / 'episodes'))
        settings = dict(train_dataloader=dict(dataset=episodes | more))
        settings |= dict(model=dict(part=dict(type=kind)))
        config = inheriting('completr/pretrain_decoder', folder.with_suffix('.py'), settings)
        measure((*_TRAIN, config, '--work-dir', folder))
    return dict(type=kind, init_cfg=dict(checkpoint=f'mmcompletr://{weights}'))


def inheriting(base: str, path: Path, settings: dict) -> Path:
    """Writes a config, which may name the modules of ablated_parts.py."""
    if any(str(part.get('type')).startswith('Without') for part in parts_of([settings])):
        imports = [*load_config(config_path(base)).custom_imports.imports, 'ablated_parts']
        settings = dict(settings, custom_imports=dict(imports=imports))
    lines = dict(_base_=str(config_path(base)), **settings)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(''.join(f'{key} = {value!r}\n' for key, value in lines.items()))
    return path
