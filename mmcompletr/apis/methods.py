"""``methods.md``: how the labels and the counts were made, as a paragraph for a paper."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..annotations import Annotations, Origin
from ..annotations.outlines import BY_MODEL
from ..annotations.problems import counted
from ..features.pretrained import SAM
from ..formats.files import read_text, text_lines
from ..labeling.audit import OBJECTS_PER_REGION, RIGHT_IOU
from ..labeling.events import BoxEvent, Draw
from ..labeling.evidence import Evidence
from ..labeling.quality import CONFIDENCE, Quality
from ..labeling.result import Completion
from ..version import __version__

# Those that the paragraph cites are listed.
_REFERENCES = {
    'Angelopoulos et al. 2023': 'Prediction-powered inference. Science 382, 669-674.',
    'Jain et al. 2022': 'ComplETR: Reducing the cost of annotations for object detection in dense '
    'scenes with vision transformers. arXiv:2209.05654.',
    'Minderer et al. 2022': 'Simple open-vocabulary object detection with vision transformers. '
    'arXiv:2205.06230.',
    'Ohlsson 1998': 'Sequential Poisson sampling. Journal of Official Statistics 14, 149-162.',
    'Oquab et al. 2023': 'DINOv2: Learning robust visual features without supervision. '
    'arXiv:2304.07193.',
    'Ravi et al. 2024': 'SAM 2: Segment anything in images and videos. arXiv:2408.00714.',
    'Rubin 1981': 'The Bayesian bootstrap. The Annals of Statistics 9, 130-134.',
}
# By a word in a pretrained model's name.
_PAPERS = dict(dinov2='Oquab et al. 2023', owlvit='Minderer et al. 2022', sam2='Ravi et al. 2024')


def methods_text(completion: Completion, evidence: Evidence, models: Sequence[str]) -> bytes:
    """``models`` are the pretrained ones behind the boxes."""
    labels = completion.completed
    if any(extra and BY_MODEL.items() <= extra.items() for extra in labels.boxes.extra):
        models = [*models, SAM]
    on_models = _on_models(labels, models, completion.trained)
    paragraph = ' '.join([*on_models, *_on_boxes(labels, evidence), *_on_audit(completion.quality)])
    cited = [f'- {key}. {work}' for key, work in _REFERENCES.items() if key in paragraph]
    references = ['', '## References', '', *cited] if cited else []
    return text_lines(['# Methods', '', paragraph, *references])


def pretrained_in(*configs: Path) -> tuple[str, ...]:
    """The models that the first of these files names, without the folders that they lie in."""
    text = next((read_text(config) for config in configs if config.is_file()), '')
    named = (Path(name) for name in re.findall(r"\bpretrained=\s*'([^']+)'", text))
    return (*dict.fromkeys(name.name if name.anchor else name.as_posix() for name in named),)


def _on_models(labels: Annotations, models: Sequence[str], trained: bool) -> Iterator[str]:
    how = (
        'which completed the given boxes after ComplETR (Jain et al. 2022)'
        if trained
        else 'by a model that had been trained on other labels'
    )
    images, classes = (
        counted(len(labels.images), 'image'),
        ', '.join(map(_text, labels.class_names)),
    )
    yield f'Objects ({classes}) were boxed in {images} with mmcompletr {__version__}, {how}.'
    named = [
        _text(model) + ''.join(f' ({paper})' for word, paper in _PAPERS.items() if word in model)
        for model in models
    ]
    if named:
        yield f'It used these pretrained models: {", ".join(named)}.'


def _on_boxes(labels: Annotations, evidence: Evidence) -> Iterator[str]:
    boxes = Counter(labels.boxes.origin.tolist())
    fused = f"{boxes[Origin.FUSED]:,} fused from several people's, " if boxes[Origin.FUSED] else ''
    yield (
        f'Of {counted(len(labels.boxes), "box")}, {boxes[Origin.DRAWN]:,} were given or drawn, '
        f'{fused}{boxes[Origin.ACCEPTED]:,} found by the model and accepted by a person, and '
        f'{boxes[Origin.COMPLETED]:,} added by the model alone.'
    )
    said = (e for e in evidence.events if isinstance(e, BoxEvent) and not isinstance(e, Draw))
    if answers := Counter(by for by, _ in dict.fromkeys((e.by, e.box) for e in said)):
        people = (f'{_text(name) or "unnamed"}: {count:,}' for name, count in answers.items())
        total = counted(sum(answers.values()), 'answer')
        yield f'People gave {total} on single boxes ({", ".join(people)}).'


def _on_audit(quality: Quality | None) -> Iterator[str]:
    if not quality:
        yield 'The labels were not audited, so the counts are not corrected for their errors.'
        return
    yield (
        f'For an audit, the images were cut into {counted(quality.all_regions, "region")} of about '
        f'{OBJECTS_PER_REGION} objects each. Of these, {quality.regions:,} were drawn at random '
        'with known probabilities (Ohlsson 1998) and labelled in full, which gave '
        f'{counted(quality.objects, "object")}. The model did not learn from them.'
    )
    if quality.new_photos:
        yield f'No region was drawn from the {counted(quality.new_photos, "image")} added later.'
    if quality.unsearched:
        yield f'The figures leave out {counted(quality.unsearched, "image")} that it never saw.'
    totals = (f'{_text(name)} {count:,.0f}' for name, count in quality.counts.items())
    yield (
        "Counts were corrected for wrong and missing boxes by a ratio estimate on the model's "
        'probabilities, a form of prediction-powered inference (Angelopoulos et al. 2023). '
        f'{CONFIDENCE:.0%} intervals come from a Bayesian bootstrap of the regions (Rubin 1981), '
        'with random effects for classes, folders and images. At an intersection over union of '
        f'{RIGHT_IOU}, the labels have a precision of {quality.precision:.2f} and a recall of '
        f'{quality.recall:.2f}. The estimated totals are: {", ".join(totals)}.'
    )


def _text(name: str) -> str:
    """As Markdown shows it to the letter."""
    return re.sub(r'[\\`*_\[\]<>&~$]', r'\\\g<0>', ' '.join(name.split()))
