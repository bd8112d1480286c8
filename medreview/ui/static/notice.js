// Runs in each place where a form shows a note. It follows a redirect, and brings a refusal or a result into view.

// A button's answer stays until the person next touches the page. A preview that was asked for before the
// click may come after the answer, and would take its place unread.
let answer = null;
for (const touch of ["pointerdown", "click", "keydown", "input", "drop"]) {
  addEventListener(touch, (event) => element.contains(event.target) || (answer = null), { capture: true });
}

watch("value", () => {
  if (props.value === answer) return;
  if (element.querySelector("[data-answer]")) {
    answer = props.value;
  } else if (answer) {
    props.value = answer;
    return;
  }
  element.querySelector("a[data-redirect]")?.click();
  element.querySelector("[role=alert], [data-reveal]")?.scrollIntoView({ block: "nearest" });
});
