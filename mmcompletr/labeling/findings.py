"""What a model made of a dataset, kept so that answers need neither the model nor torch."""

from __future__ import annotations

import io
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..annotations import Annotations, Boxes, InputError
from ..formats import coco, read
from ..formats.files import claim_folder, json_bytes, read_json, write_atomically
from ..formats.npz import load_boxes_if_whole, save_boxes
from ..fusion import Consensus, Posteriors
from .held_out_scores import HeldOutScores
from .thresholds import Thresholds

FINDINGS_FORMAT = 1
_ABOUT, _GIVEN, _SEEN = 'findings.json', 'given.json', 'sightings.npz'
_VOTES, _CONSENSUS = 'votes.json', 'consensus.npz'
_CONSENSUS_ARRAYS = 'soft_labels', 'weights', 'accepted', 'members'


@dataclass(frozen=True, eq=False)
class Findings:
    """All of a result but what people have said of it.

    Attributes:
        given: The input, or its annotators' ``consensus``, before any decision.
        seen: One sighting for each object, with a box in ``given`` or without.
        thresholds: The model's own. A ``fixed`` one from the user takes their place.
        cache: The folder of cached features, if one was used.
        images: The folder of images.
        joined: The photos that the labels do not list, and that a review brought in.
        made_from: A fingerprint of the labels, images and settings.
        chosen: By class, the thresholds that a review kept, which take the place of all others.
        arguments: Those of ``complete``, for the report to say what to run next.
    """

    given: Annotations
    seen: Boxes
    thresholds: Thresholds
    fixed: float | None = None
    held_out_scores: HeldOutScores | None = None
    consensus: Consensus | None = None
    cache: Path | None = None
    images: Path | None = None
    joined: tuple[str, ...] = ()
    made_from: str | None = None
    chosen: Mapping[str, float] = field(default_factory=dict)
    arguments: tuple[str, ...] = ()

    def save(self, folder: Path) -> None:
        crowd = (_VOTES, _CONSENSUS) if self.consensus else ()
        claim_folder(folder, (_ABOUT, _GIVEN, _SEEN, *crowd))
        coco.write(self.given, folder / _GIVEN)
        save_boxes(self.seen, folder / _SEEN)
        if self.consensus:
            _save_consensus(self.consensus, folder)
        about = dict(
            format_version=FINDINGS_FORMAT,
            thresholds=asdict(self.thresholds),
            fixed=self.fixed,
            held_out_scores=self.held_out_scores and asdict(self.held_out_scores),
            cache=self.cache and str(self.cache),
            images=self.images and str(self.images),
            joined=self.joined,
            made_from=self.made_from,
            chosen=self.chosen,
            arguments=self.arguments,
            notes=self.given.notes,
            sources=[str(path.absolute()) for path in self.given.sources],
        )
        write_atomically(folder / _ABOUT, json_bytes(about))

    @classmethod
    def load(cls, folder: Path) -> Findings | None:
        """None if they are missing or were cut short. The images have no paths yet."""
        if not (folder / _ABOUT).exists():
            return None
        about, seen = read_json(folder / _ABOUT), load_boxes_if_whole(folder / _SEEN)
        try:
            if about['format_version'] > FINDINGS_FORMAT:
                raise InputError(f'{folder} is from a newer mmcompletr: upgrade to open it.')
            if seen is None:
                return None
            sources = tuple(map(Path, about['sources']))
            return cls(
                read(folder / _GIVEN).replace(notes=tuple(about['notes']), sources=sources),
                seen,
                Thresholds.stored(about['thresholds']),
                about['fixed'],
                about['held_out_scores'] and HeldOutScores(**about['held_out_scores']),
                _load_consensus(folder) if (folder / _VOTES).exists() else None,
                about['cache'] and Path(about['cache']),
                about['images'] and Path(about['images']),
                tuple(about['joined']),
                about['made_from'],
                about.get('chosen', {}),
                tuple(about.get('arguments', ())),
            )
        except (KeyError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(
                f'{folder} is damaged: delete it, and run `complete` again.'
            ) from error


def _save_consensus(consensus: Consensus, folder: Path) -> None:
    arrays: dict = consensus.boxes.arrays()
    arrays |= {name: getattr(consensus, name) for name in _CONSENSUS_ARRAYS}
    arrays |= consensus.posteriors.to_dict() if consensus.posteriors else {}
    np.savez(buffer := io.BytesIO(), coverage=consensus.coverage or '', **arrays)
    write_atomically(folder / _CONSENSUS, buffer.getvalue())
    coco.write(consensus.labels, folder / _VOTES)


def _load_consensus(folder: Path) -> Consensus:
    with np.load(folder / _CONSENSUS) as file:
        arrays = dict(file)
    return Consensus(
        read(folder / _VOTES),
        Boxes.of(**{name: arrays.pop(name) for name in Boxes.of().arrays() if name in arrays}),
        coverage=arrays.pop('coverage').item() or None,
        **{name: arrays.pop(name) for name in _CONSENSUS_ARRAYS},
        posteriors=Posteriors.from_dict(arrays) if arrays else None,
    )
