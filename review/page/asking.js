// Questions to the service behind a live page. Its answers are only ever written as text.

const WAITING = "Working…";

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat());
  return made;
}

// Gives the reply's text and any warning, or throws an error that is fit to show.
async function request(address, body) {
  const key = new URLSearchParams(location.search).get("key");
  const options = { headers: { Authorization: `Bearer ${key}` } };
  if (body) Object.assign(options, { method: "POST", body: JSON.stringify(body) });
  const reply = await fetch(address, options).catch(() => {
    throw new Error("The service does not answer.");
  });
  const text = await reply.text();
  if (reply.ok) return { text, warning: reply.headers.get("crewlog-warning") };
  if (reply.status === 401) {
    throw new Error("The service has a new key. Open the Report link that crewlog serve printed.");
  }
  if (reply.headers.get("content-type")?.includes("json")) throw new Error(JSON.parse(text).error);
  const cause = new DOMParser().parseFromString(text, "text/html").getElementById("problem");
  throw new Error(cause?.textContent ?? `The service answered ${reply.status}.`);
}

function table(label, headings, rows) {
  const heading = (text) => element("th", { scope: "col" }, text);
  const row = ([first, ...cells]) =>
    element("tr", {}, element("th", { scope: "row" }, first), cells.map((of) => element("td", {}, of)));
  const parts = [element("thead", {}, element("tr", {}, headings.map(heading))), element("tbody", {}, rows.map(row))];
  const box = { className: "scroll", tabIndex: 0, role: "region", ariaLabel: label };
  return element("div", box, element("table", {}, parts));
}

const note = (text) => element("p", { className: "note" }, text);
const problem = (text) => element("p", { className: "problem" }, text);
const percent = (share) => (share > 0.995 ? ">99%" : `${Math.round(100 * share)}%`);
const count = (number) => (Math.round(number) + 0).toLocaleString("en");

// Fills a place with the answer, unless a later question or period has taken it meanwhile.
async function answer(place, route, body, shown) {
  const waiting = note(WAITING);
  place.replaceChildren(waiting);
  const parts = await request(route, body).then(
    ({ text, warning }) => [...(warning ? [problem(warning)] : []), ...shown(JSON.parse(text), body)],
    (error) => [problem(error.message)],
  );
  if (waiting.isConnected) place.replaceChildren(...parts);
}

const reasons = (why) => element("ul", {}, why.map((reason) => element("li", {}, reason)));

function shownCandidate({ robot, score, chance, interval, seen, why }, rank) {
  const figure =
    chance === null
      ? `${percent(score)} of the experience`
      : `${percent(chance)} chance (${interval.map(percent).join(" to ")})`;
  const summary = [element("strong", {}, robot), `: ${figure}${seen ? "" : ", a guess"}`];
  return element("li", {}, element("details", { open: !rank }, element("summary", {}, summary), reasons(why)));
}

function shownLeftOut(robot, { process, given }) {
  const place = element("div", {});
  const shown = ({ verdict, why }) => [reasons([`It ${verdict}`, ...why])];
  const ontoggle = ({ target }) => target.open && answer(place, "why_not", { robot, process, given }, shown);
  return element("details", { ontoggle }, element("summary", {}, `Why not ${robot}?`), place);
}

function shownRanking(ranking, question) {
  const others = all("#records template")
    .map(({ dataset }) => decodeURIComponent(dataset.key))
    .filter((name) => !ranking.some(({ robot }) => robot === name));
  return [
    ranking.length ? element("ol", {}, ranking.map(shownCandidate)) : note("Nobody."),
    ...others.map((robot) => shownLeftOut(robot, question)),
    note(`Asked at ${new Date().toLocaleTimeString([], { timeStyle: "short" })}.`),
  ];
}

function shownReplay({ observed, baseline, proposed, saved, by_finding: findings, ...replay }) {
  const figures = [
    ["done", "Jobs done", count],
    ["failures", "Failures", count],
    ["wait", "Waiting", span],
    ["busy", "Work", span],
    ["on_time", "On time", (share) => `${(100 * share).toFixed(1)}%`],
  ];
  const rows = figures
    .filter(([name]) => saved[name] && (replay.has_durations || !["busy", "on_time"].includes(name)))
    .map(([name, label, shown]) => [
      label,
      ...[observed[name], baseline[name], proposed[name], saved[name].estimate].map(shown),
      `${shown(saved[name].low)} to ${shown(saved[name].high)}`,
    ]);
  const against = replay.against === "logged" ? "As logged" : "Nearest robot";
  const where = findings.map(({ finding, failures }) => [finding ?? "All else", count(failures)]);
  return [
    table("The replay", ["Figure", "Observed", against, "crewlog", "Gain", "90% interval"], rows),
    ...(where.length > 1 ? [element("p", {}), table("Savings", ["Where", "Failures saved"], where)] : []),
    note(`The log has a like case for ${percent(1 - replay.unsupported)} of crewlog's choices.`),
    ...replay.assumptions.map(note),
  ];
}

on("submit", "#who", (form, event) => {
  event.preventDefault();
  const filled = all("[data-given]", form).filter((input) => input.value.trim());
  const given = Object.fromEntries(filled.map((input) => [input.dataset.given, input.value.trim()]));
  answer(byId("who-answer"), "who", { process: new FormData(form).get("process"), given, why: true }, shownRanking);
});

on("submit", "#replay", (form, event) => {
  event.preventDefault();
  const chosen = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  const period = { since: Number(form.dataset.from), until: Number(form.dataset.to) };
  const body = { ...chosen, ...period, demand: Number(chosen.demand) };
  const place = byId("replay-answer");
  if (place.textContent !== WAITING) answer(place, "replay", body, shownReplay);
});
