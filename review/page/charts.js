// A line under each chart reads out the step that the pointer or the arrow keys are on.

function readOut(figure, step) {
  const [executions, decided, failed] = JSON.parse(figure.parentElement.dataset.trend);
  const at = Math.max(0, Math.min(step, executions.length - 1));
  const known = decided[at] < executions[at] ? ` of the ${decided[at]} with an outcome` : "";
  const rate = Math.round((100 * failed[at]) / decided[at]);
  const failures = decided[at] ? `, ${failed[at]}${known} failed (${rate}%)` : "";
  const work = executions[at] ? `${executions[at]} done${failures}` : "no executions";
  figure.querySelector(".cursor").setAttribute("x", at);
  figure.querySelector("output").textContent = `${dataOf("steps")[at]}: ${work}`;
}

on("pointermove", "[data-chart] svg", (picture, { clientX }) => {
  const { left, width } = picture.getBoundingClientRect();
  const steps = picture.viewBox.baseVal.width;
  readOut(picture.closest("figure"), Math.floor(((clientX - left) / width) * steps));
});

on("keydown", "[data-chart]", (figure, event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!move) return;
  const at = Number(figure.querySelector(".cursor").getAttribute("x"));
  readOut(figure, at < 0 ? Infinity : at + move);
  event.preventDefault();
});
