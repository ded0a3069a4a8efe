// Filters and a sort that live in the URL, charts, downloads and copy buttons.
"use strict";

const COLOURS = [
  "#2f7ed8", "#e8710a", "#1e9e64", "#d6336c", "#8a63d2", "#b08900", "#0fa3b1", "#a0614a",
  "#e064c8", "#7f8c9a", "#74b816", "#f03e3e", "#5c7cfa", "#12b886", "#cc5de8", "#fab005",
];
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const firstOrder = new Map(all("[data-sortable]").map((table) => [table, all("tbody tr", table)]));

function drawCharts() {
  const style = getComputedStyle(document.documentElement);
  const [ink, line] = ["--ink", "--line"].map((name) => style.getPropertyValue(name).trim());
  for (const element of all(".chart").filter((chart) => chart.offsetParent && !chart.closest("details:not([open])"))) {
    const chart = JSON.parse(element.nextElementSibling.textContent);
    // These traces repeat a colour, so they get another shape.
    for (const trace of chart.traces.slice(COLOURS.length)) {
      if (trace.mode === "markers") trace.marker.symbol ??= "square";
      else trace.line ??= { dash: "dash" };
    }
    const axis = (text) => ({ title: { text }, gridcolor: line, zeroline: false, automargin: true });
    const categories = chart.categories && { type: "category", categoryarray: chart.categories };
    const legendRows = Math.ceil(chart.traces.length / Math.max(1, Math.floor(element.clientWidth / 330)));
    const layout = {
      height: 380 + 20 * legendRows,
      margin: { l: 10, r: 10, t: 10, b: 10 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      font: { color: ink },
      colorway: COLOURS,
      hoverlabel: { namelength: -1 },
      dragmode: false,
      legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom", maxheight: 0.6 },
      xaxis: { ...axis(chart.x), ...categories },
      yaxis: { ...axis(chart.y), ...(chart.logY ? { type: "log", dtick: "D2", tickformat: "~s", minorloglabels: "complete" } : {}) },
    };
    Plotly.react(element, chart.traces, layout, { displayModeBar: false, responsive: true });
  }
}

function passes(keys) {
  const wanted = new URLSearchParams(location.search);
  return ["machine", "version", "size"].every((key) => !wanted.get(key) || !(key in keys) || keys[key] === wanted.get(key));
}

function asShown(rows) {
  const byId = new Map(rows.map((row) => [row[0].id, row]));
  return all("[data-view]:not([hidden]) [data-row]").map((line) => byId.get(line.dataset.row));
}

// The rows come as a script, because a page that is opened from a file may not fetch them.
function download(event) {
  const link = event.currentTarget;
  const followsTables = "asShown" in link.dataset;
  if (!followsTables && !all("#filters select").some((select) => select.value)) return;
  event.preventDefault();
  const [, stem, suffix] = link.getAttribute("href").match(/(.*)\.(\w+)$/);
  window.offerRows = ({ heading, rows }) => {
    const kept = followsTables ? asShown(rows) : rows.filter(([keys]) => passes(keys));
    const parts = suffix === "csv"
      ? [heading, ...kept.map((row) => row[1])]
      : [JSON.stringify({ format_version: 1, rows: kept.map((row) => row[2]) })];
    const file = { href: URL.createObjectURL(new Blob(parts)), download: `${stem.split("/").pop()}.${suffix}` };
    Object.assign(document.createElement("a"), file).click();
  };
  document.head.append(Object.assign(document.createElement("script"), { src: `${stem}.js` }));
}

function followAddress() {
  const wanted = new URLSearchParams(location.search);
  for (const select of all("#filters select")) select.value = wanted.get(select.name) ?? "";
  for (const group of all("[data-choose-one], [data-choose-all]")) {
    const views = all("[data-view]", group);
    const shown = views.filter((view) => passes(view.dataset)).slice(0, "chooseOne" in group.dataset ? 1 : undefined);
    for (const view of views) view.hidden = !shown.includes(view);
    group.querySelector("[data-no-match]").hidden = shown.length > 0;
  }
  if (document.getElementById("filters")) {
    for (const link of all("[data-keeps-filters]")) link.search = location.search;
  }
  for (const table of firstOrder.keys()) sort(table, wanted.get("sort"), wanted.get("order") === "descending");
  drawCharts();
}

function changeAddress(values) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(values)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.pushState(null, "", url);
  followAddress();
}

function sort(table, column, descending) {
  const [body, headings] = [table.tBodies[0], all("thead th", table)];
  const heading = headings.find((one) => one.textContent === column);
  for (const other of headings) other.removeAttribute("aria-sort");
  if (!heading) return body.append(...firstOrder.get(table));
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const key = (row) => {
    const cell = row.cells[heading.cellIndex];
    if (!cell || cell.dataset.value === "") return null;
    return "value" in cell.dataset ? Number(cell.dataset.value) : cell.textContent;
  };
  const order = (a, b) => {
    if (a === null || b === null) return (a === null) - (b === null); // rows with no figure go last
    return (a < b ? -1 : +(a > b)) * (descending ? -1 : 1);
  };
  body.append(...[...firstOrder.get(table)].sort((a, b) => order(key(a), key(b))));
}

async function copy(button) {
  const code = button.nextElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(code);
    button.textContent = "Selected";
  }
}

document.getElementById("filters")?.addEventListener("change", ({ target }) => changeAddress({ [target.name]: target.value }));
for (const button of all("[data-sortable] thead button")) {
  const isAscending = () => button.parentNode.getAttribute("aria-sort") === "ascending";
  button.onclick = () => changeAddress({ sort: button.textContent, order: isAscending() && "descending" });
}
for (const button of all("[data-copy]")) button.onclick = () => copy(button);
for (const link of all("a[download]")) link.onclick = download;
addEventListener("toggle", drawCharts, true);
addEventListener("popstate", followAddress);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
followAddress();
