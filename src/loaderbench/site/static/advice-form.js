// Shows the stored answer for the chosen example, and writes the command for the visitor's numbers.
"use strict";

const { kinds, texts } = JSON.parse(document.getElementById("advice-data").textContent);
const wanted = new URLSearchParams(location.search);
const forms = [...document.forms];
const linesOf = (numbers) => numbers.map((number) => texts[number]);
const valuesOf = (form) => Object.fromEntries(new FormData(form));

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function card([heading, ...sentences]) {
  const box = element("div", "", "card");
  box.append(element("h2", heading), ...sentences.map((sentence) => element("p", sentence)));
  return box;
}

function showAnswer(answer) {
  const [output, listing] = ["advice", "listing"].map((id) => document.getElementById(id));
  listing.hidden = !answer?.code.length;
  if (!answer) {
    output.replaceChildren(element("p", "No stored run has this data on such a machine.", "warning"));
    return;
  }
  const cards = element("div", "", "cards");
  cards.append(...answer.paragraphs.map(linesOf).map(card));
  const source = element("p", `From ${linesOf(answer.basis).join(" · ")}. To get it yourself: `, "muted small");
  source.append(element("code", answer.command));
  output.replaceChildren(cards, ...linesOf(answer.notes).map((note) => element("p", note, "warning")), source);
  listing.querySelector("code").textContent = linesOf(answer.code).join("");
}

// As a POSIX shell needs it, so that what was typed stays one argument.
const quoted = (word) => (/^[\w=.,+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function commandFor(kind, { allow_lossy: lossy, ...needs }) {
  const given = Object.entries({ ...kind.flags, ...needs }).filter(([, value]) => value.trim());
  const flags = given.map(([name, value]) => `--${name.replace("_", "-")}=${value.trim()}`);
  return ["loaderbench", "advise", kind.workload, ...flags, ...(lossy ? ["--allow-lossy"] : [])].map(quoted).join(" ");
}

// Writes below each field what is wrong with it, and tells whether all are right.
function validate(form) {
  for (const field of all("input", form)) {
    field.setAttribute("aria-invalid", !field.validity.valid);
    field.nextElementSibling.textContent = field.validity.valid ? "" : field.title;
  }
  return form.checkValidity();
}

function offerSizes(answers) {
  const select = forms[0].elements.size;
  const chosen = select.value || wanted.get("size");
  select.replaceChildren(...answers.map(({ size }) => new Option(size, size, false, size === chosen)));
  return answers[select.selectedIndex];
}

function show() {
  const [{ data, computer, samples }, needs] = forms.map(valuesOf);
  for (const { name, value, valueAsNumber } of all("[type=number]")) needs[name] = value && String(valueAsNumber); // not 1e3
  const kind = kinds.find(({ name }) => name === data);
  showAnswer(offerSizes(kind.answers[`${computer}; ${samples}`] ?? []));
  const isValid = validate(forms[1]);
  document.getElementById("command").hidden = !isValid;
  document.getElementById("no-command").hidden = isValid;
  document.querySelector("#command code").textContent = isValid ? commandFor(kind, needs) : "";
  for (const button of all("[data-copy]")) button.textContent = "Copy";
}

for (const form of forms) {
  for (const field of form.elements) {
    if (wanted.has(field.name)) field.value = wanted.get(field.name);
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    show();
    const filled = forms.flatMap((one) => [...new FormData(one)]).filter(([, value]) => value);
    history.replaceState(null, "", `?${new URLSearchParams(filled)}`);
  });
}
show();
