// Runs in each place where a form shows a note. It follows a redirect, and brings a refusal or a result into view.
watch("value", () => {
  element.querySelector("a[data-redirect]")?.click();
  element.querySelector("[role=alert], [data-reveal]")?.scrollIntoView({ block: "nearest" });
});
