// Long documents on the rating page: which text is in front, the place in the source, and the search.
//
// A pane that is not in front is hidden with `visibility`, so it keeps its own scroll.
// Colouring every "e" of a long text would stall the page. The count and the arrows still cover them all.
const MOST_COLOURED_HITS = 500;
let lastSource = { string: null, top: 0 };
let hits = [];
let hitNumber = 0;

const paneNamed = (name) => view.querySelector(`[data-pane="${name}"]`);
const isInSight = (name) => Boolean(textNamed(name)) && getComputedStyle(textNamed(name).pane).visibility === "visible";

function bringToFront(name) {
  if (!paneNamed(name) || desk().dataset.front === name) return;
  desk().dataset.front = name;
  for (const tab of view.querySelectorAll("[data-do=front]")) tab.ariaPressed = String(tab.dataset.name === name);
  search();
}

function showStretch(stretch) {
  if (!isInSight(stretch.text)) bringToFront(stretch.text);
  scrollToStretch(stretch);
}

function scrollPage(direction) {
  const pane = paneNamed(desk().dataset.front);
  pane.scrollBy({ top: direction * 0.85 * pane.clientHeight, behavior: "smooth" });
}

// Another model's output for the same source opens at the same place in it, with the output in front.
function keepPlaceInSource() {
  const source = paneNamed("input");
  const string = source.querySelector("[data-text]")?.textContent;
  hits = [];
  if (string !== lastSource.string) return (lastSource = { string, top: 0 });
  source.scrollTop = lastSource.top;
  if (!isInSight("output")) bringToFront("output");
}

// Look through the texts that are in sight, whatever the case and the spacing.
function search() {
  const words = view.querySelector("[data-search]")?.value.trim() ?? "";
  const escaped = words.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
  const names = words ? ["input", "reference", "output"].filter(isInSight) : [];
  hits = names.flatMap((name) =>
    [...textNamed(name).string.matchAll(new RegExp(escaped, "giu"))].map((hit) => ({
      text: name,
      start: hit.index,
      end: hit.index + hit[0].length,
    })),
  );
  hitNumber = 0;
  highlight("hit", hits.slice(0, MOST_COLOURED_HITS), 2);
  showHit(0, words ? "None" : "");
}

function showHit(step, otherwise = "None") {
  hitNumber = hits.length && (hitNumber + step + hits.length) % hits.length;
  const hit = hits[hitNumber];
  const count = view.querySelector("[data-hits]");
  if (count) count.textContent = hit ? `${hitNumber + 1} of ${hits.length}` : otherwise;
  highlight("current-hit", hit ? [hit] : [], 3);
  if (hit) scrollToStretch(hit);
}

view.addEventListener("input", ({ target }) => target.matches("[data-search]") && search());

// Scroll events do not bubble, so this one is caught on its way down.
view.addEventListener(
  "scroll",
  ({ target }) => {
    if (target.dataset.pane === "input") lastSource.top = target.scrollTop;
  },
  true,
);

// Turning a tablet changes how many texts are in sight. Words that are chosen must stay in sight, and an
// output that now has a pane of its own has no tab to be in front with.
matchMedia("(orientation: portrait)").addEventListener("change", () => {
  const tab = view.querySelector("[data-do=front][aria-pressed=true]");
  if (tab && !tab.offsetParent) bringToFront("input");
  if (tab && chosen) showStretch(chosen);
});
