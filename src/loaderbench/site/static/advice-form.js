// Reads the advice form, keeps it in the URL, and shows the answer.
"use strict";

const adviceData = JSON.parse(document.getElementById("advice-data").textContent);
const form = document.getElementById("needs");

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function card([heading, ...sentences]) {
  const box = element("div", "", "card");
  box.append(element("h2", heading), ...sentences.map((sentence) => element("p", sentence)));
  return box;
}

// The script itself is written by loaderbench/recipes/script.py, which leaves blanks for these values.
function fillScript(template, params) {
  const python = (v) => (v === true ? "True" : v === false ? "False" : JSON.stringify(v));
  return template.replace(/⟦(\w+)⟧/g, (_, name) => python(params[name]));
}

function needsOf(values) {
  const needs = {
    ram: $parse_bytes(values.ram),
    items: values.items ? $parse_count(values.items) : 0,
    item_bytes: values.item_size ? $parse_bytes(values.item_size, 1) : 0,
    start_method: values.start_method,
    allow_lossy: Boolean(values.allow_lossy),
  };
  for (const name of ["cores", "gpus", "step_ms", "batch_size", "prefetch"]) needs[name] = Number(values[name]);
  return needs;
}

function listVariants(wanted) {
  const models = adviceData.models[form.elements.workload.value];
  const names = [...new Set(models.map((model) => model.variant).filter(Boolean))];
  const options = names.map((name) => new Option(name, name, false, name === wanted));
  form.elements.variant.replaceChildren(new Option("Any", ""), ...options);
}

function showAdvice() {
  const [output, listing] = ["advice", "listing"].map((id) => document.getElementById(id));
  listing.hidden = true;
  const invalid = form.querySelector("input:invalid");
  if (invalid) {
    output.replaceChildren(element("p", `${invalid.labels[0].innerText.trim()}: ${invalid.validationMessage}`, "warning"));
    return;
  }
  const values = Object.fromEntries(new FormData(form));
  let needs;
  try {
    needs = needsOf(values);
  } catch (error) {
    output.replaceChildren(element("p", error.message, "warning"));
    return;
  }
  const model = $nearest(adviceData.models[values.workload], needs.cores, needs.gpus, values.variant, values.cache);
  if (!model) {
    output.replaceChildren(element("p", "No stored run has these files with this cache and device.", "warning"));
    return;
  }
  const { recommendation: chosen, paragraphs, notes } = $advise(model, needs);
  const cards = element("div", "", "cards");
  cards.append(...paragraphs.map(card));
  const basis = [model.variant, model.machine, model.version, ...(chosen?.runs ?? [])];
  output.replaceChildren(
    cards,
    ...notes.map((note) => element("p", note, "warning")),
    element("p", `From ${basis.filter(Boolean).join(" · ")}`, "muted small"),
  );
  if (chosen) {
    const template = adviceData.scripts[model.candidates[chosen.candidate].script];
    listing.querySelector("code").textContent = fillScript(template, chosen.params);
    listing.hidden = false;
  }
}

if (form) {
  const wanted = new URLSearchParams(location.search);
  for (const field of form.elements) {
    if (wanted.has(field.name)) field.value = wanted.get(field.name);
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
  listVariants(wanted.get("variant"));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    if (target.name === "workload") listVariants("");
    const filled = [...new FormData(form)].filter(([, value]) => value);
    history.replaceState(null, "", `?${new URLSearchParams(filled)}`);
    showAdvice();
  });
  showAdvice();
}
