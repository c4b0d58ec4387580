"""Findings with no model behind them, in which looks tell what scores cannot."""

import json
from dataclasses import asdict, replace

import numpy as np
import safetensors.numpy
from PIL import Image as Picture
from PIL import ImageDraw
from scipy.special import expit

from mmcompletr.annotations import Annotations, Boxes, Category, Image, Origin
from mmcompletr.apis.results import write_assessment
from mmcompletr.labeling.assessment import Assessment
from mmcompletr.labeling.events import Accept, Reject, Relabel
from mmcompletr.labeling.findings import Findings
from mmcompletr.labeling.log import EventLog
from mmcompletr.labeling.review.decisions import NamedBox
from mmcompletr.labeling.thresholds import Thresholds
from mmcompletr.runs.folder import RunFolder
from mmcompletr.runs.photos import with_digests
from mmcompletr.runs.publishing import writing

CLASSES = ('pear', 'fig')
PEAR, FIG, LEAF = range(3)
PITCH, SIDE, GRID = 40, 20, 6


class World:
    """A pear, a fig or a leaf on each point of a grid. The model takes most figs for pears."""

    def __init__(self, seed=0, images=20, drawn=0.1, features=True):
        rng, size = np.random.default_rng(seed), PITCH * GRID
        corners = np.tile(np.array(list(np.ndindex(GRID, GRID))) * PITCH + 10, (images, 1))
        count = len(corners)
        self.kind = kind = rng.choice(3, count, p=(0.35, 0.25, 0.4))
        boxes = Boxes.of(
            np.c_[corners, np.full_like(corners, SIDE)],
            image=np.arange(count) // GRID**2,
            label=kind.clip(max=FIG),
        )
        listed = tuple(Image(i + 1, f'{i}.png', size, size) for i in range(images))
        categories = tuple(Category(i + 1, name) for i, name in enumerate(CLASSES))
        self.truth = Annotations(listed, categories, boxes[kind != LEAF])
        given = self.truth.replace(boxes=boxes[(kind != LEAF) & (rng.random(count) < drawn)])

        fig = expit(rng.normal(np.where(kind == FIG, -0.5, -2)))
        objectness = expit(rng.normal(np.where(kind == LEAF, -0.3, 0.3), 0.5))
        found = boxes.replace(
            label=(fig > 0.5).astype(np.intp),
            score=objectness * np.maximum(fig, 1 - fig),
            origin=np.full(count, Origin.COMPLETED, np.uint8),
        )
        tables = dict(
            objectness=objectness,
            features=(np.eye(16)[kind] + rng.normal(0, 0.15, (count, 16))).astype(np.float16),
            class_probs=np.c_[1 - fig, fig],
        )
        seen = found.replace(**(tables if features else {}))
        self.findings = Findings(given, seen, Thresholds((0.35, 0.35), 'estimated'))

    def assess(self, events=()):
        return Assessment.of(self.findings, EventLog(events=events).standing)

    def write_photos(self, folder):
        """Returns the given labels, with their files."""
        folder.mkdir(parents=True, exist_ok=True)
        given, seen, images = self.findings.given, self.findings.detections, []
        for i, image in enumerate(given.images):
            canvas = ImageDraw.Draw(picture := Picture.new('RGB', image.size, (40, 40, 40)))
            canvas.point((0, 0), (i % 256, i // 256, 0))
            here = seen.image == i
            for corners, kind in zip(seen.xyxy[here].tolist(), self.kind[here], strict=False):
                canvas.ellipse(corners, ('#d0d040', '#9040a0', '#308030')[kind])
            picture.save(path := folder / image.file_name)
            images.append(replace(image, path=path))
        return with_digests(given.replace(images=tuple(images)))

    def write_run(self, root):
        """``root/photos``, and the finished run ``root/run``, whose model has no weights."""
        given, folder = self.write_photos(root / 'photos'), RunFolder(root / 'run')
        findings = replace(self.findings, given=given, images=(root / 'photos').resolve())
        about = dict(
            categories=[dict(id=each.id, name=each.name) for each in given.categories],
            thresholds=asdict(findings.thresholds),
        )
        with writing(folder, 'complete', folder.all_of_a_run(), []):
            findings.save(folder.draft.findings)
            folder.draft.config.write_text('')
            folder.draft.detector_config.write_text('')
            metadata = dict(mmcompletr=json.dumps(about))
            safetensors.numpy.save_file({'none': np.zeros(1)}, folder.draft.weights, metadata)
            write_assessment(Assessment.of(findings), folder)
        return folder.root

    def objects_in(self, file_name, bbox):
        """As a report wants them."""
        boxes = self.truth.boxes[self.truth.boxes.image == int(file_name.removesuffix('.png'))]
        centres = boxes.xywh[:, :2] + SIDE / 2 - bbox[:2]
        boxes = boxes[((centres >= 0) & (centres < bbox[2:])).all(axis=1)]
        return [(box.class_name, box.xywh) for box in NamedBox.all_of(boxes, CLASSES)]

    def class_in(self, question):
        objects = self.objects_in(question.file_name, question.bbox)
        return objects[0][0] if objects else None

    def decide(self, question):
        """The event of a right answer."""
        seen = dict(photo=question.file_name, box=question.box, bbox=question.bbox)
        seen['class_id'], name = question.class_id, self.class_in(question)
        if name is None:
            return Reject(**seen)
        return Accept(**seen) if name == question.class_name else Relabel(**seen, to=name)
