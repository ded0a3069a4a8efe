// The site's filters, which live in the URL, and the download of the rows that a page shows.
"use strict";

const filters = all("#filters select");
const passes = (view, chosen) => Object.entries(chosen).every(([name, value]) => view.dataset[name] === value);

// Returns the address's filters, less each one that would leave the page empty.
function usableFilters(latest) {
  const [wanted, chosen, dropped] = [new URLSearchParams(location.search), {}, {}];
  for (const { name } of [...filters].sort((a, b) => (b === latest) - (a === latest))) {
    const filter = { [name]: wanted.get(name) };
    if (!filter[name]) continue;
    Object.assign(all("[data-view]").some((view) => passes(view, { ...chosen, ...filter })) ? chosen : dropped, filter);
  }
  const notice = document.getElementById("dropped");
  notice.hidden = !Object.keys(dropped).length;
  const words = Object.entries(dropped).map((pair) => pair.join(" ")).join(" and ");
  notice.textContent = `The filter for ${words} is off, as it would leave this page empty.`;
  history.replaceState(null, "", addressWith(Object.fromEntries(Object.keys(dropped).map((name) => [name, ""]))));
  return chosen;
}

function followFilters(latest) {
  const chosen = usableFilters(latest);
  for (const select of filters) select.value = chosen[select.name] ?? "";
  if (Object.keys(chosen).length) document.getElementById("filters").parentNode.open = true;
  for (const group of all("[data-choose-one], [data-choose-all]")) {
    const views = all("[data-view]", group);
    const shown = views.filter((view) => passes(view, chosen)).slice(0, "chooseOne" in group.dataset ? 1 : undefined);
    for (const view of views) view.hidden = !shown.includes(view);
    for (const note of all("[data-no-match]", group)) note.hidden = shown.length > 0;
  }
  for (const link of all("[data-keeps-filters]")) link.search = location.search;
}

// The rows come as a script, because a page that is opened from a file may not fetch them.
function downloadAsShown(event) {
  event.preventDefault();
  const [, stem, suffix] = event.currentTarget.getAttribute("href").match(/(.*)\.(\w+)$/);
  window.offerRows = ({ heading, rows }) => {
    const shown = all("[data-view]:not([hidden]) [data-row]").map((line) => rows[line.dataset.row]);
    const parts = suffix === "csv"
      ? [heading, ...shown.map((row) => row.line)]
      : [JSON.stringify({ format_version: 1, rows: shown.map((row) => row.fields) })];
    const file = { href: URL.createObjectURL(new Blob(parts)), download: `${stem.split("/").pop()}.${suffix}` };
    Object.assign(document.createElement("a"), file).click();
  };
  document.head.append(Object.assign(document.createElement("script"), { src: `${stem}.js` }));
}

for (const select of filters) {
  select.onchange = () => {
    history.pushState(null, "", addressWith({ [select.name]: select.value }));
    followFilters(select);
  };
}
for (const link of all("[data-as-shown]")) link.onclick = downloadAsShown;
if (filters.length) {
  addEventListener("popstate", () => followFilters());
  followFilters();
}
