"""Complete labels with a plain Faster R-CNN that trains on the drawn boxes alone."""

import small_rcnn
from peers import parse_arguments, write_candidates

from mmcompletr.engine.access import training_set
from mmcompletr.engine.runner import build_runner
from mmcompletr.engine.search import detect


def main() -> None:
    args = parse_arguments(__doc__)
    train_set = dict(ann_file=str(args.labels), data_prefix=dict(img=str(args.images)))
    cfg = small_rcnn.on_crops('detectors/faster-rcnn_r50', train_set, args.labels, args.out)
    # Having learned that most objects are background, it gives them all low scores.
    cfg.model.test_cfg.rcnn.score_thr = 0.002
    runner = build_runner(cfg, 'cpu')
    runner.train()
    dataset = training_set(runner)
    found = detect(runner).bare
    write_candidates(dataset.labels, found, args.out / 'candidates.json')


if __name__ == '__main__':
    main()
