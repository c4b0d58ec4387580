// What a person can say, as the events of `mmcompletr.labeling.events`.

const random = (bytes) => [...crypto.getRandomValues(new Uint8Array(bytes))];
export const newId = () =>
  random(8)
    .map((byte) => byte.toString(16).padStart(2, '0'))
    .join('');
const newBoxId = () => random(6).reduce((id, byte) => 256 * id + byte) || 1;

export const event = (type, fields) => ({ type, id: newId(), ...fields });
export const onPhoto = ({ name, digest }) => ({ photo: name, ...(digest && { digest }) });

// It says what the person saw, and so holds whatever becomes of the box.
function onBox(type, photo, { id, class: classId, bbox, crowd }, more) {
  const seen = { box: id, class: classId, bbox, ...(crowd && { crowd }) };
  return event(type, { ...onPhoto(photo), ...seen, ...more });
}

export const drawing = (photo, box, more) => onBox('draw', photo, { ...box, id: newBoxId() }, more);
export const accepting = (photo, box, more) => onBox('accept', photo, box, more);
export const rejecting = (photo, box, more) => onBox('reject', photo, box, more);
export const withdrawing = (photo, box, more) => onBox('withdraw', photo, box, more);
export const moving = (photo, box, to, more) => onBox('move', photo, box, { to, ...more });
export const relabelling = (photo, box, to, more) => onBox('relabel', photo, box, { to, ...more });

// Of one class, or with null of all.
export const declaring = (photo, classId, value) =>
  event('complete', { ...onPhoto(photo), class: classId, value });

// The name alone may once have been the id of another class.
export const naming = (name) =>
  event('add_class', { class: `${name}~${newId().slice(0, 4)}`, name });

// The target is an event's id or a gesture.
export const undoing = (target) => event('undo', { target });

// Those that no undo has taken back, which may be undos of earlier events than these.
export function inForce(events) {
  const own = new Set(events.flatMap(({ id, gesture }) => [id, gesture]));
  const undone = new Set();
  const holds = ({ type, id, gesture, target }) => {
    if (undone.has(id) || undone.has(gesture)) return false;
    if (type === 'undo') undone.add(target);
    return type !== 'undo' || !own.has(target);
  };
  return events.toReversed().filter(holds).reverse();
}
