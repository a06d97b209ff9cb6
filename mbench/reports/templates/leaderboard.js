const MOST_ROWS = 1000;
const rankings = JSON.parse(document.getElementById("data").textContent);
const filter = document.getElementById("filter");
const figure = (value) => (value === null ? "–" : value.toFixed(3));
const rank = (row) => (row.rank ?? "–") + (row.tied ? ` (${row.best_rank}–${row.worst_rank})` : "");
const interval = (row) => (row.ci_low === null ? "–" : `${figure(row.ci_low)} to ${figure(row.ci_high)}`);
const columns = [
  { title: "Rank", key: "rank", show: rank },
  { title: "Model", key: "model", show: (row) => row.model },
  { title: "Score", key: "score", show: (row) => figure(row.score) },
  { title: "95% interval", key: "ci_low", show: interval },
  { title: "Layers", show: curve },
  { title: "Normalised", key: "normalized", show: (row) => figure(row.normalized) },
  { title: "Ceiling", key: "ceiling", show: (row) => figure(row.ceiling) },
  { title: "Controls", key: "controls", show: (row) => row.controls },
  { title: "Reading", key: "reading", show: (row) => row.reading },
];
if (rankings.some((ranking) => ranking.rows.some((row) => row.origin))) {
  columns.splice(2, 0, { title: "From", key: "origin", show: (row) => row.origin || "here" });
}

// Strings become text nodes, never markup.
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function curve(row, ranking) {
  const values = row.layers.filter((value) => value !== null);
  if (values.length < 2) return "";
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  const height = (value) => 26 - (24 * (value - ranking.low)) / (ranking.high - ranking.low || 1);
  const points = values.map((value, n) => `${(100 * n) / (values.length - 1)},${height(value)}`);
  for (const [name, value] of Object.entries({ points, fill: "none", stroke: "#0072B2", "stroke-width": 2 })) {
    line.setAttribute(name, value);
  }
  for (const [name, value] of Object.entries({ width: 100, height: 28, role: "img", "aria-label": values.map(figure) })) {
    svg.setAttribute(name, value);
  }
  svg.append(line);
  return svg;
}

function sort(ranking, key) {
  ranking.direction = ranking.key === key ? -ranking.direction : 1;
  ranking.key = key;
  const order = (a, b) => (a > b) - (a < b);
  ranking.rows.sort((a, b) => (a[key] === null) - (b[key] === null) || ranking.direction * order(a[key], b[key]));
  draw();
}

function heading({ title, key }, ranking) {
  const cell = element("th", key ? element("button", title) : title);
  if (key) cell.onclick = () => sort(ranking, key);
  if (key && key === ranking.key) cell.ariaSort = ranking.direction > 0 ? "ascending" : "descending";
  return cell;
}

function section(ranking, rows) {
  const cell = (column, row) => Object.assign(element("td", column.show(row, ranking)), { className: column.key ?? "" });
  const head = element("thead", element("tr", ...columns.map((column) => heading(column, ranking))));
  const body = element("tbody", ...rows.map((row) => element("tr", ...columns.map((column) => cell(column, row)))));
  const table = Object.assign(element("div", element("table", head, body)), { className: "scroll" });
  return element("section", element("h2", ranking.title), table);
}

function draw() {
  const words = filter.value.toLowerCase().split(/\s+/);
  const sections = [];
  let matches = 0;
  for (const ranking of rankings) {
    const rows = ranking.rows.filter((row) => words.every((word) => `${row.model} ${ranking.title}`.toLowerCase().includes(word)));
    if (rows.length && matches < MOST_ROWS) sections.push(section(ranking, rows.slice(0, MOST_ROWS - matches)));
    matches += rows.length;
  }
  document.querySelector("main").replaceChildren(...sections);
  document.getElementById("status").textContent =
    matches > MOST_ROWS ? `Showing ${MOST_ROWS} of ${matches} results. Filter to see the rest.` : `${matches} result(s).`;
}

for (const ranking of rankings) {
  const values = ranking.rows.flatMap((row) => (row.layers.length > 1 ? row.layers : [])).filter((value) => value !== null);
  ranking.low = values.reduce((a, b) => Math.min(a, b), Infinity);
  ranking.high = values.reduce((a, b) => Math.max(a, b), -Infinity);
}
filter.oninput = draw;
draw();
