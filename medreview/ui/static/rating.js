// The rating page: its form, its buttons and its keys. It follows shell.js and the page's parts, in one scope.
const SAVE_PATIENCE = 30_000;
const SLOW_REPLY = 2000;
// After this many milliseconds the rater has begun to read, and the page is not exchanged for another.
const FIRST_GLANCE = 1500;
const desk = () => view.querySelector("[data-desk]");
const isRating = () => desk()?.id === "rating";
const isComplaining = () => !desk().querySelector("[data-problem]").hidden;
const scales = () => [...view.querySelectorAll("fieldset[data-dimension]")];
let shownAt, isEdited, busy, typed, typingTimer;

// What this tab shows. A save names it, so that it cannot land on another tab's output.
function place() {
  const { audit, position, rater, hunting } = desk().dataset;
  return { audit, rater, position: position === undefined ? null : Number(position), hunting: hunting !== undefined };
}

function readForm() {
  const points = scales().map((scale) => [scale.dataset.dimension, scale.querySelector(":checked")]);
  const { comment, harm, disputed } = desk().elements;
  return {
    scores: Object.fromEntries(points.filter(([, point]) => point).map(([name, point]) => [name, Number(point.value)])),
    comment: comment.value,
    harm: harm.checked,
    disputed: disputed.checked,
    marks: readMarks(),
  };
}

function fillForm(form) {
  for (const scale of scales()) {
    const score = form.scores[scale.dataset.dimension];
    for (const point of scale.querySelectorAll("input")) point.checked = Number(point.value) === score;
  }
  const { comment, harm, disputed } = desk().elements;
  [comment.value, harm.checked, disputed.checked] = [form.comment, form.harm, form.disputed];
  setMarks(form.marks);
}

function complain(text, tone = "bad") {
  const problem = desk().querySelector("[data-problem]");
  problem.textContent = text ?? "";
  problem.className = `note ${tone}`;
  problem.hidden = !text;
  if (text) problem.parentElement.scrollIntoView({ block: "nearest" });
}

// The current scale is the one that a digit scores.
function makeCurrent(scale, reveal = true) {
  for (const other of scales()) other.classList.toggle("current", other === scale);
  if (reveal) scale?.scrollIntoView({ block: "nearest" });
  typed = "";
  clearTimeout(typingTimer);
}

function move(step) {
  const all = scales();
  const at = all.findIndex((scale) => scale.classList.contains("current"));
  makeCurrent(all[Math.max(0, (at < 0 ? all.length : at) + step)]);
}

function typeDigit(digit) {
  const scale = view.querySelector("fieldset.current");
  const points = [...(scale?.querySelectorAll("input") ?? [])];
  const wanted = (typed || (digit === "." ? "0" : "")) + digit;
  const point = points.find((input) => input.value === wanted);
  const couldGrow = points.some((input) => input.value !== wanted && input.value.startsWith(wanted));
  if (!point && !couldGrow) return;
  if (point) point.checked = true;
  changed();
  if (!couldGrow) return move(1);
  // On a scale that reaches 10, a 1 may be the start of it. After a decimal point, a digit must follow.
  typed = wanted;
  clearTimeout(typingTimer);
  if (digit !== ".") typingTimer = setTimeout(() => move(1), 700);
}

function changed() {
  isEdited = true;
  complain();
  view.querySelector("[data-unsaved]")?.removeAttribute("hidden");
  keep({ ...place(), form: readForm() });
}

