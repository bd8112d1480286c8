// The texts of the rating page, as strings that know where they are on the screen.
//
// The text nodes of a `[data-text]` element, joined, are exactly the stored text (render/documents.py). A stretch
// is `{text, start, end}`: the text's name, and offsets into that string. JavaScript counts an emoji as two
// and the server as one, so `toCodePoints` and `fromCodePoints` convert where a mark is sent or received.
// Highlights are drawn by the browser over ranges. No node is ever changed, so no offset can drift.

// Where a sentence may end: at a stop before a space, at a line's end, or at the colon of a run-in heading.
const STOP = /[.!?]+["')]*(?=\s)|[。！？]|[\r\n]|:(?=  )/gu;
const TITLE_OR_INITIAL = /(^|[\s(.])(dr|mrs?|ms|vs|st|\p{L})\.$/iu;
const NUMBER_OF_ITEM = /(^|\n|[.:]  |\. )[ \t]*\d{1,2}\.$/;
// Speech without punctuation is taken in pieces of about this many characters.
const LONGEST_SENTENCE = 400;
const PIECE = /[^]{120}\S*(?=[^]{40})/gu;
const shownTexts = new WeakMap();

// Whether the full stop before `end` is that of a title, an initial, a part of "p.o." or the number of a list's item.
function isAbbreviation(words, end) {
  const before = words.slice(Math.max(0, end - 12), end);
  return TITLE_OR_INITIAL.test(before) || NUMBER_OF_ITEM.test(before);
}

// How many items pass the test, in a list where those that pass come first. It halves, since a text can be very long.
function countLeading(list, passes) {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (passes(list[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

class ShownText {
  constructor(root) {
    this.root = root;
    this.name = root.dataset.text;
    this.pane = root.closest("[data-pane]");
    this.string = root.textContent;
    this.nodes = [];
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    for (let start = 0; walker.nextNode(); start += walker.currentNode.length) {
      this.nodes.push({ node: walker.currentNode, start });
    }
  }

  // The offset of a place in the page. One outside the text counts as its nearer end.
  offsetOf(node, offset) {
    const before = new Range();
    before.selectNodeContents(this.root);
    const side = before.comparePoint(node, offset);
    if (side !== 0) return side < 0 ? 0 : this.string.length;
    before.setEnd(node, offset);
    return before.toString().length;
  }

  rangeOf({ start, end }) {
    const first = this.nodes[countLeading(this.nodes, (piece) => piece.start <= start) - 1];
    const last = this.nodes[countLeading(this.nodes, (piece) => piece.start < end) - 1] ?? first;
    const range = new Range();
    range.setStart(first.node, Math.min(start - first.start, first.node.length));
    range.setEnd(last.node, Math.min(end - last.start, last.node.length));
    return range;
  }

  // Without the white space at its ends. Nothing, if that is all there is.
  stretch(start, end) {
    const words = this.string.slice(start, end);
    if (!words.trim()) return undefined;
    const first = end - words.trimStart().length;
    return { text: this.name, start: first, end: first + words.trim().length };
  }

  // What each speaker said, without their labels; or else the whole text.
  get blocks() {
    const elements = this.root.matches(".text") ? [this.root] : [...this.root.querySelectorAll(".text")];
    const startOf = new Map();
    for (const { node, start } of this.nodes.toReversed()) startOf.set(node.parentElement.closest(".text"), start);
    return elements
      .filter((block) => startOf.has(block))
      .map((block) => ({ start: startOf.get(block), words: block.textContent }));
  }

  get sentences() {
    return (this.knownSentences ??= this.blocks.flatMap(({ start, words }) => {
      const stops = [...words.matchAll(STOP)].map((stop) => stop.index + stop[0].length);
      const edges = [0, ...stops.filter((end) => !isAbbreviation(words, end)), words.length];
      return this.between(edges.map((edge) => start + edge)).flatMap((sentence) => this.inPieces(sentence));
    }));
  }

  inPieces({ start, end }) {
    const cuts = end - start > LONGEST_SENTENCE ? [...this.string.slice(start, end).matchAll(PIECE)] : [];
    return this.between([start, ...cuts.map((piece) => start + piece.index + piece[0].length), end]);
  }

  between(edges) {
    return edges.slice(1).flatMap((end, at) => this.stretch(edges[at], end) ?? []);
  }

  get words() {
    const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
    return (this.knownWords ??= this.blocks.flatMap(({ start, words }) =>
      [...segmenter.segment(words)]
        .filter(({ segment, isWordLike }) => isWordLike || /\p{S}/u.test(segment))
        .map(({ segment, index }) => this.stretch(start + index, start + index + segment.length)),
    ));
  }

  toCodePoints(offset) {
    return [...this.string.slice(0, offset)].length;
  }

  fromCodePoints(count) {
    return [...this.string].slice(0, count).join("").length;
  }
}

// `name` is "input", "output" or "reference". Nothing, if the page lacks that text.
function textNamed(name) {
  const root = view.querySelector(`[data-text="${name}"]`);
  if (root && !shownTexts.has(root)) shownTexts.set(root, new ShownText(root));
  return root && shownTexts.get(root);
}

function textAround(node) {
  const root = (node instanceof Element ? node : node?.parentElement)?.closest("[data-text]");
  return root && textNamed(root.dataset.text);
}

function wordsOf(stretch) {
  return textNamed(stretch.text).string.slice(stretch.start, stretch.end);
}

// `look` names a ::highlight rule of rating.css. Where two overlap, the higher priority is drawn on top.
function highlight(look, stretches, priority = 0) {
  const ranges = stretches.map((stretch) => textNamed(stretch.text).rangeOf(stretch));
  CSS.highlights?.set(look, Object.assign(new Highlight(...ranges), { priority }));
}

// Scroll the stretch's own pane, and only if the stretch is out of sight.
function scrollToStretch(stretch) {
  const text = textNamed(stretch.text);
  const [words, pane] = [text.rangeOf(stretch).getBoundingClientRect(), text.pane.getBoundingClientRect()];
  if (words.top < pane.top + 40 || words.bottom > pane.bottom - 12) {
    text.pane.scrollTop += words.top - pane.top - Math.max(44, (pane.height - words.height) / 3);
  }
}
