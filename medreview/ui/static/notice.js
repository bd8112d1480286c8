// Runs in each place where a form shows a note. It follows a redirect, and brings a refusal or a result into view.

// A button's answer stays for as long as the click is the last thing that the person did. A preview that was
// asked for before the click may come after the answer, and would take its place unread.
let clickedLast = false;
let answer = null;

function noteTouch(event) {
  // The click that follows a redirect is this script's own.
  if (element.contains(event.target)) return;
  clickedLast = event.type === "click" && Boolean(event.target.closest("button"));
  answer = null;
}

for (const touch of ["pointerdown", "click", "keydown", "input", "drop"]) {
  addEventListener(touch, noteTouch, { capture: true });
}

watch("value", () => {
  if (props.value === answer) return; // It has just been put back.
  if (element.querySelector("[data-answer]")) {
    answer = clickedLast ? props.value : null;
  } else if (answer) {
    props.value = answer;
    return;
  }
  element.querySelector("a[data-redirect]")?.click();
  element.querySelector("[role=alert], [data-reveal]")?.scrollIntoView({ block: "nearest" });
});
