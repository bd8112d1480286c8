// Runs once on the Tasks page, in its heading, which lists the saved tasks.
element.addEventListener("click", ({ target }) => {
  const name = target.closest("[data-delete]")?.dataset.delete;
  if (name && confirm(`Delete the task ${name}? Its runs stay.`)) trigger("click", { task: name });
});
