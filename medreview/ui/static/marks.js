// Choosing words on the rating page, and marking them as errors.
//
// Mouse, touch and keys all end in `choose(stretch)`. The tray under the texts then shows one of three things:
// the marks so far, what can be done with the chosen words, or the mark that is open.
//   A click or a tap    chooses a sentence; another in it, one word; a third, all the words up to there
//   A selection         chooses exactly that
//   Arrows, in a text   ↑ ↓ move by sentence and ← → by word; with Shift they move the end alone
let marks = [];
let chosen, openMark, passages, passageNumber, isDragging, firstClick;

const tray = (name) => view.querySelector(`[data-tray="${name}"]`);
const holds = (stretch, offset) => stretch.start <= offset && offset <= stretch.end;
const isSame = (first, second) => ["text", "start", "end"].every((field) => first?.[field] === second?.[field]);

function convertMarks(list, conversion) {
  return list.map((mark) => {
    const text = textNamed(mark.text);
    return text ? { ...mark, start: text[conversion](mark.start), end: text[conversion](mark.end) } : mark;
  });
}

const readMarks = () => convertMarks(marks, "toCodePoints");

function setMarks(stored) {
  marks = convertMarks(stored, "fromCodePoints");
  choose(undefined);
}

function choose(stretch, mark) {
  [chosen, openMark] = [stretch, mark];
  const findsSimilar = chosen?.text === "output" && !mark && tray("similar");
  passages = findsSimilar ? similarPassages(chosen) : [];
  passageNumber = -1;
  drawTray();
  // A source that is behind another text keeps its place until a passage is asked for.
  if (isInSight("input")) showPassage(0);
}

function showPassage(number) {
  if (!passages.length) return;
  passageNumber = number % passages.length;
  showStretch(passages[passageNumber]);
  for (const [at, button] of [...tray("similar").children].entries()) button.ariaCurrent = String(at === passageNumber);
}

// The tray grows over the foot of the texts. If it has covered the place that was pointed at, that comes back.
function uncover(text, pointedAt) {
  const covered = pointedAt - text.pane.getBoundingClientRect().bottom;
  if (covered > 0) text.pane.scrollTop += covered + 2 * parseFloat(getComputedStyle(text.root).lineHeight);
}

// The selection goes too, or the next release of the mouse would choose it again.
function dropChoice() {
  getSelection().removeAllRanges();
  choose(undefined);
}

function addMark(kind) {
  const mark = marks.find((other) => isSame(other, chosen)) ?? { ...chosen, serious: false, note: "" };
  mark.kind = kind;
  if (!marks.includes(mark)) marks.push(mark);
  editMark(mark);
  changed();
}

function editMark(mark) {
  getSelection().removeAllRanges();
  choose({ text: mark.text, start: mark.start, end: mark.end }, mark);
  desk().elements.serious.checked = mark.serious;
  desk().elements.note.value = mark.note;
  desk().elements.serious.focus({ preventScroll: true });
}

// The words stay chosen for the keyboard, so that the arrows go on from them.
function closeMark() {
  const { text, start, end } = openMark;
  choose(undefined);
  const { pane } = textNamed(text);
  pane.resumeAt = { text, start, end };
  pane.focus({ preventScroll: true });
}

function removeMark() {
  marks = marks.filter((mark) => mark !== openMark);
  closeMark();
  changed();
}

function describe(mark) {
  return `${mark.kind[0].toUpperCase()}${mark.kind.slice(1)}${mark.serious ? ", serious" : ""}`;
}

function quoteButton(deed, number, label, stretch) {
  const button = Object.assign(document.createElement("button"), { type: "button", className: "quote" });
  Object.assign(button.dataset, { do: deed, number });
  button.append(
    Object.assign(document.createElement("b"), { textContent: label }),
    Object.assign(document.createElement("span"), { textContent: wordsOf(stretch) }),
  );
  return button;
}

function drawTray() {
  const shown = marks.filter((mark) => textNamed(mark.text));
  highlight("mark", shown.filter((mark) => !mark.serious), 1);
  highlight("serious-mark", shown.filter((mark) => mark.serious), 1);
  highlight("chosen", chosen && !openMark ? [chosen] : [], 4);
  highlight("similar", passages);
  tray("marks").hidden = Boolean(chosen);
  tray("choice").hidden = !chosen || Boolean(openMark);
  tray("mark").hidden = !openMark;
  tray("list").replaceChildren(...shown.map((mark) => quoteButton("edit", marks.indexOf(mark), describe(mark), mark)));
  if (!chosen) return;
  for (const quote of view.querySelectorAll("[data-chosen]")) quote.textContent = wordsOf(chosen);
  for (const control of view.querySelectorAll("[data-for]")) control.hidden = control.dataset.for !== chosen.text;
  if (openMark) tray("kind").textContent = describe(openMark);
  if (!tray("similar")) return;
  // They have no numbers, which would pass for keys. A digit gives a score.
  tray("similar").replaceChildren(...passages.map((passage, at) => quoteButton("passage", at, "Show", passage)));
  tray("some").hidden = !passages.length;
  tray("none").hidden = Boolean(passages.length);
}

