"""Add to ``stored`` the second release's interface, and runs with all that people could say.

Run it with that release's code, and never to make a failing test pass:

    git worktree add ../release 4e9f769
    PYTHONPATH=../release python tests/release/make_answered.py
"""

import argparse
import contextlib
import inspect
import json
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import OwlViTConfig, OwlViTForObjectDetection

from mmcompletr import apis, datasets, engine, models
from mmcompletr.apis.configs import CONFIGS, load_config, save_config
from mmcompletr.cli.main import build_parser
from mmcompletr.serve.studio.studio import Studio

STORED = Path(__file__).resolve().with_name('stored')


def write_tiny_model():
    """The first release's, with a proposer and linear heads, so that it stores features."""
    torch.manual_seed(0)
    slim = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
    config = OwlViTConfig(
        text_config=dict(slim, vocab_size=4, bos_token_id=1, eos_token_id=2),
        vision_config=dict(slim, image_size=64, patch_size=8),
        projection_dim=16,
    )
    OwlViTForObjectDetection(config).save_pretrained('proposer')
    model = dict(
        backbone=dict(semantics=True),
        proposer=dict(type='OwlViTProposer', pretrained='proposer'),
        linear_heads=dict(type='LinearHeads'),
    )
    hooks = dict(linear_heads=dict(type='LinearHeadsHook'))
    save_config(load_config('tiny.py', dict(model=model, default_hooks=hooks)), Path('second.py'))


def speak():
    truth = json.loads(Path('truth.json').read_text())
    names = {each['id']: each['name'] for each in truth['categories']}
    files = {each['id']: each['file_name'] for each in truth['images']}
    objects = [
        (files[each['image_id']], names[each['category_id']], each['bbox'])
        for each in truth['annotations']
    ]

    def centred_in(file_name, bbox):
        left, top, width, height = bbox
        return [
            (name, (x, y, w, h))
            for file, name, (x, y, w, h) in objects
            if file == file_name and 0 <= x + w / 2 - left < width and 0 <= y + h / 2 - top < height
        ]

    with apis.Session('answered', annotator='ann', seed=0) as session:
        disputed, moved, renamed, *others = session.ask(8)
        for question in others:
            there = centred_in(question.file_name, question.bbox)
            session.answer(question, there[0][0] if there else None)
        session.answer(moved, moved.class_name, [side + 2 for side in moved.bbox])
        session.answer(renamed, 'star')
        session.draw('3.png', (1, 1, 9, 9), 'disc')
        for session.annotator, name in dict(ann='disc', bea='disc', cy=None).items():
            session.answer(disputed, name)
        for region in session.audit(3):
            session.report(region, centred_in(*region))

    # The studio's edits, of which the outputs know nothing, as after a kill.
    studio = Studio(Path('images'), Path('answered'), annotator='dee')
    studio.classes.add(['unused'])
    file_name, name, bbox = objects[18]
    boxes = [
        {'class': name, 'bbox': bbox, 'verdict': 'rejected'},
        {'class': name, 'bbox': [side + 3 for side in bbox], 'verdict': 'accepted'},
    ]
    studio.edit([dict(file_name=file_name, boxes=boxes), dict(file_name='3.png', complete=True)])
    shutil.copytree('answered', 'killed')
    studio.close()
    Path('answered/completed.json').rename('answered.json')
    shutil.rmtree('answered')
    Path('killed').rename('answered')

    with Studio(Path('images'), Path('untrained'), labels=[Path('labels.json')]) as studio:
        studio.classes.add(['unused'])
        drawn = {'class': 'star', 'bbox': [1, 1, 9, 9], 'verdict': 'accepted'}
        studio.edit([dict(file_name='2.png', boxes=[drawn])])


def write_interface():
    """The names, arguments, flags and configs that the release's manual shows."""
    root = Path(apis.__file__).parents[2]
    pages = [page for page in root.glob('docs/*.md') if page.stem != 'architecture']
    manual = ' '.join(page.read_text() for page in [root / 'README.md', *pages])
    lines = [
        set(re.findall(r'\w+', ' '.join(line.split('`')[1::2]))) for line in manual.split('\n')
    ]
    arguments = {
        f'{package.__name__}:{name}': [
            argument
            for argument in inspect.signature(getattr(package, name)).parameters
            if package is apis or any({name, argument} <= words for words in lines)
        ]
        for package in (apis, datasets, engine, models)
        for name in package.__all__
        if package is apis or any(name in words for words in lines)
    }
    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    flags = {name: list(parser._option_string_actions) for name, parser in commands.choices.items()}
    paths = (path.relative_to(CONFIGS) for path in CONFIGS.rglob('*.py'))
    configs = sorted(path.as_posix() for path in paths if path.stem in manual)
    interface = dict(arguments=arguments, flags=flags, configs=configs)
    (STORED / 'interface.json').write_text(json.dumps(interface, indent=1))


def main():
    write_interface()
    with TemporaryDirectory() as place, contextlib.chdir(place):
        shutil.copytree(STORED, place, dirs_exist_ok=True)
        write_tiny_model()
        apis.complete('labels.json', 'images', 'answered', config='second.py', review='review.json')
        speak()
        apis.predict('answered', 'new', 'found')
        shutil.copy('found/candidates.json', STORED / 'answered-found.json')
        shutil.copy('answered.json', STORED)
        left_out = shutil.ignore_patterns('training', 'report*', '.mmcompletr.*')
        for name in ('answered', 'untrained', 'proposer'):
            shutil.copytree(name, STORED / name, ignore=left_out)
            for path in filter(Path.is_file, (STORED / name).rglob('*')):
                path.write_bytes(path.read_bytes().replace(place.encode(), b'/elsewhere'))


if __name__ == '__main__':
    main()
