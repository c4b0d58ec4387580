"""A Label Studio project's controls and labels, and boxes in its terms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

from ..annotations import Annotations, Category, Image, InputError
from ..formats.label_studio import Json, read_annotation, results_of
from ..formats.markup import parse_xml
from ..formats.values import expect, text
from ..formats.writing import plain_boxes


@dataclass(frozen=True)
class LabellingInterface:
    """The part of a project's interface in which people draw boxes.

    Attributes:
        config: The names of the controls, under the keys that ``formats.label_studio`` uses.
        class_of: For each label as results spell it, the run's class or else a new one.
        label_of: For each class that the project has, its label.
    """

    config: dict[str, str]
    class_of: dict[str, str]
    label_of: dict[str, str]

    @classmethod
    def parse(cls, markup: str, class_names: Sequence[str]) -> LabellingInterface:
        """Of several controls for boxes, the one that has most of ``class_names`` is meant."""
        root = parse_xml(markup.encode(), 'The labelling interface')
        options = [cls._of(control, config, class_names) for control, config in _controls(root)]
        if not options:
            raise InputError(
                'The labelling interface needs an <Image> with <RectangleLabels>, or with '
                '<Rectangle> and <Labels>.'
            )
        return max(options, key=lambda option: len(option.label_of.keys() & set(class_names)))

    @classmethod
    def _of(
        cls, control: Element, config: dict[str, str], class_names: Sequence[str]
    ) -> LabellingInterface:
        spellings = {name.casefold(): name for name in class_names} | {n: n for n in class_names}
        class_of = {}
        for label in control.iter('label'):
            value, alias = label.get('value', ''), label.get('alias', '')
            names = [value, alias, *map(str.strip, label.get('predicted_values', '').split(','))]
            known = (spellings.get(name) or spellings.get(name.casefold()) for name in names)
            class_of[alias or value] = next(filter(None, known), value)
        return cls(config, class_of, {name: label for label, name in reversed(class_of.items())})

    def image_name(self, task: Json) -> str:
        key = self.config['image_key']
        return text(expect(task.get('data'), dict, 'data').get(key), f'data.{key}')

    def results(self, labels: Annotations, id_prefix: str) -> list[Json]:
        """The regions for the boxes of one image, all of whose classes the project must have."""
        return [
            result
            for position, box in enumerate(plain_boxes(labels))
            for result in results_of(
                box,
                f'{id_prefix}-{position}',
                self.label_of[labels.class_names[box.label]],
                labels.images[0],
                self.config,
            )
        ]

    def read(self, annotation: Json, image: Image) -> Annotations:
        """The boxes that someone drew or kept with this control, under the run's class names."""
        own = self.config['from_name'], self.config.get('rectangle_name')
        results = [result for result in results_in(annotation) if result.get('from_name') in own]
        labels = read_annotation({'result': results}, image)
        names = (self.class_of.get(name, name) for name in labels.class_names)
        return labels.replace(categories=tuple(Category(*pair) for pair in enumerate(names)))


def results_in(annotation: Json) -> list[Json]:
    results: list[Any] = expect(annotation.get('result'), list, 'result')
    return [expect(result, dict, 'each result') for result in results]


def _controls(root: Element) -> Iterable[tuple[Element, dict[str, str]]]:
    """Each control that gives a box its label, with the names that lead to it."""
    for image in root.iter('image'):
        name = image.get('name', '')
        config = {'image_key': image.get('value', '').removeprefix('$'), 'to_name': name}
        on_image = [node for node in root.iter() if name in node.get('toname', '').split(',')]
        rectangle = next((node for node in on_image if node.tag == 'rectangle'), None)
        for control in on_image:
            named = config | {'from_name': control.get('name', '')}
            if control.tag == 'rectanglelabels':
                yield control, named
            elif control.tag == 'labels' and rectangle is not None:
                yield control, named | {'rectangle_name': rectangle.get('name', '')}
