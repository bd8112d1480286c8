// Runs in each place where a form shows a note. It follows a redirect, and brings a refusal or a result into view.
const follow = () => element.querySelector("a[data-redirect]")?.click();
watch("value", () => {
  follow();
  element.querySelector("[role=alert], [data-reveal]")?.scrollIntoView({ block: "nearest" });
});
follow(); // A form that is filled with a redirect has it before this runs.
