"""The second source of queries, and the decoder that decides on those of both."""

import numpy as np
import pytest
import torch
from mmdet.registry import MODELS
from mmengine.structures import InstanceData
from PIL import Image as Picture
from PIL import ImageDraw
from scipy import ndimage

from mmcompletr.annotations import Annotations, Boxes, Category, Image, InputError
from mmcompletr.apis import Completer, complete
from mmcompletr.apis.completer import load_model
from mmcompletr.evaluation import score
from mmcompletr.evaluation.matching import match_boxes
from mmcompletr.formats.images import load_image
from mmcompletr.models import OwlViTProposer, PatchDecoder
from mmcompletr.models.few_shot.decoder import Decided, Queries
from mmcompletr.models.layers.descriptions import BoxDescriber
from mmcompletr.models.layers.nesting import unnested
from mmcompletr.models.layers.two_sources import join
from mmcompletr.runs.folder import RunFolder
from tests.shapes import small_default, write_labels

COLOURS = '#f03020', '#20e040', '#3050ff'
DISTRACTOR = '#e0e0e0'


@MODELS.register_module(force=True)
class BlobProposer(torch.nn.Module):
    """Boxes every bright blob and its left third, and embeds each box as its mean colour."""

    def __init__(self, pretrained, stride=None):
        super().__init__()

    def settings(self, device):
        return 'blobs'

    def forward(self, image):
        blobs = ndimage.find_objects(ndimage.label(image.amax(dim=0).cpu() > 0.5)[0])
        boxes = [[x.start, y.start, x.stop, y.stop] for y, x in blobs]
        boxes += [[x0, y0, x0 + (x1 - x0) // 3 + 1, y1] for x0, y0, x1, y1 in boxes]
        colours = [image[:, y0:y1, x0:x1].mean(dim=(1, 2)) for x0, y0, x1, y1 in boxes]
        return image.new_tensor(boxes), torch.stack(colours).half()


@MODELS.register_module(force=True)
class BlindProposer(BlobProposer):
    """Boxes every place, so that one of its boxes fits each object, and embeds them as noise."""

    def settings(self, device):
        return 'blind'

    def forward(self, image):
        starts = torch.cartesian_prod(*(torch.arange(0.0, n - 36, 10) for n in image.shape[:0:-1]))
        rng = torch.Generator().manual_seed(int(image.sum()))
        noise = torch.randn(len(starts), 16, generator=rng)
        return torch.cat([starts, starts + 36], dim=1), noise.half()


@pytest.fixture(scope='module')
def run(tmp_path_factory, tiny_backbone):
    """Discs of 12 to 150 pixels beside white ones that nobody wants, and next to no training."""
    root, rng = tmp_path_factory.mktemp('proposer'), np.random.default_rng(0)
    places = [(10, 10, 150), *((180 + x, 10 + y, 42) for x in (0, 55) for y in (0, 55, 110))]
    places += [(20, 180, 12), (60, 175, 42), (130, 175, 42), (200, 175, 42)]
    images, parts = [], []
    for index in range(8):
        picture = Picture.fromarray(rng.integers(40, 70, (224, 294, 3), np.uint8))
        labels = rng.permutation(np.arange(len(places)) % 4)
        for (x, y, side), label in zip(places, labels, strict=True):
            colour = (*COLOURS, DISTRACTOR)[label]
            ImageDraw.Draw(picture).ellipse([x, y, x + side - 1, y + side - 1], colour)
        picture.save(path := root / f'{index}.png')
        images.append(Image(index, path.name, *picture.size, path=path))
        parts.append(Boxes.of(np.array(places)[:, [0, 1, 2, 2]], image=index, label=labels))
    boxes = Boxes.concatenate(parts)
    categories = tuple(Category(*each) for each in enumerate('rgb'))
    truth = Annotations(tuple(images), categories, boxes[boxes.label < 3])
    drawn = write_labels(truth.replace(boxes=truth.boxes[::2]), root / 'drawn.json')
    swap = "model['proposer']['type'] = 'BlobProposer'"
    config = small_default(tiny_backbone, root / 'small.py', samples=8, more=swap)
    return root, truth, complete(drawn, root, root / 'out', config=config)


def test_a_proposer_from_a_config_brings_objects_of_every_size(run):
    _, truth, completion = run
    assert score(completion.candidates, truth).ap50 > 0.95
    assert score(completion.completed, truth).recall > 0.95
    widths = completion.accepted.xywh[:, 2]
    assert all(np.isclose(widths, width, rtol=0.05).any() for width in (12, 150))


def best_f1(found, truth):
    """At the threshold that the full labels would choose."""
    (right,), _ = match_boxes(found[np.argsort(-found.score)], truth.boxes, np.array([0.5]))
    return max(2 * right.cumsum() / (np.arange(len(found)) + 1 + len(truth.boxes)), default=0)


def test_the_shipped_decoder_matters(run, monkeypatch):
    """At its one threshold, against other ways to decide at whichever threshold suits them best."""
    root, truth, _ = run
    completer = Completer(root / 'out', config=root / 'small.py')
    photos = [image.path for image in truth.images]
    shipped, untrained = score(truth.replace(boxes=completer(photos)), truth).f1, []
    for seed in range(3):
        torch.manual_seed(seed)
        completer.model.model.decoder.members = PatchDecoder().members
        untrained.append(best_f1(completer.candidates(photos), truth))
    assert shipped > np.mean(untrained) + 0.2

    def by_priors(_, queries):
        return Decided(queries.priors - 2, 9 + 0 * queries.priors, queries.corners[:, 0])

    # These scenes are so plain that the first stage ranks their boxes about as well.
    monkeypatch.setattr(PatchDecoder, 'forward', by_priors)
    assert shipped > best_f1(completer.candidates(photos), truth) - 0.05


def test_the_order_of_the_queries_changes_no_decision(run, monkeypatch):
    root, _, _ = run
    calls, decide = [], PatchDecoder.forward
    monkeypatch.setattr(
        PatchDecoder, 'forward', lambda *given: calls.append(given) or decide(*given)
    )
    Completer(root / 'out', config=root / 'small.py')(root / '0.png')
    ((decoder, queries),) = calls
    order = torch.randperm(len(queries.priors), generator=torch.Generator().manual_seed(0))
    shuffled = Queries(*(column[order] for column in queries))
    shuffled = shuffled._replace(neighbours=order.argsort()[shuffled.neighbours])
    assert len(order) > 10
    for before, after in zip(decide(decoder, queries), decide(decoder, shuffled), strict=True):
        assert torch.allclose(before[order], after, atol=1e-3)


@pytest.mark.parametrize('proposer', [None, dict(type='BlindProposer', pretrained='')])
def test_a_useless_proposer_or_none_costs_little(finished_run, tiny_backbone, tmp_path, proposer):
    run, swap = finished_run, f"model['proposer'] = {proposer and dict(proposer, _delete_=True)}"
    config = small_default(tiny_backbone, tmp_path / 'small.py', more=swap)
    completion = complete(run.labels, run.images, tmp_path / 'out', config=config)
    model = load_model(RunFolder(tmp_path / 'out'), 'cpu', config).model
    assert len(model.extractors) == 1 + bool(proposer), 'it has to be used to do harm'
    usual = score(run.completion.completed, run.truth).f1
    assert score(completion.completed, run.truth).f1 > usual - 0.05


def test_paths_arrays_and_the_cache_give_the_same_boxes(run):
    root, _, completion = run
    completer = Completer(root / 'out', config=root / 'small.py')
    both = completer.candidates([str(root / '1.png'), load_image(root / '1.png')])
    from_path, from_array = both[both.image == 0], both[both.image == 1]
    assert from_path.xywh.tolist() == from_array.xywh.tolist()
    for box in completion.accepted.xywh[completion.accepted.image == 1]:
        assert np.abs(from_path.xywh - box).max(axis=1).min() < 0.05
    with pytest.raises(InputError, match='height x width x RGB'):
        completer(np.zeros((20, 20)))


def test_a_proposer_that_misses_the_drawn_boxes_is_left_out(finished_run, monkeypatch):
    monkeypatch.setattr(OwlViTProposer, 'forward', lambda *_: pytest.fail('it was not left out'))
    assert len(Completer(finished_run.out)(finished_run.images / '0.png'))


def test_owl_vit_gives_what_its_own_processor_and_forward_pass_give(tiny_backbone):
    from transformers import OwlViTForObjectDetection, OwlViTImageProcessor

    folder = tiny_backbone.with_name('proposer')
    pixels = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    inputs = OwlViTImageProcessor(size=dict(height=64, width=64))(pixels, return_tensors='pt')
    expected = OwlViTForObjectDetection.from_pretrained(folder)(torch.tensor([[1, 2]]), **inputs)
    _, embeddings = OwlViTProposer(str(folder))(torch.tensor(pixels).permute(2, 0, 1) / 255)
    assert torch.cosine_similarity(embeddings.float(), expected.class_embeds[0]).min() > 0.99


def test_two_sources_make_one_query_of_an_object_that_both_see():
    ours = torch.tensor([[0.0, 0, 40, 40], [100, 0, 140, 40]])
    theirs = InstanceData(
        bboxes=torch.tensor([[4.0, 0, 44, 40], [200, 0, 500, 300]]),
        scores=torch.tensor([1.0, 2]).sigmoid(),
    )
    joined = join(ours, torch.tensor([-1.0, 0.5]), theirs, torch.tensor(0.75), 52, 0.45)
    assert joined.kept.sum() == 3
    assert joined.corners[joined.kept][0].tolist() == [3, 0, 43, 40]
    # A quarter of -1 and three of 1; of 0.5 and of "unseen"; and a large box is the proposer's.
    assert sorted(joined.logits[joined.kept].tolist()) == pytest.approx([-2.5, 0.5, 2], abs=1e-4)


def test_only_the_worse_of_two_nested_boxes_loses():
    corners = torch.tensor([[0.0, 0, 40, 40], [0, 0, 10, 10], [50, 0, 60, 10]])
    assert unnested(corners, torch.tensor([3.0, 1, 1])).tolist() == pytest.approx(
        [3, 0, 1], abs=1e-4
    )


def test_pooling_weighs_cells_by_the_share_that_is_covered():
    tokens = torch.arange(8.0).view(2, 4, 1)
    # The middle of the first reaches from 1.25 to 2.25 across, and the second leaves the map.
    corners = torch.tensor([[1.125, 0, 2.375, 2], [3, 1, 9, 9]])
    whole, upper, lower = BoxDescriber.pool([tokens, tokens], corners)
    assert torch.cat([whole, upper, lower], dim=1).tolist() == [
        pytest.approx([3.25, 1.25, 5.25], abs=1e-4),
        pytest.approx([7, 7, 7], abs=1e-4),
    ]
