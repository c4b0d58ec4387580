"""In SAM's place: whatever is bright, and joined to the prompt, is the object."""

import numpy as np
from scipy import ndimage

from mmcompletr.features.sam import STRIDES, Sam


def stand_in_for_sam(monkeypatch):
    """Returns a list that gets the size of each tile that is encoded."""
    encoded = []

    def extract(_, pixels):
        height, width = pixels.shape[:2]
        encoded.append((width, height))
        bright = pixels.max(axis=2)
        return [bright.reshape(-1, n, width // n, n).mean(axis=(1, 3)) for n in STRIDES]

    def decode(_, arrays, window, corners, clicks):
        left, top, right, bottom = window // STRIDES[0]
        logits = (arrays['fine'][top:bottom, left:right] - 150) / 5
        point = clicks[0, :2] if corners is None else corners.reshape(2, 2).mean(axis=0)
        x, y = ((point - window[:2]) // STRIDES[0]).astype(int)
        blobs = ndimage.label(logits > 0)[0]
        return np.stack([np.where(blobs == blobs[y, x], logits, -abs(logits))] * 3), np.ones(3)

    monkeypatch.setattr(Sam, 'extract', extract)
    monkeypatch.setattr(Sam, 'decode', decode)
    monkeypatch.setattr(Sam, 'settings', lambda *_: f'stand-in {id(encoded)}')
    monkeypatch.setattr('mmcompletr.apis.outlining.model_folder', lambda name: None)
    return encoded
