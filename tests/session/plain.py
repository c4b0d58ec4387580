"""A plain model of what people said, and a maker of random events to hold the product against it.

It shares no code with the product, and goes through the whole log for each question. Events are
JSON, as pages send them.
"""

from collections import namedtuple

Box = namedtuple('Box', 'photo id name bbox')
BOX_EVENTS = 'draw', 'accept', 'move', 'relabel', 'reject', 'withdraw'


class Plain:
    """``given`` are the boxes that the run began with, each with its class's first name."""

    def __init__(self, photos, classes, given):
        self.all_photos, self.first_classes, self.given = list(photos), list(classes), list(given)
        self.log = []

    def say(self, events):
        for event in events:
            if any(event['id'] == earlier['id'] for earlier in self.log):
                continue
            if (id := class_given(event)) and id not in self.names():
                added = {'type': 'add_class', 'class': id, 'name': id, 'by': event['by']}
                self.log.append(dict(added, id=f'{event["id"]}+', gesture=event['gesture']))
            self.log.append(event)

    @property
    def sent(self):
        return [event for event in self.log if not event['id'].endswith('+')]

    def in_force(self):
        undone, events = set(), []
        for event in reversed(self.log):
            if undone.isdisjoint([event['id'], event.get('gesture')]):
                undone.add(event.get('target', ''))
                events.insert(0, event)
        return events

    def photos(self):
        removed = {e['photo'] for e in self.in_force() if e['type'] == 'remove_photo'}
        return [photo for photo in self.all_photos if photo not in removed]

    def complete(self):
        said = {e['photo']: e['value'] for e in self.in_force() if e['type'] == 'complete'}
        return {photo for photo in self.photos() if said.get(photo)}

    def names(self):
        """By each class's id, its name now, or None if it was removed. One name is one class."""
        names = {name: name for name in self.first_classes}
        for event in self.in_force():
            if not event['type'].endswith('_class'):
                continue
            if event['type'] == 'add_class':
                names.setdefault(event['class'], event['name'])
                continue
            old, new = names.setdefault(event['class'], event['class']), event.get('name')
            if event['type'] == 'merge_class':
                new = names.setdefault(event['into'], event['into']) or old
            names = {id: new if old and name == old else name for id, name in names.items()}
        for event in self.in_force():
            if id := class_given(event):
                names.setdefault(id, id)
        return names

    def boxes(self):
        """Those that people gave, drew or accepted, and that stand."""
        events, names = self.in_force(), self.names()
        weights = next((e['weights'] for e in reversed(events) if e['type'] == 'weigh'), {})
        given = {(box.photo, box.id): box for box in self.given}
        on_boxes = [event for event in events if event['type'] in BOX_EVENTS]
        result = set()
        for key in {*given, *((event['photo'], event['box']) for event in on_boxes)}:
            history = [event for event in on_boxes if (event['photo'], event['box']) == key]
            first = given[key].bbox if key in given else history[0]['bbox']
            votes, bbox = [], first
            for event in history:
                own = dict(votes[-1:]).get(event['by'])
                if event['type'] == 'withdraw':
                    votes, bbox = [], first
                    continue
                if not votes and not (key in given and given[key].name):
                    bbox = first = event['bbox']
                vote = dict(reject=None, relabel=event.get('to'), move=own or event['class'])
                others = [] if event.get('overrule') else [v for v in votes if v[0] != event['by']]
                votes = [*others, (event['by'], vote.get(event['type'], event['class']))]
                bbox = event['to'] if event['type'] == 'move' else bbox
            # A vote for a removed class differs from one for no object.
            choices = [(who, id and (names[id] or '')) for who, id in reversed(votes)]
            support = [sum(weights.get(w, 1) for w, o in choices if o == c) for _, c in choices]
            if votes:
                name = choices[support.index(max(support))][1]
            else:
                name = key in given and names[given[key].name]
            if name and key[0] in self.photos():
                result.add(Box(*key, name, tuple(bbox)))
        return result


def class_given(event):
    key = dict(draw='class', accept='class', move='class', relabel='to').get(event['type'])
    return event.get(key)


def boxes_on(sheet, classes):
    """Those of a page's sheet that :meth:`Plain.boxes` should hold."""
    names = {each['id']: each['name'] for each in classes}
    return {
        Box(sheet['name'], box['id'], names[box['class']], tuple(box['bbox']))
        for box in sheet['boxes']
        if box['state'] in ('given', 'drawn', 'accepted')
    }


def random_step(rng, plain, sheet, classes, by):
    """The events of one action of someone who sees this sheet and these classes, stale or not."""

    def token():
        return f'{rng.getrandbits(48):x}'

    def anywhere():
        """With a centre in the photo, and so small that it is taken for no other box."""
        left, top = (rng.randrange(side - 8) for side in sheet['size'])
        return [left + 0.25, top + 0.5, rng.randrange(300, 900) / 100, 6]

    def on(box, type, **more):
        seen = {key: box[key] for key in ('class', 'bbox')}
        return dict(type=type, photo=sheet['name'], box=box['id'], **seen, **more)

    ids, new = [each['id'] for each in classes], f'kind {token()[:3]}'
    some_class, boxes = rng.choice(ids or [new]), rng.sample(sheet['boxes'], len(sheet['boxes']))
    boxes.sort(key=lambda box: 'before' not in box and rng.random() < 0.9)  # so that people clash
    drawn = {'id': rng.randrange(1, 2**48), 'class': some_class, 'bbox': anywhere()}
    box, earlier = boxes[0] if boxes else drawn, rng.choice(plain.sent[-12:] or [dict(id='none')])
    steps = [
        (6, [on(drawn, 'draw')]),
        (1, [on(drawn | {'class': new}, 'draw')]),
        (4, [on(each, rng.choice(['accept', 'reject'])) for each in boxes[:3]]),
        (4, [on(box, 'move', to=anywhere())]),
        (4, [on(box, 'relabel', to=some_class)]),
        (3, [on(box, 'reject', overrule=rng.random() < 0.3)]),
        (1, [on(box, 'withdraw')]),
        (1, [dict(type='complete', photo=sheet['name'], value=rng.random() < 0.5)]),
        (0.3, [dict(type='remove_photo', photo=sheet['name'])] * (len(plain.photos()) > 2)),
        (1, [{'type': 'add_class', 'class': new, 'name': new}]),
        (1, [{'type': 'rename_class', 'class': some_class, 'name': rng.choice([new, 'fig'])}]),
        (0.5, [{'type': 'merge_class', 'class': some_class, 'into': rng.choice(ids or [new])}]),
        (0.4, [{'type': 'remove_class', 'class': some_class}] * (len(ids) > 2)),
        (1, [{'type': 'threshold', 'class': some_class, 'score': rng.choice([None, 0.2, 0.7])}]),
        (1, [dict(type='weigh', weights={by: rng.choice([0.5, 1, 3])})]),
        (5, [dict(type='undo', target=earlier.get(rng.choice(['id', 'gesture']), 'none'))]),
    ]
    (events,), gesture = (
        rng.choices([s for _, s in steps], [weight for weight, _ in steps]),
        token(),
    )
    return [dict(event, id=token(), gesture=gesture, by=by) for event in events]
