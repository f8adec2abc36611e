// Keeps a live page up with its KB and with the period in its address, and warns when it cannot.

const POLL_SECONDS = 2;
let shown = { search: location.search, version: null };
let refreshes = 0;

function warn(warnings) {
  morphChildren(byId("warnings"), element("div", {}, warnings.map((text) => element("p", {}, text))));
}

function feedWarnings(feeds) {
  return feeds
    .filter((feed) => feed.error || feed.is_silent)
    .map(({ name, age, error }) =>
      error ? `${name} is failing: ${error}` : `${name} has been silent for ${span(Math.round(age))}.`,
    );
}

// What the page shows of the present moment and of its own address.
function markPresent() {
  const ago = byId("ago");
  const seconds = Math.round(Date.now() / 1000 - ago?.dataset.time);
  if (seconds >= 0) ago.textContent = `, ${span(seconds)} ago`;
  const query = new URLSearchParams(location.search);
  const length = query.has("until") ? null : (query.get("since") ?? "7d");
  for (const button of all("[data-since]:not([data-until])")) {
    button.ariaPressed = button.dataset.since === length;
  }
}

function keepingPlace(change) {
  const focused = document.activeElement;
  const parts = all(".findings > li, section[id]").filter((part) => !part.querySelector(".findings"));
  const anchor = scrollY ? parts.find((part) => part.getBoundingClientRect().bottom > 0) : null;
  const top = anchor?.getBoundingClientRect().top;
  change();
  if (focused.isConnected) focused.focus({ preventScroll: true });
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
}

async function refresh(version) {
  const [search, turn] = [location.search, ++refreshes];
  const { text } = await request(location.pathname + search);
  if (turn !== refreshes) return;
  const fresh = new DOMParser().parseFromString(text, "text/html");
  arrange(fresh);
  keepingPlace(() => {
    for (const id of ["top", "main"]) morph(byId(id), fresh.getElementById(id));
    if (search !== shown.search) {
      byId("choose-period")?.reset();
      byId("replay-answer")?.replaceChildren();
    }
    arrangeMap(document);
    drawMap();
    showRecord();
    markPresent();
  });
  shown = { search, version };
}

async function catchUp() {
  let warnings = [];
  try {
    const { version, feeds } = JSON.parse((await request("status")).text);
    warnings = feedWarnings(feeds);
    if (version !== shown.version || location.search !== shown.search) await refresh(version);
  } catch (error) {
    warnings.push(`This page is not up to date. ${error.message}`);
  }
  keepingPlace(() => warn(warnings));
  markPresent();
}

// It rests for as long as it worked, so that a large KB does not keep the service busy.
async function follow() {
  const started = performance.now();
  if (!document.hidden) await catchUp();
  setTimeout(follow, Math.max(1000 * POLL_SECONDS, performance.now() - started));
}

function choosePeriod(period) {
  const query = new URLSearchParams(location.search);
  for (const end of ["since", "until"]) {
    if (period[end]) query.set(end, period[end]);
    else query.delete(end);
  }
  history.pushState(null, "", `?${query}`);
  catchUp();
}

on("click", "[data-since]", (button) => choosePeriod(button.dataset));
on("submit", "#choose-period", (form, event) => {
  event.preventDefault();
  choosePeriod(Object.fromEntries(new FormData(form)));
});
addEventListener("popstate", () => location.search === shown.search || catchUp());
addEventListener("DOMContentLoaded", () => {
  markPresent();
  follow();
});
