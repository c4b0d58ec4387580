"""A user's program, written by the first release's manual. It must keep running as it is.

It works in a copy of ``stored``.
"""

import io
import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path

import mmcompletr
from mmcompletr.annotations import InputError
from mmcompletr.apis import complete, convert, evaluate, fuse, predict
from mmcompletr.cli.main import main

TOOLS = Path(mmcompletr.__file__).parents[1] / 'tools'


def command(line):
    with redirect_stdout(io.StringIO()) as printed:
        assert main(line.split()) == 0, line
    return printed.getvalue()


def tool(line):
    name, *_ = sys.argv = line.split()
    runpy.run_path(str(TOOLS / name))['main']()


def write_config():
    Path('mine.py').write_text(
        f"""_base_ = {command('config completr/default').strip()!r}

_base_.custom_hooks[1].update(directory='features', max_gb=1)
model = dict(
    backbone=dict(pretrained='backbone', out_layers=(1,), batch_size=2),
    proposer=dict(pretrained='proposer'),
    test_cfg=dict(score_thr=0.01),
)
data = dict(data_root='.', data_prefix=dict(img='images/'), tiling=dict(typical_side=3))
train_dataloader = dict(
    sampler=dict(min_samples=16, max_samples=16), dataset=dict(data, ann_file='labels.json')
)
test_dataloader = dict(dataset=dict(data, ann_file='truth.json'))
test_evaluator = dict(ann_file='truth.json')
train_cfg = dict(max_epochs=2)
"""
    )


def use_the_functions():
    result = complete(
        labels='labels.json',
        images='images',
        out='mine',
        seed=1,
        threshold=None,
        config='mine.py',
        device='cpu',
        coverage='partial',
        review='review.json',
        format='coco',
        to='csv',
    )
    added = result.accepted
    assert 0 < len(added) <= len(result.found)
    assert added.xywh.shape == added.xyxy.shape == (len(added), 4)
    assert added.image.shape == added.label.shape == added.score.shape == (len(added),)
    assert len(result.completed.images) == 4
    assert [category.name for category in result.completed.categories] == ['disc', 'square']
    assert len(result.completed.boxes) <= len(result.candidates.boxes)
    assert len(result.thresholds.values) == 2
    assert isinstance(result.thresholds.method, str)
    assert result.thresholds.recall is None or 0 <= result.thresholds.recall <= 1
    assert result.yardstick is None
    assert all(isinstance(note, str) for note in result.notes)
    assert any(Path('features').iterdir())

    before, after = (evaluate(f, 'truth.json') for f in ('labels.json', 'mine/completed.json'))
    assert (before.precision, before.recall) == (1, 0.5)
    assert after.f1 > before.f1
    assert after.ap50 >= max(after.ap, after.ap75)
    assert set(after.ap50_by_class) == {'disc', 'square'}

    found = predict(run='mine', images='new', out='found', threshold=0.1, device='cpu', to='voc')
    assert len(found.accepted.xywh) > 0

    consensus = fuse('crowd.json', 'agreed', images='images', method='bdc', coverage='full')
    assert consensus.accepted.sum() == len(consensus.fused.boxes) > 30
    converted = convert('labels.json', to='yolo', out='yolo', images='images', format='coco')
    assert len(converted.boxes) == 18
    try:
        evaluate('absent.json', truth='truth.json', images='images')
    except InputError as error:
        assert 'absent.json' in str(error)
    else:
        raise AssertionError('a missing file went unnoticed')


def use_the_commands():
    command('check labels.json --images images --format coco')
    command('convert yolo --to cvat --out labels.xml --images images')
    command('sample truth.json --share 0.5 --protocol partial-images --seed 1 --out part.json')
    command('simulate truth.json --expert 2 --weak 1 --share 0.9 --seed 1 --out three.json')
    command('fuse three.json --method wbf --to label-studio --out agreed')
    command(
        'complete labels.json --images images --out mine --seed 1 --config mine.py --device cpu '
        '--coverage partial --format coco --threshold 0.2 --to yolo'
    )
    command('predict mine --images new --out found --threshold 0.2 --device cpu --to csv')
    assert 'F1' in command('evaluate mine/completed-yolo --truth truth.json --images images')


def use_the_tools():
    options = '--work-dir work --device cpu --launcher none --cfg-options train_cfg.max_epochs=1'
    options += ' train_dataloader.sampler.min_samples=8 train_dataloader.sampler.max_samples=8'
    tool(f'train.py mine.py --resume {options}')
    tool(f'test.py mine.py work/epoch_1.pth {options}')
    tool(f'complete.py mine.py work/epoch_1.pth --out tooled --threshold 0.2 --to voc {options}')
    assert evaluate('tooled/completed.json', 'labels.json').recall == 1


def use_the_registries():
    from mmdet.registry import HOOKS, MODELS, TRANSFORMS

    loss = MODELS.build(dict(type='SoftSampling', a=0.5, loss=dict(type='FocalLoss')))
    assert loss.use_sigmoid
    assert MODELS.get('CompleTRHead') is mmcompletr.models.CompleTRHead
    pool = TRANSFORMS.build(dict(type='QueryPool', loader=dict(type='PooledPatches')))
    assert isinstance(pool, mmcompletr.datasets.QueryPool)
    assert isinstance(HOOKS.build(dict(type='BDCHook')), mmcompletr.engine.BDCHook)


if __name__ == '__main__':
    write_config()
    use_the_functions()
    use_the_commands()
    use_the_tools()
    use_the_registries()
