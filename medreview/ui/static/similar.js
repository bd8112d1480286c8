// The passages of the source whose wording is most like a stretch of the output.
//
// It compares words and nothing else, and asks neither the server nor a judge, so the rating stays blind.
// A passage is a run of words, not a sentence, since many transcripts have no punctuation. It scores once for each
// word that it shares with the stretch, and the more the rarer that word is in the source.
const MOST_PASSAGES = 3;
const PASSAGE_WORDS = 24;
// It is shown from a little before its first shared word to after its last, so that a question keeps its "no".
const WORDS_BEFORE = 3;
const WORDS_AFTER = 6;
// A passage that scores under this share of the best is left out as noise.
const WEAKEST_PASSAGE = 0.45;
const STEM_LENGTH = 5;
const COMMON_WORDS = new Set(
  `a about also an and any are as at be been but by can did do does for from had has have he her him his i if in is it
  its me my of on or our she so that the their them then there they this to was we were which who will with would you
  your patient reports states`.split(/\s+/),
);
// A transcript spells out the numbers that a note writes in digits.
const NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split(" ");
const TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split(" ");

// Nothing, for a word that says little.
function stemOf(stretch) {
  const word = wordsOf(stretch).toLowerCase().replace(/['’]s$/, "");
  if (COMMON_WORDS.has(word)) return undefined;
  if (NUMBER_WORDS.includes(word)) return String(NUMBER_WORDS.indexOf(word));
  if (TENS.includes(word)) return String(20 + 10 * TENS.indexOf(word));
  return word.replace(/(..[^s])s$/, "$1").slice(0, STEM_LENGTH);
}

// The best first. None overlaps another.
function similarPassages(stretch) {
  const { words } = textNamed("input");
  const chosenWords = textNamed(stretch.text).words.filter(({ start, end }) => end > stretch.start && start < stretch.end);
  const wanted = new Set(chosenWords.map(stemOf));
  const shared = words.map((word, at) => ({ at, stem: stemOf(word) })).filter(({ stem }) => stem && wanted.has(stem));
  const counts = new Map();
  for (const { stem } of shared) counts.set(stem, (counts.get(stem) ?? 0) + 1);

  const candidates = shared.map((first, number) => {
    const within = shared.slice(number, number + PASSAGE_WORDS).filter(({ at }) => at < first.at + PASSAGE_WORDS);
    let score = 0;
    for (const stem of new Set(within.map((word) => word.stem))) score += Math.log(1 + words.length / counts.get(stem));
    const { start } = words[Math.max(0, first.at - WORDS_BEFORE)];
    const { end } = words[Math.min(words.length - 1, within.at(-1).at + WORDS_AFTER)];
    return { text: "input", start, end, score };
  });
  candidates.sort((first, second) => second.score - first.score);

  const best = [];
  for (const passage of candidates) {
    if (best.length === MOST_PASSAGES || passage.score < WEAKEST_PASSAGE * candidates[0].score) break;
    if (best.every(({ start, end }) => passage.end <= start || end <= passage.start)) best.push(passage);
  }
  return best;
}
