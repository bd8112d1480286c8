// The warnings under the menu, on views and forms alike. Their causes pass, so while one is shown the app is asked
// whether it still holds. `element` gets the event "can-save" when an app that refused to save no longer does.
const WARNINGS_EVERY = 3000;

async function checkWarnings() {
  const reply = await fetch("warnings", { signal: AbortSignal.timeout(WARNINGS_EVERY) })
    .then((response) => response.json())
    .catch(() => ({}));
  const shown = element.querySelector("#warnings");
  if (!reply.html || !shown) return;
  const fresh = Object.assign(document.createElement("div"), { innerHTML: reply.html }).firstElementChild;
  // A screen reader would announce the same warning again.
  if (fresh.isEqualNode(shown)) return;
  shown.replaceWith(fresh);
  if ("cannotSave" in shown.dataset && !("cannotSave" in fresh.dataset)) element.dispatchEvent(new Event("can-save"));
}

setInterval(() => !document.hidden && element.querySelector("#warnings .note") && checkWarnings(), WARNINGS_EVERY);
