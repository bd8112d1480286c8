// The main page: the one gr.HTML component in which everything is read and rated. Gradio supplies `element`.
// It is plain HTML because that keeps clinical text exact, and a rating needs no Gradio event for each key.
//
// It talks to two routes, and both answer with a `ViewReply` (views/base.py) or with `{error}`:
//   GET  view?page=NAME&...  runs the `@view(NAME)` function. The reply's `html` is painted into #view.
//   POST act/NAME            runs the `@action` function NAME on a form's fields. The reply says to `go` elsewhere,
//                            or has `html` to paint; with neither, the view is loaded again. `message` is shown above.
//
// A template asks for behaviour with attributes:
//   <a href="?page=...">       opens that view in place, since a full page load takes Gradio a second
//     data-stay                keeps the scroll, the focus and the open panels
//     data-show="ID"           scrolls to that element afterwards
//     data-dialog              opens it in the dialog; a click anywhere in its `.opens` row does too
//   <form data-action="NAME">  posts to act/NAME, after asking `data-confirm` if there is one
//   <form data-query>          opens the view that its fields name
//   <form data-download>       fetches a file from `download`
//   data-refresh, data-poll    keep a view, or a part of it, up to date
//   data-lazy="?page=..."      fills a slow part with that view, once the rest is on show
//
// A form (pages/) is another page: a link to one is an ordinary link.
const part = (id) => element.querySelector(`#${id}`);
const [view, dialog, flash] = ["view", "dialog", "flash"].map(part);
const hooks = { shown() {}, async leaving() {} };
// Milliseconds that a view which keeps itself up to date waits for the app.
const PATIENCE = 10_000;
const SILENCE = "The app is not answering, so progress cannot be shown. This page keeps trying.";
let visit = 0;
let timer;

async function ask(address, body, options = {}) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  try {
    const response = await fetch(address, { ...post, ...options });
    // An action may have been refused for a cause that arose after the page was shown.
    if (post && response.status === 400) checkWarnings();
    return { ...(await response.json()), status: response.status };
  } catch {
    return { error: "The app did not answer. Check your connection, then try again." };
  }
}

function note(text) {
  return Object.assign(document.createElement("p"), { className: "note bad", role: "alert", textContent: text });
}

function refusal(text) {
  const shown = note(text);
  shown.classList.add("refusal");
  return shown;
}

function say(text) {
  flash.textContent = text ?? "";
  flash.hidden = !text;
}

// What finds this control again in fresh markup.
function selectorOf(control) {
  if (control?.id) return `#${CSS.escape(control.id)}`;
  return control?.matches("[data-query] [name]") && `[name="${CSS.escape(control.name)}"]:not([type="hidden"])`;
}

function focusView() {
  (view.querySelector("[data-desk], [autofocus]:not(dialog *)") ?? view).focus({ preventScroll: true });
}

// Put a reply's markup in the view. With `stay`, open panels, focus and scroll are as they were.
function paint(html, stay) {
  const open = [...view.querySelectorAll("details[id][open]")].map((details) => details.id);
  const focused = selectorOf(document.activeElement);
  const height = scrollY;
  const filled = stay && view.querySelector("[data-lazy]");
  view.innerHTML = html;
  // What a slow part showed stays until it is filled again, so that the page does not jump.
  const slow = view.querySelector("[data-lazy]");
  if (slow && filled && filled.dataset.lazy === slow.dataset.lazy) slow.innerHTML = filled.innerHTML;
  if (slow) fill(slow);
  if (stay) for (const id of open) part(CSS.escape(id))?.setAttribute("open", "");
  const kept = stay && focused && view.querySelector(focused);
  if (kept) kept.focus({ preventScroll: true });
  else focusView();
  scrollTo(0, stay ? height : 0);
  watchForChanges();
  hooks.shown();
}

async function fill(piece) {
  const reply = await ask(`view${piece.dataset.lazy}`);
  const open = [...piece.querySelectorAll("details[id][open]")].map((details) => details.id);
  piece.innerHTML = reply.html ?? note(reply.error).outerHTML;
  for (const details of piece.querySelectorAll("details[id]")) details.open = open.includes(details.id);
}

// Make `shown` look like `fresh`, keeping every node that both have. A control that stays is the same
// element, so it keeps the focus, and a click that began on it still lands.
function patch(shown, fresh) {
  const kind = (node) => [node.nodeName, node.id, node.dataset?.action].join();
  const remaining = [...shown.childNodes].filter((old) => !old.matches?.(".refusal"));
  for (const node of [...fresh.childNodes]) {
    // A row with an id is found even if rows before it have gone. Other nodes are paired in their order.
    const at = node.id ? remaining.findIndex((old) => old.id === node.id) : 0;
    if (!remaining[at] || kind(remaining[at]) !== kind(node)) {
      shown.insertBefore(node, remaining[0] ?? null);
      continue;
    }
    for (const gone of remaining.splice(0, at)) gone.remove();
    patchNode(remaining.shift(), node);
  }
  for (const gone of remaining) gone.remove();
}

function patchNode(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) return shown.replaceWith(fresh);
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);
  patch(shown, fresh);
}

function repaint(container, html) {
  patch(container, Object.assign(document.createElement("div"), { innerHTML: html }));
}

// A view keeps itself up to date as a whole (data-refresh, in milliseconds) or in one piece (data-poll).
function watchForChanges() {
  clearTimeout(timer);
  const whole = view.querySelector("[data-refresh]");
  const piece = view.querySelector("[data-poll]");
  if (whole) timer = setTimeout(refresh, Number(whole.dataset.refresh));
  if (piece) timer = setTimeout(() => poll(piece), 500);
}

