// The map's level, zoom and labels, one robot's ways, and the route between two places.

function span(seconds) {
  const units = [[86400, "days"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([size]) => Math.abs(seconds) >= 1.5 * size) ?? [1, "s"];
  return `${Number((seconds / size).toFixed(1)).toLocaleString("en")} ${unit}`;
}

// Dijkstra's algorithm. Gives the places on the way, or null if there is none.
function quickest(edges, seconds, from, to) {
  const usable = [...edges.keys()].filter((edge) => seconds[edge] !== null);
  const leaving = Map.groupBy(usable, (edge) => edges[edge][0]);
  const frontier = new Map([[from, { time: 0, path: [from] }]]);
  const settled = new Set();
  while (frontier.size) {
    const [place, way] = [...frontier].reduce((a, b) => (b[1].time < a[1].time ? b : a));
    if (place === to) return way;
    frontier.delete(place);
    settled.add(place);
    for (const edge of leaving.get(place) ?? []) {
      const [next, time] = [edges[edge][1], way.time + seconds[edge]];
      if (settled.has(next) || frontier.get(next)?.time <= time) continue;
      frontier.set(next, { time, path: [...way.path, next] });
    }
  }
  return null;
}

// The chosen route, and what to say of it.
function chosenRoute({ places, edges }, seconds, robot) {
  const names = ["route-from", "route-to"].map((id) => byId(id).value.trim());
  if (!names.every(Boolean)) return [[], robot ? `The faint ways are closed to ${robot}.` : ""];
  const ends = names.map((name) => places.findIndex((of) => of.toLowerCase() === name.toLowerCase()));
  if (ends.includes(-1)) return [[], `The map has no place ${names[ends.indexOf(-1)]}.`];
  const way = quickest(edges, seconds, ...ends);
  if (!way) return [[], `${robot || "A robot"} has no way from ${names[0]} to ${names[1]}.`];
  const named = new Set(all("#places option").map((option) => option.value));
  const steps = way.path.map((at) => places[at]).filter((place) => named.has(place));
  const who = robot || "A robot with a speed of 1 and every access";
  return [way.path, `${who} takes ${span(way.time)}: ${steps.join(" → ")}.`];
}

function drawWays() {
  const roads = dataOf("roads");
  if (!roads) return;
  const robot = byId("traveller").value;
  const seconds = roads.seconds[robot ? roads.robots[robot] : 0];
  const [path, words] = chosenRoute(roads, seconds, robot);
  const bothWays = (pairs) => new Set(pairs.flatMap(([a, b]) => [`${a} ${b}`, `${b} ${a}`]));
  const open = bothWays(roads.edges.filter((_, edge) => seconds[edge] !== null));
  const taken = bothWays(path.slice(1).map((place, at) => [path[at], place]));
  for (const way of all("g.way")) {
    way.classList.toggle("closed", !open.has(way.dataset.ends));
    way.classList.toggle("taken", taken.has(way.dataset.ends) && !way.matches(".blocked"));
  }
  const levels = all(".level:has(.taken)").map((level) => level.dataset.key).filter(Boolean);
  byId("route").textContent = words + (levels.length ? ` It is drawn on ${levels.join(", ")}.` : "");
}

const overlap = (a, b) =>
  2 * Math.abs(a.x - b.x) < a.width + b.width && 2 * Math.abs(a.y - b.y) < a.height + b.height;
const nearestPoint = (box, { x, y }) => ({
  x: Math.max(box.x - box.width / 2, Math.min(x, box.x + box.width / 2)),
  y: Math.max(box.y - box.height / 2, Math.min(y, box.y + box.height / 2)),
});

function distance(box, mark) {
  const { x, y } = nearestPoint(box, mark);
  return Math.hypot(x - mark.x, y - mark.y);
}

// Boxes of a label's size around its mark, at each of some distances.
function spotsAround({ x, y }, { width, height }, gaps) {
  const directions = [[0, -1], [0, 1], [1, 0], [-1, 0], [1, -1], [-1, -1], [1, 1], [-1, 1]];
  return gaps.flatMap((gap) =>
    directions.map(([right, down]) => {
      const step = gap / Math.hypot(right, down);
      return { x: x + right * (width / 2 + step), y: y + down * (height / 2 + step), width, height };
    }),
  );
}

// A label takes the first free spot to which its own place is clearly the nearest. Failing that, it
// stands further off with a line to its place, or waits for a closer zoom. The strong ones go first.
function placeLabels(level) {
  const [picture, frame] = [".frame > div", ".frame"].map((of) => level.querySelector(of));
  const { width, height } = picture.getBoundingClientRect();
  const room = Math.max(frame.offsetWidth, frame.parentElement.clientWidth);
  const clamp = (at, middle, play) => Math.max(middle - play / 2, Math.min(at, middle + play / 2));
  const inFrame = (box) => ({
    ...box,
    x: clamp(box.x, width / 2, room - box.width),
    y: clamp(box.y, height / 2, frame.offsetHeight - box.height),
  });
  const labels = [...all(".label.strong", level), ...all(".label:not(.strong)", level)];
  const sizes = labels.map((label) => ({ width: label.offsetWidth + 4, height: label.offsetHeight }));
  const marks = labels.map(({ style }) => ({
    x: (width * parseFloat(style.left)) / 100,
    y: (height * parseFloat(style.top)) / 100,
  }));
  const [taken, leaders] = [[], []];
  labels.forEach((label, at) => {
    const [mark, isStrong] = [marks[at], label.matches(".strong")];
    const gaps = labels.length > 100 && !isStrong ? [8] : [8, 22, 36, 50, 70]; // Lines would crowd.
    const free = spotsAround(mark, sizes[at], gaps)
      .map(inFrame)
      .filter((box) => distance(box, mark) > 5 && !taken.some((other) => overlap(box, other)));
    const clearBy = (gap) => (box) => marks.every((of) => of === mark || distance(box, of) > gap);
    const beside = free.find((box) => distance(box, mark) < 9 && clearBy(13)(box));
    const afar = gaps.length > 1 ? free.filter((box) => distance(box, mark) > 9) : [];
    const spot = beside ?? afar.find(clearBy(6)) ?? (isStrong ? afar[0] : undefined);
    label.style.visibility = spot ? "" : "hidden";
    if (!spot) return;
    taken.push(spot);
    label.style.translate = `calc(${spot.x - mark.x}px - 50%) calc(${spot.y - mark.y}px - 50%)`;
    const end = nearestPoint(spot, mark);
    if (!beside) leaders.push(`<line x1="${mark.x}" y1="${mark.y}" x2="${end.x}" y2="${end.y}"/>`);
  });
  level.querySelector(".leaders").innerHTML = leaders.join("");
  const hidden = labels.length - taken.length;
  const note = `. Zoom in for ${hidden} more ${hidden === 1 ? "label" : "labels"}`;
  level.querySelector("output").textContent = hidden ? note : "";
}

function arrangeMap(root) {
  const chosen = document.querySelector("[name=level]:checked") ?? root.querySelector("[name=level]:checked");
  all(".level", root).forEach((level, at) => (level.hidden = at !== Number(chosen?.value ?? 0)));
  root.getElementById("map")?.style.setProperty("--zoom", byId("zoom")?.value ?? 1);
}

function drawMap() {
  drawWays();
  all(".level:not([hidden])").forEach(placeLabels);
}

on("input", "#map :is(input, select)", (input) => {
  const view = document.querySelector(".level:not([hidden]) .scroll");
  const middle = () => {
    const [picture, box] = [view.querySelector(".frame > div"), view].map((of) => of.getBoundingClientRect());
    const [x, y] = [box.left + view.clientWidth / 2, box.top + view.clientHeight / 2];
    return { x: (x - picture.left) / picture.width, y: (y - picture.top) / picture.height, picture };
  };
  const before = middle();
  arrangeMap(document);
  if (input.id === "zoom") {
    const { x, y, picture } = middle();
    view.scrollBy((before.x - x) * picture.width, (before.y - y) * picture.height);
  }
  drawMap();
});
addEventListener("resize", drawMap);
