// What a rater has entered and the app has not acknowledged yet.
//
// Each change is written to the browser's storage at once, sent as a draft shortly after, and forgotten when the
// app has it. So a reload, a closed tab or a cut network loses nothing. Work is filed under its rater's name, and
// is shown and sent only while that rater is the one using the browser. It is never saved without them.
const DRAFT_DELAY = 400;
const RETRY_DELAY = 3000;
const DRAFT_PATIENCE = 5000;
const KEPT_FOR = 30 * 24 * 3600 * 1000;
// Several apps can share one host, under different paths.
const STORAGE_PREFIX = `medreview unsent ${location.pathname} `;
const unsent = new Map();
const refused = new WeakSet();
let lastRound = Promise.resolve();
let nextRound, deliveryTimer;
let isPaused = false;
let canStore = true;

const keyOf = ({ rater, audit, position }) => STORAGE_PREFIX + JSON.stringify([rater, audit, position]);
const currentRater = () => element.querySelector("#header [data-rater]")?.dataset.rater;

// A browser can refuse its storage: in a frame of another site, or when it is full.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    canStore = false;
  }
}

function keep(draft) {
  const work = { ...draft, at: Date.now() };
  unsent.set(keyOf(work), work);
  withStorage((storage) => storage.setItem(keyOf(work), JSON.stringify(work)));
  deliverAfter(DRAFT_DELAY);
}

// Later work on the same output stays, whether this tab or another has entered it.
function forget(work) {
  const key = keyOf(work);
  if (unsent.get(key) === work) unsent.delete(key);
  withStorage((storage) => storage.getItem(key) === JSON.stringify(work) && storage.removeItem(key));
}

function deliverAfter(delay) {
  clearTimeout(deliveryTimer);
  deliveryTimer = setTimeout(deliver, delay);
}

// Send this rater's work. One round is on its way at a time, and all who ask meanwhile share the next, so that
// requests do not pile up on a network that hangs. Resolves to the work that the app has answered for.
function deliver() {
  clearTimeout(deliveryTimer);
  nextRound ??= lastRound.then(() => {
    nextRound = undefined;
    return sendRound();
  });
  return (lastRound = nextRound);
}

async function sendRound() {
  const answered = [];
  const waiting = [...unsent.values()].filter((work) => work.rater === currentRater() && !refused.has(work));
  for (const work of waiting) {
    if (isPaused) break;
    const waited = Math.max(0, Date.now() - work.at) / 1000;
    const options = { signal: AbortSignal.timeout(DRAFT_PATIENCE), keepalive: document.hidden };
    const reply = await ask("act/keep_draft", { ...work, waited }, options);
    const isCutOff = !reply.status || reply.status >= 500;
    view.querySelector("[data-cut-off]")?.toggleAttribute("hidden", !isCutOff);
    if (isCutOff) {
      deliverAfter(RETRY_DELAY);
      break;
    }
    if (reply.error) {
      // It stays in the browser, and is offered again after an edit, a reload or a pause in saving.
      refused.add(work);
      // What a refused save has said matters more, so it stays.
      if (isRating() && keyOf(work) === keyOf(place()) && !isComplaining()) complain(reply.error);
      continue;
    }
    forget(work);
    // The app has a message only where it has kept later work instead.
    if (reply.message) say(reply.message);
    answered.push({ key: keyOf(work), isOutdated: Boolean(reply.message) });
  }
  return answered;
}

// Nothing is on its way once this resolves, and nothing is sent until `resumeDelivery`.
async function pauseDelivery() {
  isPaused = true;
  await lastRound;
}

function resumeDelivery() {
  isPaused = false;
  return deliver();
}

withStorage((storage) => {
  for (const key of Object.keys(storage).filter((name) => name.startsWith(STORAGE_PREFIX))) {
    const work = JSON.parse(storage.getItem(key));
    if (Date.now() - work.at < KEPT_FOR) unsent.set(key, work);
    else storage.removeItem(key);
  }
});

element.addEventListener("can-save", () => {
  for (const work of unsent.values()) refused.delete(work);
  deliver();
});

// A rater who closes the tab may go on at another device, so the last keys are sent at once.
document.addEventListener("visibilitychange", deliver);
addEventListener("beforeunload", (event) => !canStore && unsent.size && event.preventDefault());