// The app's markup for a view that is on show, or nothing if the reader has moved on or the app is silent.
// While it is silent, whatever is marked .live is hidden, since old progress would pass for new.
async function askForNews(address) {
  const mine = visit;
  const reply = await ask(`view${address}`, null, { signal: AbortSignal.timeout(PATIENCE) });
  if (mine !== visit) return;
  const silent = !reply.status || reply.status >= 500;
  if (!silent) {
    view.querySelector("#silence")?.remove();
    return reply;
  }
  if (!view.querySelector("#silence")) view.prepend(Object.assign(note(SILENCE), { id: "silence" }));
  watchForChanges();
}

async function refresh() {
  const reply = await askForNews(location.search);
  if (!reply) return;
  if (!reply.html) return load({ stay: true });
  const hadFocus = view.contains(document.activeElement);
  repaint(view, reply.html);
  if (hadFocus && !view.contains(document.activeElement)) focusView();
  watchForChanges();
  hooks.shown();
}

async function poll(piece) {
  const reply = await askForNews(piece.dataset.poll);
  if (!reply) return;
  if (!reply.html) return load({ stay: true });
  repaint(piece, reply.html);
  watchForChanges();
}

// `fetched` is the reply for this address, where it has been asked for already.
async function load({ stay = false, fetched } = {}) {
  const mine = ++visit;
  clearTimeout(timer);
  view.ariaBusy = "true";
  await hooks.leaving();
  const reply = fetched ?? (await ask(`view${location.search}`));
  if (mine !== visit) return;
  view.ariaBusy = "false";
  if (reply.status === 401) return location.reload();
  if (reply.go) return go(reply.go, { replace: true });
  if (reply.header) part("header").innerHTML = reply.header;
  document.title = `${reply.title || "medreview"} · medreview`;
  paint(reply.html ?? note(reply.error).outerHTML, stay);
  showRefusals(reply.refusals ?? {});
}

async function go(address, { stay = false, replace = false, message, fetched } = {}) {
  const isForm = !address.startsWith("?");
  if (isForm) return location[replace ? "replace" : "assign"](withTheme(address));
  history[replace ? "replaceState" : "pushState"](null, "", withTheme(address));
  dialog.close();
  say(message);
  await load({ stay, fetched });
}

// Each goes in the form of its field, or at the top if the view has no such field.
function showRefusals(refusals) {
  for (const [name, text] of Object.entries(refusals)) {
    const field = view.querySelector(`[name="${CSS.escape(name)}"]:not([type="hidden"])`);
    const shown = refusal(text);
    if (field) field.form.append(shown);
    else view.prepend(shown);
    shown.scrollIntoView({ block: "nearest" });
  }
}

// After Previous or Next, the reader starts at the top of the new page of the list.
function showTopOfList() {
  const pager = view.querySelector(".pager");
  if (!pager || pager.closest(".heading")) return;
  const list = pager.closest(".card") ?? view;
  list.tabIndex = -1;
  list.focus({ preventScroll: true });
  if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
}

async function openDialog(address) {
  const reply = await ask(`view${address}`);
  part("dialog-body").innerHTML = reply.html ?? note(reply.error).outerHTML;
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

// Run a form's work once at a time. Its refusal is shown in the form, which stays as it was.
async function submit(form, work) {
  if (form.ariaBusy === "true" || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  form.querySelector(".note.bad")?.remove();
  const error = await work(form);
  form.ariaBusy = "false";
  if (error) form.append(refusal(error));
}

async function act(form) {
  const reply = await ask(`act/${form.dataset.action}`, Object.fromEntries(new FormData(form)));
  if (reply.error) return reply.error;
  if (reply.go) return go(reply.go, { message: reply.message });
  say(reply.message);
  if (!reply.html) return load({ stay: true });
  paint(reply.html);
}

async function download(form) {
  try {
    const response = await fetch(`download?${new URLSearchParams(new FormData(form))}`);
    if (!response.ok) return (await response.json()).error;
    const name = response.headers.get("Content-Disposition").match(/filename="(.+)"/)[1];
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch {
    return "The download broke off. Check your connection, then try again.";
  }
}

// The page and its address change only if the app accepts every value of the form.
async function query(form) {
  const address = `?${new URLSearchParams(new FormData(form))}`;
  const mine = ++visit;
  view.ariaBusy = "true";
  const reply = await ask(`view${address}`);
  if (mine !== visit) return;
  view.ariaBusy = "false";
  for (const old of view.querySelectorAll(".refusal")) old.remove();
  if (reply.status === 401) location.reload();
  else if (reply.error) form.append(refusal(reply.error));
  else if (Object.keys(reply.refusals).length) showRefusals(reply.refusals);
  else await go(address, { stay: true, fetched: reply });
}

element.addEventListener("click", async (event) => {
  const row = !getSelection().toString() && event.target.closest(".opens");
  const link = event.target.closest('a[href^="?"]') || (row && row.querySelector("a[data-dialog]"));
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if ("dialog" in link.dataset) return openDialog(link.getAttribute("href"));
  await go(link.getAttribute("href"), { stay: "stay" in link.dataset });
  if (link.closest(".pager")) showTopOfList();
  if (link.dataset.show) part(link.dataset.show)?.scrollIntoView({ behavior: "smooth" });
});

element.addEventListener("submit", (event) => {
  const { dataset } = event.target;
  const work = ("action" in dataset && act) || ("download" in dataset && download) || ("query" in dataset && query);
  if (!work) return;
  event.preventDefault();
  submit(event.target, work);
});

element.addEventListener("change", ({ target }) => {
  if (target.matches("[data-query] :is(select, [type=checkbox])")) query(target.form);
});

addEventListener("popstate", () => {
  dialog.close();
  say();
  load();
});

load();
