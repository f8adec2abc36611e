// Sorting, filtering, copying and a robot's record. The page reads without any of it.
// Events are heard at the document, so that a live page may replace any part of itself.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const dataOf = (id) => JSON.parse(byId(id)?.textContent ?? "null");

function on(type, selector, act) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) act(element, event);
  });
}

// Makes an element like a fresh one, and keeps those of its parts that remain. So focus, typing,
// scrolling and open details are undisturbed. What the script wrote is marked `data-own`.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-own")) return;
  if (old.localName === "template") return old.replaceWith(fresh);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (["open", "checked"].includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const keyOf = (part) => `${part.localName} ${part.id || part.dataset.key}`;
  const spare = Map.groupBy(old.children, keyOf);
  const kept = new Map([...fresh.children].map((part) => [part, spare.get(keyOf(part))?.shift()]));
  for (const part of [...spare.values()].flat()) part.remove();
  let next = old.firstChild;
  const drop = () => {
    const dropped = next;
    next = next.nextSibling;
    dropped.remove();
  };
  for (const node of [...fresh.childNodes]) {
    while (node instanceof Element && next instanceof Text) drop();
    const own = node instanceof Text && next instanceof Text ? next : kept.get(node);
    if (own && own === next) next = next.nextSibling;
    else old.insertBefore(own ?? node, next);
    if (own) morph(own, node);
  }
  while (next) drop();
}

// The reader's choices, which outlast a reload where there is storage. A sandboxed frame has none.
const choices = (() => {
  const key = `crewlog ${location.pathname}`;
  const quietly = (act) => {
    try {
      return act();
    } catch {
      return null;
    }
  };
  const kept = quietly(() => JSON.parse(sessionStorage.getItem(key))) ?? {};
  return {
    get: (name) => kept[name],
    set(name, value) {
      kept[name] = value;
      quietly(() => sessionStorage.setItem(key, JSON.stringify(kept)));
    },
  };
})();

// Blank cells come last in either direction.
function sortRows(table) {
  const [name, sign] = choices.get(table.id) ?? [];
  const headings = all("thead th", table);
  const column = headings.findIndex((heading) => heading.dataset.name === name);
  if (column < 0) return;
  const rows = [...table.tBodies[0].rows];
  const isNumbers = rows.some(({ cells }) => cells[column].dataset.value);
  const valueOf = ({ cells, dataset }) =>
    isNumbers ? cells[column].dataset.value : column ? cells[column].textContent.trim() : dataset.key;
  const compare = isNumbers ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const filled = rows.filter(valueOf).sort((a, b) => sign * compare(valueOf(a), valueOf(b)));
  table.tBodies[0].append(...filled, ...rows.filter((row) => !valueOf(row)));
  for (const heading of headings) heading.removeAttribute("aria-sort");
  headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

function filterRows(input, root) {
  const wanted = (choices.get(input.id) ?? "").trim().toLowerCase();
  const tables = all(input.dataset.filter, root).map((table) => [...table.tBodies[0].rows]);
  for (const row of tables.flat()) row.hidden = !row.dataset.key.toLowerCase().includes(wanted);
  const count = `${tables[0].filter((row) => !row.hidden).length} of ${tables[0].length}`;
  input.closest(".controls").querySelector("output").textContent = wanted ? count : "";
}

// Applies the reader's choices to this document, or to a fresh one before it takes its place.
function arrange(root) {
  for (const th of all("[data-sortable] thead th", root)) th.dataset.name = th.textContent;
  all("[data-sortable]", root).forEach(sortRows);
  for (const input of all("[data-filter]", root)) filterRows(input, root);
  arrangeMap(root);
}

// A robot's record is open while the address names it, so Back closes it.
const record = byId("record");
let cameFromPage = false;

function showRecord() {
  const wanted = new URLSearchParams(location.hash.slice(1)).get("robot");
  const template = all("template").find(({ dataset }) => decodeURIComponent(dataset.key) === wanted);
  if (!template) return record.close();
  record.querySelector("h2").textContent = template.dataset.name;
  morphChildren(record.lastElementChild, template.content.cloneNode(true));
  if (record.open) return;
  record.showModal();
  for (const box of [record, ...all(".scroll", record)]) box.scrollTo(0, 0);
}

record.addEventListener("close", () => {
  if (record.open || !location.hash.startsWith("#robot=")) return;
  if (cameFromPage) history.back();
  else history.replaceState(null, "", location.pathname + location.search);
});
addEventListener("hashchange", () => {
  cameFromPage = true;
  showRecord();
});

on("click", "[data-sortable] thead button", ({ parentElement: heading }) => {
  const table = heading.closest("table");
  const signs = { ascending: -1, descending: 1 };
  const sign = signs[heading.getAttribute("aria-sort")] ?? (heading.cellIndex ? -1 : 1);
  choices.set(table.id, [heading.dataset.name, sign]);
  sortRows(table);
});

const CONTROLS = "main :is(input, select)[id]";
on("input", CONTROLS, (input) => {
  choices.set(input.name || input.id, input.type === "checkbox" ? input.checked : input.value);
  if (input.dataset.filter) filterRows(input, document);
});

// A browser takes what lies under the first column, which stays put, for visible.
on("focusin", ".scroll :is(a, button)", (control) => {
  const box = control.closest(".scroll");
  const first = control.closest("tr").cells[0];
  box.style.setProperty("--first-column", `${first.contains(control) ? 0 : first.offsetWidth}px`);
  if (control.matches(":focus-visible")) control.scrollIntoView({ block: "nearest", inline: "nearest" });
});

// The text is selected too, for where a page may not write to the clipboard.
on("click", "[data-copy]", async (button) => {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected: now copy it";
  }
});

addEventListener("DOMContentLoaded", () => {
  for (const input of all(CONTROLS)) {
    const kept = choices.get(input.name || input.id);
    if (kept === undefined) continue;
    if (input.type === "checkbox") input.checked = kept;
    else if (input.type === "radio") input.checked = kept === input.value;
    else input.value = kept;
  }
  arrange(document);
  drawMap();
  showRecord();
});
