// The browser asks before leaving an editor that was changed, unless saving it is what leads away.
let isChanged = false;
document.addEventListener("input", () => (isChanged = true));
addEventListener("beforeunload", (event) => {
  if (isChanged && !document.querySelector("a[data-redirect]")) event.preventDefault();
});
