// Questions to the service behind a live page. Its answers are only ever written as text.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat());
  return made;
}

// Gives the reply's text, or throws an error that is fit to show.
async function request(address, body) {
  const key = new URLSearchParams(location.search).get("key");
  const options = { headers: { Authorization: `Bearer ${key}` } };
  if (body) Object.assign(options, { method: "POST", body: JSON.stringify(body) });
  const reply = await fetch(address, options).catch(() => {
    throw new Error("The service does not answer.");
  });
  const text = await reply.text();
  if (reply.ok) return text;
  if (reply.status === 401) {
    throw new Error("The service has a new key. Open the Report link that crewlog serve printed.");
  }
  if (reply.headers.get("content-type")?.includes("json")) throw new Error(JSON.parse(text).error);
  const problem = new DOMParser().parseFromString(text, "text/html").getElementById("problem");
  throw new Error(problem?.textContent ?? `The service answered ${reply.status}.`);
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
const percent = (share) => (share > 0.995 ? ">99%" : `${Math.round(100 * share)}%`);
const count = (number) => (Math.round(number) + 0).toLocaleString("en");

async function answer(form, body, shown) {
  const [place, button] = [byId(`${form.id}-answer`), form.querySelector("button")];
  if (place.ariaBusy) return;
  place.ariaBusy = "true";
  place.replaceChildren(note(`${button.textContent}ing…`));
  try {
    place.replaceChildren(...shown(JSON.parse(await request(form.id, body))));
  } catch (error) {
    place.replaceChildren(element("p", { className: "problem" }, error.message));
  }
  place.ariaBusy = null;
}

function shownCandidate({ robot, score, chance, interval, seen, why }, rank) {
  const figure =
    chance === null
      ? `${percent(score)} of the experience`
      : `${percent(chance)} chance (${interval.map(percent).join(" to ")})`;
  const summary = [element("strong", {}, robot), `: ${figure}${seen ? "" : ", a guess"}`];
  const reasons = element("ul", {}, why.map((reason) => element("li", {}, reason)));
  return element("li", {}, element("details", { open: !rank }, element("summary", {}, summary), reasons));
}

function shownRanking(ranking) {
  const others = all("#records template")
    .map(({ dataset }) => decodeURIComponent(dataset.key))
    .filter((name) => !ranking.some(({ robot }) => robot === name));
  return [
    ranking.length ? element("ol", {}, ranking.map(shownCandidate)) : note("Nobody."),
    note(others.length ? `Not eligible just now: ${others.join(", ")}.` : ""),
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
    .filter(([name]) => saved[name])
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
    note(`The log has no like case for ${percent(replay.unsupported)} of crewlog's choices.`),
    ...replay.assumptions.map(note),
  ];
}

on("submit", "#who", (form, event) => {
  event.preventDefault();
  const filled = all("[data-given]", form).filter((input) => input.value.trim());
  const given = Object.fromEntries(filled.map((input) => [input.dataset.given, input.value.trim()]));
  answer(form, { process: new FormData(form).get("process"), given, why: true }, shownRanking);
});

on("submit", "#replay", (form, event) => {
  event.preventDefault();
  const chosen = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  const period = { since: Number(form.dataset.from), until: Number(form.dataset.to) };
  answer(form, { ...chosen, ...period, demand: Number(chosen.demand) }, shownReplay);
});
