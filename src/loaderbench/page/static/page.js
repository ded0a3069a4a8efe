// What every page does: it copies code, names a chart's points, and sorts tables by the URL.
"use strict";

const COPIED_MS = 2000;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const firstOrder = new Map(all("[data-sortable]").map((table) => [table, all("tbody tr", table)]));

function addressWith(values) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(values)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  return url;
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

function sortByAddress() {
  const wanted = new URLSearchParams(location.search);
  for (const table of firstOrder.keys()) sort(table, wanted.get("sort"), wanted.get("order") === "descending");
}

function sortBy(button) {
  const isAscending = button.parentNode.getAttribute("aria-sort") === "ascending";
  history.pushState(null, "", addressWith({ sort: button.textContent, order: isAscending && "descending" }));
  sortByAddress();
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
  setTimeout(() => (button.textContent = "Copy"), COPIED_MS);
}

// A finger has no tooltip, so the text of the point under it is also written below the chart.
function point({ currentTarget: chart, target }) {
  const name = target.closest("[data-series]")?.dataset.series;
  for (const part of all("[data-series]", chart)) part.classList.toggle("faded", !!name && part.dataset.series !== name);
  chart.querySelector(".readout").textContent = target.matches(".point") ? target.textContent : "";
}

for (const button of all("[data-sortable] thead button")) button.onclick = () => sortBy(button);
for (const button of all("[data-copy]")) button.onclick = () => copy(button);
for (const chart of all(".chart")) chart.onpointerover = point;
addEventListener("popstate", sortByAddress);
sortByAddress();