// `settles` says that the action takes the place of what has been entered, as a save does.
async function send(action, fields, { settles = false, failure = "" } = {}) {
  if (busy) return;
  busy = true;
  const [from, entered] = [desk(), unsent.get(keyOf(fields))];
  from.ariaBusy = "true";
  const waiting = from.querySelector("[data-waiting]");
  const slow = setTimeout(() => waiting?.removeAttribute("hidden"), SLOW_REPLY);
  if (!settles) await deliver();
  await pauseDelivery(); // An older draft must not arrive after the save.
  const reply = await ask(`act/${action}`, fields, { signal: AbortSignal.timeout(SAVE_PATIENCE) });
  clearTimeout(slow);
  waiting?.setAttribute("hidden", "");
  busy = false;
  from.ariaBusy = "false";
  if (settles && entered && !reply.error) forget(entered);
  resumeDelivery();
  if (!from.isConnected) return reply.error && say(failure + reply.error);
  if (reply.error) return complain(failure + reply.error);
  say(reply.message);
  if (reply.html) paint(reply.html);
}

function save(changes = {}) {
  const missing = scales().find((scale) => !scale.querySelector(":checked"));
  if (missing && !changes.skip_reason) {
    complain(`Choose a score for ${missing.querySelector("b").textContent.toLowerCase()} first.`);
    return makeCurrent(missing);
  }
  const fields = { ...place(), form: { ...readForm(), ...changes }, seconds: (performance.now() - shownAt) / 1000 };
  send("save_rating", fields, { settles: true, failure: "Not saved; your answers are still here. " });
}

// What a button does, by its `data-do`. Each is given the button's data.
const BUTTONS = {
  next: () => load(),
  skip: ({ reason }) => save({ scores: {}, skip_reason: reason }),
  back: () => send("go_back", place()),
  revise: () => send("revise", place()),
  discard: () => send("discard_change", place(), { settles: true }),
  dispute: () => send("dispute_key", place()),
  front: ({ name }) => bringToFront(name),
  hit: ({ step }) => showHit(Number(step), ""),
  passage: ({ number }) => showPassage(Number(number)),
  mark: ({ kind }) => addMark(kind),
  edit: ({ number }) => {
    editMark(marks[number]);
    showStretch(marks[number]);
  },
  remove: () => removeMark(),
  done: () => closeMark(),
  cancel: () => dropChoice(),
};
const PANE_KEYS = { t: "input", o: "output", r: "reference" };

function press(key, within) {
  const control = [...within.querySelectorAll("[data-key]")].find(
    (candidate) =>
      candidate.dataset.key === key &&
      candidate.closest("dialog") === within.closest("dialog") &&
      !candidate.closest("[hidden]"),
  );
  if (control) isForTyping(control) ? control.focus() : control.click();
  return control;
}

const isForTyping = (control) => control.matches("textarea, [type=text], [type=search]");

function focusScores() {
  dropChoice();
  desk().focus({ preventScroll: true });
}

function focusText(name) {
  if (!isInSight(name)) bringToFront(name);
  paneNamed(name)?.focus({ preventScroll: true });
}

// Whether the key was one of ours. In a box, only Enter and Esc can be; and Enter there never saves the rating.
function handleKeyInBox({ key, target, shiftKey }) {
  if (key === "Enter" && target.matches("[data-search]")) showHit(shiftKey ? -1 : 1, "");
  else if (key === "Escape" && !target.matches("[name=note]")) focusScores();
  else if ((key === "Enter" || key === "Escape") && target.matches("[name=note]")) closeMark();
  else return false;
  return true;
}

// Whether the key was one of ours. Any other letter or digit does nothing, since it may be the start of a note.
function handleKeyInMark({ key, target }) {
  if (key === "Enter" || key === "Escape") closeMark();
  else if (key === "Delete" || key === "Backspace") removeMark();
  else if (key.toLowerCase() === "n") desk().elements.note.focus();
  else if (key === " " && !target.matches("button")) desk().elements.serious.click();
  else return key.length === 1 && key !== " ";
  return true;
}

