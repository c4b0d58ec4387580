// The photos and the run's status, as the server last told them.

import { newPhoto, setPending, setSheet } from '../shared/boxes.js';
import { setClasses } from '../shared/classes.js';
import { changed, counted, toast } from '../shared/dom.js';
import { call, link, save } from './link.js';

const PICTURE_SIDES = [480, 1500, 3000, 8000];
// How long to wait before asking again, while the server is at work and while it is not.
const BUSY_MILLISECONDS = 300;
const IDLE_MILLISECONDS = 1500;
const MOST_PHOTOS = 200;
// `drafted` are events that stay on this page.
export const run = { status: null, photos: [], byName: new Map(), listing: null, drafted: [] };
// Steps and crops hold on to their photos, so one that leaves the list and returns is the same.
const everListed = new Map();
const synced = { version: '', asked: '', wake: () => {}, again: false, requests: 0 };

// Each is called with the new status, and the one before.
const listeners = [];
export const onStatus = (listener) => listeners.push(listener);

export const showPending = () =>
  setPending([...link.saved, ...link.unsaved.flat(), ...run.drafted]);

export function send(events) {
  save(events);
  showPending();
}

// A copy of a photo is `of` the photo.
export function pictureUrl(shown, pixels) {
  const { name, stamp, size } = shown.of ?? shown;
  const needed = Math.min(pixels, Math.max(...(size ?? [pixels])));
  const side = PICTURE_SIDES.find((each) => each >= needed) ?? PICTURE_SIDES.at(-1);
  // As JSON, which can spell a name that is not UTF-8.
  return `picture?${new URLSearchParams({ photo: JSON.stringify(name), stamp, side })}`;
}

export async function listPhotos(rescan) {
  const { photos, listing } = await call('photos', { rescan });
  if (listing === run.listing) return;
  const stamps = new Set(run.photos.map(({ stamp }) => stamp));
  const added = run.listing ? photos.filter(([, stamp]) => !stamps.has(stamp)).length : 0;
  run.photos = photos.map(([name, stamp], position) => {
    const key = `${stamp} ${name}`;
    if (!everListed.has(key)) everListed.set(key, newPhoto({ name, stamp }));
    return Object.assign(everListed.get(key), { position });
  });
  run.byName = new Map(run.photos.map((photo) => [photo.name, photo]));
  for (const photo of everListed.values()) {
    if (run.byName.get(photo.name) !== photo)
      setSheet(photo, { boxes: null, error: 'This photo has been removed, renamed or changed.' });
  }
  run.listing = listing;
  if (added && rescan) toast(`Found ${counted(added, 'new photo')}.`);
  refresh();
  changed();
}

// Asks for something with sheets, each of which is all about one photo, and takes those in.
export async function fetchSheets(route, body) {
  const request = (synced.requests += 1);
  const reply = await call(route, body);
  for (const sheet of reply.sheets) {
    const photo = run.byName.get(sheet.name);
    // Replies may overtake each other.
    if (photo && !(photo.request > request))
      setSheet(photo, { error: null, boxes: null, ...sheet, request });
  }
  return reply;
}

// `inSight` has the `view`, the open `photo`, other `photos`, and the ids of `boxes` to keep.
export async function sync(inSight) {
  const saved = [...link.saved];
  const names = [inSight.photo, ...inSight.photos, ...saved.map(({ photo }) => photo)];
  const asked = { ...inSight, photos: [...new Set(names.filter(Boolean))].slice(0, MOST_PHOTOS) };
  const known = JSON.stringify(asked) === synced.asked ? synced.version : '';
  const status = await fetchSheets('view', { ...asked, known });
  Object.assign(synced, { asked: JSON.stringify(asked), version: status.version });
  const before = run.status;
  run.status = status;
  setClasses(status.classes);
  link.saved.splice(0, saved.length);
  if (saved.length) showPending();
  if (status.listing !== run.listing) await listPhotos(false);
  listeners.forEach((listener) => listener(status, before ?? status, saved));
}

export function refresh() {
  synced.again = true;
  synced.wake();
}

link.whenSaved = () => {
  showPending();
  refresh();
};

export async function keepInSync(inSight) {
  for (;;) {
    synced.again = false;
    try {
      await sync(inSight());
      if (!link.unsaved.length) link.trouble = null;
    } catch (error) {
      link.trouble = error.message;
    }
    changed();
    if (synced.again && !link.trouble) continue;
    await new Promise((resolve) => {
      synced.wake = resolve;
      setTimeout(resolve, run.status?.busy ? BUSY_MILLISECONDS : IDLE_MILLISECONDS);
    });
  }
}
