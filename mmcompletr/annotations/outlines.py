"""The outline of an object, and COCO's two ways to write one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pycocotools.mask
import shapely
import skimage.measure
from numpy.typing import ArrayLike

from .boxes import Boxes
from .geometry import to_xywh

# Among a box's further fields: no person made its outline.
BY_MODEL = {'outlined_by': 'model'}


@dataclass(frozen=True)
class Outline:
    """A region of an image, in the same pixels as boxes. It may have several parts, and holes."""

    region: shapely.Geometry

    @classmethod
    def of(cls, extra: Mapping[str, Any] | None) -> Outline | None:
        """From the ``segmentation`` among a box's further fields, as polygons or run lengths.

        None if it holds no region, or just a rectangle: many tools write each box there again.
        """
        segmentation = extra and extra.get('segmentation')
        if not segmentation:
            return None
        try:
            if isinstance(segmentation, Mapping):
                return cls._of_run_lengths(segmentation)
            rings = [np.array(ring, float).reshape(-1, 2) for ring in segmentation]
            parts = [shapely.make_valid(shapely.Polygon(ring)) for ring in rings if len(ring) > 2]
            region = parts[0] if len(parts) == 1 else shapely.union_all(parts)
        except (KeyError, TypeError, ValueError, shapely.errors.ShapelyError):
            return None  # readers carry the field along, whatever it holds
        return cls(region) if 0 < region.area < 0.999 * region.envelope.area else None

    @classmethod
    def traced(
        cls, values: np.ndarray, origin: ArrayLike = (0, 0), step: ArrayLike = 1
    ) -> Outline | None:
        """Where a grid of values is positive, interpolated between its cells.

        Args:
            origin: The left and top of the grid in the image.
            step: The width and height of a cell.
        """
        # A mirrored border ends the region exactly at the grid's edge.
        padded = -np.abs(np.pad(values, 1, 'edge'))
        padded[1:-1, 1:-1] = values
        rings = [ring[:, ::-1] - 0.5 for ring in skimage.measure.find_contours(padded, 0)]
        lines = shapely.MultiLineString([ring * step + origin for ring in rings])
        region = shapely.make_valid(shapely.build_area(lines))
        return cls(region) if region.area else None

    @classmethod
    def _of_run_lengths(cls, encoded: Mapping[str, Any]) -> Outline | None:
        if isinstance(encoded['counts'], list):
            encoded = pycocotools.mask.frPyObjects(encoded, *encoded['size'])
        left, top, width, height = pycocotools.mask.toBbox(encoded).astype(int)
        mask = pycocotools.mask.decode(encoded)[top : top + height, left : left + width]
        return cls.traced(mask - 0.5, (left, top)) if mask.any() else None

    @property
    def parts(self) -> list[shapely.Polygon]:
        """The largest first."""
        parts = shapely.get_parts(shapely.get_parts(self.region))
        return sorted((part for part in parts if part.area), key=lambda part: -part.area)

    @property
    def segmentation(self) -> list[list[float]]:
        """As COCO's polygons, which cannot hold holes."""
        rings = (np.array(part.exterior.coords[:-1]) for part in self.parts)
        return [ring.round(2).ravel().tolist() for ring in rings]

    @property
    def xywh(self) -> np.ndarray:
        return to_xywh(np.array(self.region.bounds).round(2)).round(2)

    @property
    def area(self) -> float:
        return self.region.area

    @property
    def length(self) -> float:
        """The largest distance between the jaws of a calliper (Feret's diameter)."""
        return float(np.linalg.norm(self._hull - self._hull[:, None], axis=2).max())

    @property
    def width(self) -> float:
        """The smallest such distance. One jaw then lies along an edge of the convex hull."""
        edges = np.diff(self._hull, axis=0)
        normals = edges[:, ::-1] * (1, -1) / np.linalg.norm(edges, axis=1, keepdims=True)
        return float(np.ptp(self._hull @ normals.T, axis=0).min())

    def iou(self, other: Outline) -> float:
        shared = self.region.intersection(other.region).area
        return shared / (self.area + other.area - shared)

    @cached_property
    def _hull(self) -> np.ndarray:
        return shapely.get_coordinates(self.region.convex_hull)


def peoples_outlines(boxes: Boxes) -> np.ndarray:
    """Which objects have an outline that a person gave."""
    given = (e and BY_MODEL.keys().isdisjoint(e) and Outline.of(e) for e in boxes.extra)
    return np.array([*map(bool, given)], bool) & ~boxes.crowd