// Whether the key was one of ours.
function handleKey(event) {
  const { key, target } = event;
  const opened = view.querySelector("dialog[open]");
  if (opened) return press(key, opened);
  if (key === "Enter" && target.matches("button, a, summary")) return false;
  if (!isRating()) return press(key.toLowerCase(), desk());
  if (isForTyping(target)) return handleKeyInBox(event);
  if (openMark) return handleKeyInMark(event);
  const text = target.dataset.pane !== "reference" && textNamed(target.dataset.pane);
  if (key === "Enter") save();
  else if (key === "Escape") focusScores();
  else if (/^[\d.,]$/.test(key)) typeDigit(key.replace(",", "."));
  else if (text && key.startsWith("Arrow")) chooseByArrow(text, event);
  else if (key.toLowerCase() === "p") showPassage(passageNumber + 1);
  else if (key.toLowerCase() in PANE_KEYS) focusText(PANE_KEYS[key.toLowerCase()]);
  else if (target.dataset.pane) return press(key.toLowerCase(), desk());
  else if (key === "ArrowUp" || key === "ArrowDown") move(key === "ArrowUp" ? -1 : 1);
  else if (key === " " && target === desk()) scrollPage(event.shiftKey ? -1 : 1);
  else return press(key.toLowerCase(), desk());
  return true;
}

document.addEventListener("keydown", (event) => {
  if (!desk() || dialog.open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  // A key that is held down, or pressed while the next page is coming, would act on an output that has not been read.
  const isLeaving = busy || view.ariaBusy === "true";
  const unwanted = isLeaving || (event.repeat && !isForTyping(event.target) && /^(\w|Enter)$/.test(event.key));
  if ((unwanted && event.key !== "Tab") || handleKey(event)) event.preventDefault();
});

view.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-desk] button[type=button]");
  if (!button) return;
  button.closest("dialog")?.close();
  desk().focus({ preventScroll: true });
  if (button.dataset.opens) part(button.dataset.opens).showModal();
  BUTTONS[button.dataset.do]?.(button.dataset);
});

view.addEventListener("input", ({ target }) => {
  if (target.form?.id !== "rating" || target.matches("[data-search]")) return;
  changed();
  if (target.type === "radio") makeCurrent(scales()[scales().indexOf(target.closest("fieldset")) + 1], false);
});

view.addEventListener("submit", (event) => {
  if (event.target.id !== "rating") return;
  event.preventDefault();
  save();
});

function beginRating() {
  const kept = unsent.get(keyOf(place()));
  view.querySelector("[data-old-browser]").hidden = Boolean(CSS.highlights);
  // A touch screen gets no hints about keys. rating.css hides the others, but cannot reach a placeholder.
  const { comment } = desk().elements;
  if (!matchMedia("(hover: none)").matches) comment.placeholder = comment.dataset.withKeys;
  setMarks(JSON.parse(desk().dataset.marks));
  if (kept) fillForm(kept.form);
  if (kept) view.querySelector("[data-unsaved]")?.removeAttribute("hidden");
  keepPlaceInSource();
  makeCurrent(scales().find((scale) => !scale.querySelector(":checked")) ?? scales()[0], false);
}

// The queue chose this page without knowing of work on other outputs, so it is asked again once it has that.
async function deliverLeftovers() {
  const [shown, isQueue] = [view.firstElementChild, new URLSearchParams(location.search).get("page") === "review"];
  const here = isRating() && keyOf(place());
  const answered = await resumeDelivery();
  const isUnread = !isRating() || (!isEdited && !chosen && performance.now() - shownAt < FIRST_GLANCE);
  const isOutOfDate = answered.some(({ key, isOutdated }) => key !== here || isOutdated);
  if (isQueue && shown.isConnected && !busy && isUnread && isOutOfDate) load();
}

element.addEventListener("can-save", () => {
  if (isRating() && isComplaining()) complain("The app can save again. Press Save when you are ready.", "warn");
});

hooks.leaving = () => deliver().then(pauseDelivery);
hooks.shown = () => {
  [shownAt, isEdited] = [performance.now(), false];
  if (isRating()) beginRating();
  deliverLeftovers();
};
