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
let delivery = Promise.resolve([]);
let deliveryTimer;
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

// Send this rater's work, after any that is on its way. Resolves to what arrived.
function deliver(options = {}) {
  clearTimeout(deliveryTimer);
  return (delivery = delivery.then(async () => {
    const arrived = [];
    let isCutOff = false;
    for (const work of [...unsent.values()].filter(({ rater }) => rater === currentRater())) {
      const reply = await ask("act/keep_draft", work, { signal: AbortSignal.timeout(DRAFT_PATIENCE), ...options });
      isCutOff = !reply.status || reply.status >= 500;
      if (isCutOff) break;
      // What the app refuses is kept, and offered again at the next page.
      if (reply.error) continue;
      forget(work);
      arrived.push(work);
    }
    if (isCutOff) deliverAfter(RETRY_DELAY);
    view.querySelector("[data-cut-off]")?.toggleAttribute("hidden", !isCutOff);
    return arrived;
  }));
}

// Nothing is on its way once this resolves, and nothing is sent until `deliver` is next called.
async function pauseDelivery() {
  clearTimeout(deliveryTimer);
  await delivery;
  clearTimeout(deliveryTimer);
}

withStorage((storage) => {
  for (const key of Object.keys(storage).filter((name) => name.startsWith(STORAGE_PREFIX))) {
    const work = JSON.parse(storage.getItem(key));
    if (Date.now() - work.at < KEPT_FOR) unsent.set(key, work);
    else storage.removeItem(key);
  }
});

// A rater who closes the tab may go on at another device, so the last keys are sent at once.
document.addEventListener("visibilitychange", () => deliver({ keepalive: document.hidden }));
addEventListener("beforeunload", (event) => !canStore && unsent.size && event.preventDefault());