function chooseSelection() {
  const selection = getSelection();
  const text = !selection.isCollapsed && textAround(selection.anchorNode);
  if (!text || text.name === "reference") return;
  const range = selection.getRangeAt(0);
  const start = text.offsetOf(range.startContainer, range.startOffset);
  const stretch = text.stretch(start, text.offsetOf(range.endContainer, range.endOffset));
  if (!stretch || isSame(stretch, chosen)) return;
  const foot = Math.min(text.rangeOf(stretch).getBoundingClientRect().bottom, text.pane.getBoundingClientRect().bottom);
  choose(stretch);
  uncover(text, foot);
}

function offsetAtPointer(text, { clientX, clientY }) {
  const caret = document.caretPositionFromPoint?.(clientX, clientY);
  if (caret) return text.offsetOf(caret.offsetNode, caret.offset);
  const range = document.caretRangeFromPoint(clientX, clientY); // Safari's name for the same.
  return text.offsetOf(range.startContainer, range.startOffset);
}

function chooseAt(text, offset) {
  const sentence = text.sentences.find((candidate) => holds(candidate, offset));
  const word = text.words.find((candidate) => holds(candidate, offset));
  const isInSentence = sentence && chosen?.text === text.name && holds(sentence, chosen.start) && !openMark;
  const mark = marks.findLast((candidate) => candidate.text === text.name && holds(candidate, offset));
  if (mark && !isInSentence && mark !== openMark) return editMark(mark);
  if (!isInSentence || !word) return choose(sentence);
  if (isSame(chosen, sentence)) return choose(word);
  if (holds(chosen, offset)) return choose(sentence);
  choose(text.stretch(Math.min(chosen.start, word.start), Math.max(chosen.end, word.end)));
}

// Only the keys scroll to what they choose. Under a pointer, the next tap would land on other words.
function chooseByArrow(text, event) {
  getSelection().removeAllRanges();
  choose(stretchAfterArrow(text, event));
  if (chosen) scrollToStretch(chosen);
}

function stretchAfterArrow(text, { key, shiftKey }) {
  const pieces = key === "ArrowUp" || key === "ArrowDown" ? text.sentences : text.words;
  const isForward = key === "ArrowDown" || key === "ArrowRight";
  const from = chosen?.text === text.name ? chosen : text.pane.resumeAt;
  if (!from) return firstInSight(text, pieces);
  if (shiftKey) {
    const last = isForward ? pieces.find(({ end }) => end > from.end) : pieces.findLast(({ end }) => end < from.end);
    return (last && text.stretch(from.start, last.end)) ?? from;
  }
  // Forward from a sentence by word, the first word is its own.
  const isNext = (piece) => piece.start > from.start || (piece.start === from.start && piece.end < from.end);
  return (isForward ? pieces.find(isNext) : pieces.findLast(({ start }) => start < from.start)) ?? from;
}

function firstInSight(text, pieces) {
  const { top } = text.pane.getBoundingClientRect();
  return pieces[countLeading(pieces, (piece) => text.rangeOf(piece).getBoundingClientRect().top < top)];
}

view.addEventListener("click", (event) => {
  const text = textAround(event.target);
  if (!text || text.name === "reference" || !getSelection().isCollapsed) return;
  firstClick = { text, offset: offsetAtPointer(text, event) };
  chooseAt(text, firstClick.offset);
  uncover(text, event.clientY);
});

// The second half of a double click may land on the tray that the first has opened. It is still meant for the word.
function guardDoubleClick(event) {
  if (event.type === "mousedown" && event.detail === 1) firstClick = undefined;
  if (!firstClick || event.detail < 2 || !event.target.closest(".tray")) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.type === "click" && event.detail === 2 && !openMark) chooseAt(firstClick.text, firstClick.offset);
}
for (const type of ["mousedown", "click"]) view.addEventListener(type, guardDoubleClick, true);

view.addEventListener("input", ({ target }) => {
  if (!openMark || !tray("mark")?.contains(target)) return;
  openMark.serious = desk().elements.serious.checked;
  openMark.note = desk().elements.note.value;
  drawTray();
});

// The tray changes the panes' height, so it waits until a drag of the mouse has ended.
document.addEventListener("mousedown", () => (isDragging = true));
document.addEventListener("mouseup", () => {
  isDragging = false;
  chooseSelection();
});
document.addEventListener("selectionchange", () => isDragging || chooseSelection());
