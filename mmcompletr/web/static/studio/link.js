// Talking to the server. A step shows at once, and counts as saved only when the server says so.

import { changed, data, toast } from '../shared/dom.js';
import { newId } from '../shared/events.js';

export const RETRY_MILLISECONDS = 1000;
// `unsaved` are steps, each a list of events. `saved` are events that no sheet has brought back yet.
// `trouble` says why nothing can be saved at present.
export const link = { unsaved: [], saved: [], saving: null, trouble: null, whenSaved: () => {} };
const TROUBLES = data.isOwner
  ? {
      0: `The server does not answer. Start the studio again, with --port ${data.port}.`,
      401: 'The studio has started again. Open its new address in another tab.',
      409: 'Another run, or a guest’s link, is open at this address now. Open your own again.',
    }
  : {
      0: 'The server does not answer. Ask its owner to start it again.',
      401: 'Your link does not hold any more. Ask the owner for a new one.',
      409: 'Another link is open at this address now. Open your own again.',
    };

// The server has understood a request, and will never grant it.
class Refusal extends Error {}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export async function call(route, body = {}) {
  const headers = { 'Content-Type': 'application/json', 'X-Run': data.key };
  const request = fetch(`api/${route}`, { method: 'POST', headers, body: JSON.stringify(body) });
  const response = await request.catch(() => Promise.reject(new Error(TROUBLES[0])));
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  const failed = `The server failed (${response.status}): see its terminal.`;
  const text = typeof detail === 'string' ? detail : failed;
  if ([400, 413, 422].includes(response.status)) throw new Refusal(text);
  throw new Error(TROUBLES[response.status] ?? text);
}

// For what a person asked for: a failure is shown, and gives undefined.
export async function attempt(route, body) {
  if (!link.trouble) await link.saving;
  return call(route, body).catch((error) => toast(error.message));
}

// What this browser keeps for this run and person. Without it, a tab still keeps its own work.
export const kept = {
  get: (name) => JSON.parse(localStorage.getItem(`${data.key}/${name}`)),
  set(name, value) {
    try {
      if (value) localStorage.setItem(`${data.key}/${name}`, JSON.stringify(value));
      else localStorage.removeItem(`${data.key}/${name}`);
    } catch {
      // The storage is full.
    }
  },
};

const OUTBOX = `unsaved/${newId()}`;
const keepUnsaved = () => kept.set(OUTBOX, link.unsaved.length && link.unsaved);

// In order, and until it works. The server skips an event that it has already.
async function saveAll() {
  while (link.unsaved.length) {
    const [events] = link.unsaved;
    try {
      await call('record', { events });
      link.saved.push(...events);
    } catch (error) {
      if (!(error instanceof Refusal)) {
        link.trouble = error.message;
        changed();
        await pause(RETRY_MILLISECONDS);
        continue;
      }
      toast(`Not saved: ${error.message}`);
    }
    link.unsaved.shift();
    link.trouble = null;
    keepUnsaved();
    link.whenSaved();
  }
  link.saving = null;
}

export function save(events) {
  link.unsaved.push(events);
  keepUnsaved();
  link.saving ??= saveAll();
}

// What other tabs could not save before they were closed.
export function saveLeftovers() {
  for (const key of Object.keys(localStorage)) {
    if (!key.startsWith(`${data.key}/unsaved/`)) continue;
    JSON.parse(localStorage.getItem(key)).forEach(save);
    localStorage.removeItem(key);
  }
}

addEventListener('beforeunload', (event) => link.unsaved.length && event.preventDefault());
