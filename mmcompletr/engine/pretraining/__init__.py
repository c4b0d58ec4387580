"""Making the default model's shipped weights, from datasets with full labels."""

from .datasets import EdgeExercises, Episodes
from .training import Pretrainer, SavePartHook, listing_collate

__all__ = ['EdgeExercises', 'Episodes', 'Pretrainer', 'SavePartHook', 'listing_collate']
