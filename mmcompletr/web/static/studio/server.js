// Talking to the server. An edit shows at once, and counts as saved only when the server says so.

const RETRY_MILLISECONDS = 1000;
// `trouble` says why nothing can be saved at present. `confirmed` counts the confirmed requests.
const link = { unsaved: [], saving: null, trouble: null, confirmed: 0 };
const TROUBLES = {
  401: 'The studio has started again. Open its new address in another tab.',
  409: 'Another run is open at this address now. Start the studio on this run again.',
};
const LOST = 'The server does not answer. Start the studio again with the same command.';

// The server has understood a request, and will never grant it.
class Refusal extends Error {}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function call(route, body = {}) {
  const headers = { 'Content-Type': 'application/json', 'X-Run': data.key };
  const request = fetch(`api/${route}`, { method: 'POST', headers, body: JSON.stringify(body) });
  const response = await request.catch(() => Promise.reject(new Error(LOST)));
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  const text =
    typeof detail === 'string'
      ? detail
      : `The server failed (${response.status}): see its terminal.`;
  if ([400, 413, 422].includes(response.status)) throw new Refusal(text);
  throw new Error(TROUBLES[response.status] ?? text);
}

// For what a person asked for: a failure is shown, and gives undefined.
async function attempt(route, body) {
  await link.saving;
  try {
    return await call(route, body);
  } catch (error) {
    toast(error.message);
    return undefined;
  } finally {
    refresh();
  }
}

// In order, and until it works. Saying an edit twice does no harm.
async function saveAll() {
  while (link.unsaved.length) {
    const { route, body } = link.unsaved[0];
    try {
      await call(route, body);
    } catch (error) {
      if (!(error instanceof Refusal)) {
        link.trouble = error.message;
        changed();
        await pause(RETRY_MILLISECONDS);
        continue;
      }
      synced.version = '';
      toast(`Not saved: ${error.message}`);
    }
    link.unsaved.shift();
    link.confirmed += 1;
    link.trouble = null;
  }
  link.saving = null;
  refresh();
  changed();
}

function send(route, body) {
  link.unsaved.push({ route, body });
  link.saving ??= saveAll();
}

addEventListener('beforeunload', (event) => link.unsaved.length && event.preventDefault());
