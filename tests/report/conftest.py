import numpy as np
import PIL.Image
import pytest

from mmcompletr.annotations import Annotations, Boxes, Category, Image, Origin
from mmcompletr.apis.results import write_assessment
from mmcompletr.fusion import Consensus
from mmcompletr.labeling.assessment import Assessment
from mmcompletr.labeling.findings import Findings
from mmcompletr.labeling.result import Completion
from mmcompletr.labeling.thresholds import Thresholds
from mmcompletr.runs.folder import RunFolder
from mmcompletr.runs.photos import with_digests
from mmcompletr.runs.publishing import writing
from tests.pages import Stage, new_tab


@pytest.fixture
def out(tmp_path):
    return tmp_path / 'out'


@pytest.fixture
def completion(tmp_path):
    """Two images. The second is in more doubt: at a threshold of 0.5, it has 0.52 and 0.45."""
    images = []
    for i, name in enumerate(['sure.png', 'doubtful.png'], 1):
        PIL.Image.new('RGB', (400, 300), (0, 40 * i, 0)).save(tmp_path / name)
        images.append(Image(i, name, 400, 300, path=tmp_path / name))
    given = Annotations(
        tuple(images),
        (Category(1, 'pear'), Category(2, 'fig')),
        Boxes.of([20, 20, 60, 60], image=1),
    )
    found = Boxes.of(
        [
            [20, 20, 60, 60],
            [120.126, 20, 60, 60],
            [220, 20, 60, 60],
            [20, 120, 60, 60],
            [170, 120, 60, 60],
        ],
        image=[0, 1, 1, 1, 1],
        label=[0, 0, 0, 0, 1],
        score=[0.99, 0.52, 0.45, 0.7, 0.9],
        origin=Origin.COMPLETED,
    )
    return Completion(given, found, Thresholds((0.5, 0.6), 'estimated', 31, 27, 0.87))


@pytest.fixture
def run(completion, tmp_path):
    """The folder of a prediction, which holds all that a session needs."""
    folder, given = RunFolder(tmp_path / 'run'), with_digests(completion.given)
    findings = Findings(given, completion.found, completion.thresholds, images=tmp_path)
    with writing(folder, 'predict', folder.all_of_a_run(), []):
        findings.save(folder.draft.findings)
        write_assessment(Assessment.of(findings), folder)
    return folder.root


@pytest.fixture
def consensus():
    """Of a pear and a fig, Ann draws both. Bob calls the pear a fig, and adds a stray pear."""
    pear, fig, stray = [0, 0, 10, 10], [20, 0, 10, 10], [40, 0, 10, 10]
    labels = Annotations(
        (Image(1, 'a.jpg', 50, 10, size_is_extent=True),),
        (Category(1, 'pear'), Category(2, 'fig')),
        Boxes.of([pear, fig, pear, stray], label=[0, 1, 1, 0], annotator=[0, 0, 1, 1]),
        annotators=('Ann', '<script>Bob'),
    )
    objects = Boxes.of(
        [pear, fig, stray],
        label=[0, 1, 0],
        score=[0.9, 0.7, 0.2],
        origin=Origin.FUSED,
    )
    alone = Consensus.of_drawn(labels.replace(boxes=objects))
    members = np.array([0, 1, 0, 2])
    return Consensus(
        labels, objects, alone.soft_labels, alone.weights, objects.score > 0.5, members
    )


@pytest.fixture
def page(browser):
    """A file that fails to load fails the test, and so does any use of the network."""
    failed = []
    with new_tab(browser, lambda url: url.startswith(('file:', 'blob:')), offline=True) as page:
        page.on('requestfailed', lambda r: 'ABORTED' in r.failure or failed.append(r.url))
        yield page
    assert not failed


@pytest.fixture
def stage(page):
    return Stage(page, 400)
