"""Train a small, fast detector on finished labels."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...annotations import Origin
from ...annotations.problems import counted
from ...formats.shell import shell_line
from .. import options

if TYPE_CHECKING:
    from ...apis.training import Training, Validation
    from ...labeling.trial import Outcome


def add_arguments(parser: ArgumentParser) -> None:
    options.add_labels(parser, images_required=True)
    parser.add_argument('--out', type=Path, required=True, metavar='DIR', help='for the detector')
    parser.add_argument(
        '--val',
        type=Path,
        metavar='LABELS',
        help='to measure it on: labels of other images, on which people have boxed every object',
    )
    parser.add_argument('--config', type=Path, metavar='FILE', help='instead of detectors/default')
    options.add_device(parser)
    parser.add_argument('--onnx', action='store_true', help='also write model.onnx')
    parser.add_argument(
        '--compare',
        action='store_true',
        help='also train without the added boxes, to see whether completing helped',
    )
    parser.add_argument('--seed', type=int, metavar='N', help='for training (default: 0)')


def run(args: Namespace) -> None:
    from ...apis.training import train
    from ...runs.folder import RunFolder

    training = train(
        args.labels,
        args.images,
        args.out,
        val=args.val,
        config=args.config,
        device=args.device,
        onnx=args.onnx,
        compare=args.compare,
        seed=args.seed,
        format=args.format,
        **options.choices(args),
    )
    _print_labels(training)
    if training.validation:
        _print_validation(training.validation, training.without_added)
    if training.audit:
        _print_audit(training.audit)
    elif not training.validation:
        print(
            'Its quality has not been measured, as no image that people labelled in full was left '
            'out of training.\nTo measure it, box every object on some other images, and name '
            'those labels with --val, or audit the run in the studio.'
        )
    if training.onnx:
        print(f'ONNX: {training.onnx}')
    model, run = args.out, RunFolder(training.labels.sources[0].parent)
    if training.audit and not training.audit.use_detector and run.weights.exists():
        model = run.root
    command = shell_line('mmcompletr', 'predict', model, '--images', 'NEW', '--out', 'found')
    print(f'To find and count objects on the photos in NEW:\n  {command}', flush=True)
    options.print_notes(training.notes)


def _print_labels(training: Training) -> None:
    labels = training.labels
    objects = labels.boxes[~labels.boxes.crowd]
    print(f'Trained on {counted(len(objects), "box")} in {counted(len(labels.images), "image")}.')
    if by_model := np.count_nonzero(objects.origin == Origin.COMPLETED):
        print(
            f'A model had added {by_model:,} of them. '
            f'{counted(len(training.doubtful), "doubtful place")} did not count as background.'
        )
    width = max(map(len, ('class', *labels.class_names)))
    ap50 = training.validation.ap50_by_class if training.validation else {}
    print(f'\n  {"class":{width}}    boxes  threshold   AP50')
    for label, name in enumerate(labels.class_names):
        boxes, measured = np.count_nonzero(objects.label == label), ap50.get(name)
        shown = '-' if measured is None else f'{100 * measured:.1f}'
        print(f'  {name:{width}} {boxes:8,} {training.thresholds.values[label]:10.2f} {shown:>6}')
    print()


def _print_audit(audit: Outcome) -> None:
    print(
        f'On {counted(audit.regions, "audited region")} that it did not learn from, with '
        f'{counted(audit.objects, "object")} that nobody had boxed:\n\n'
        '                           F1  precision  recall'
    )
    for name, scores in (('this detector', audit.detector), ("the run's model", audit.run)):
        print(f'  {name:20} {scores.f1:6.2f} {scores.precision:10.2f} {scores.recall:7.2f}')
    gap = f'{audit.detector.f1 - audit.run.f1:+.2f} +/- {audit.margin:.2f} in F1, at 90%'
    if audit.use_detector:
        print(f'\nUse this detector: it is faster, and about as good or better ({gap}).')
    else:
        print(f"\nUse the run's model, unless speed matters more: this one is worse ({gap}).")
    if not audit.is_clear:
        print('That may be chance. More audited regions would tell.')


def _print_validation(validation: Validation, without_added: Validation | None) -> None:
    print(
        f'On {counted(validation.images, "image")} that people labelled in full, with '
        f'{counted(validation.objects, "object")}:\n\n'
        '                         AP50     AP  precision  recall    found'
    )
    for name, scores in (('this detector', validation), ('without added boxes', without_added)):
        if scores:
            print(
                f'  {name:20} {100 * scores.ap50:6.1f} {100 * scores.ap:6.1f} '
                f'{scores.precision:10.2f} {scores.recall:7.2f} {scores.found:8,}'
            )
    print()
    if without_added:
        print(
            f'Completing changed AP50 by {100 * (validation.ap50 - without_added.ap50):+.1f}. Each '
            'detector was trained once, so a small difference may be chance.'
        )
