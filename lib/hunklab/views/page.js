// Opens the trials behind a count. The address after # says which, so that Back and a copied link work.
// All text goes into text nodes. The lists are written by analysis/report/trial_lists.py and tags.py.
"use strict";
const PREFIX = "#trials?", AT_A_TIME = 50;
const MORE_ROOM = "The option --evidence-mb of hunklab report makes room for more.";
const FACETS = { model: "Model", condition: "Condition", blame: "Whose fault", reason: "Reason", flags: "Handicap" };
const dialog = document.querySelector("dialog"), panel = dialog.querySelector("div");
const files = new Map(), studies = new Map(), counted = new Map();

function hunklab(data) {
  document.currentScript.data = data;
}

function load(path) {
  if (!files.has(path)) {
    files.set(path, new Promise((resolve, reject) => {
      const script = make("script", { src: path });
      script.onload = () => resolve(script.data);
      script.onerror = () => reject(new Error(`${path} is missing. Keep the folder report_files beside this page.`));
      document.head.append(script);
    }));
  }
  return files.get(path);
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// A tag is its value, its words and its trials. `first` has each trial's tag in each column.
async function openStudy(number) {
  const folder = `report_files/${number}`, index = await load(`${folder}/index.js`), first = {};
  if (!studies.has(number)) {
    for (const [column, tags] of Object.entries(index.tags)) {
      first[column] = new Array(index.size);
      for (const tag of tags) {
        let place = 0;
        tag[2] = tag[2].map((gap) => place += gap);
        for (const row of tag[2]) first[column][row] ??= tag;
      }
    }
    studies.set(number, { ...index, folder, first, pages: new Set(index.pages) });
  }
  return studies.get(number);
}

function columnsOf(query) {
  return [...new Set(query.keys())].filter((column) => column !== "study");
}

function tagsOf(study, query, column) {
  const tags = Object.hasOwn(study.tags, column) ? study.tags[column] : [];
  return tags.filter(([value]) => query.getAll(column).includes(value));
}

// The matching trials, those with a page of evidence first.
function select(study, query) {
  let rows = [...Array(study.size).keys()];
  for (const column of columnsOf(query)) {
    const wanted = new Set(tagsOf(study, query, column).flatMap((tag) => tag[2]));
    rows = rows.filter((row) => wanted.has(row));
  }
  return rows.sort((a, b) => study.pages.has(b) - study.pages.has(a) || a - b);
}

function link(query, column, value, ...children) {
  const changed = new URLSearchParams(query);
  value === null ? changed.delete(column) : changed.set(column, value);
  return make("a", { href: PREFIX + changed }, ...children);
}

function facets(study, query, rows) {
  const chosen = new Set(rows), list = make("dl", { className: "facets" });
  for (const [column, name] of Object.entries(FACETS)) {
    if (query.has(column)) continue; // its link would replace that filter, and open other trials than it counts
    const parts = study.tags[column]
      .map(([value, words, all]) => ({ value, words, count: all.filter((row) => chosen.has(row)).length }))
      .filter(({ count }) => count).sort((a, b) => b.count - a.count);
    if (!parts.some(({ count }) => count < rows.length)) continue;
    const links = parts.map(({ value, words, count }) =>
      link(query, column, value, make("b", {}, count.toLocaleString("en")), " ", words));
    list.append(make("dt", {}, name), make("dd", {}, ...links));
  }
  if (!list.children.length) return "";
  return make("details", { open: list.querySelectorAll("a").length <= 8 }, make("summary", {}, "Narrow down"), list);
}

async function item(study, row) {
  const tag = (column) => study.first[column][row] ?? [];
  const details = await load(`${study.folder}/details-${Math.floor(row / study.detailsInAFile)}.js`);
  const [fate, fateWords] = tag("blame").length ? tag("blame") : tag("outcome");
  const chip = make("span", { className: "chip" }, fateWords);
  [chip.style.background, chip.style.color] = study.colours[fate];
  const task = tag("instance_id")[1], detail = details[row % study.detailsInAFile];
  const repeat = study.tags.repeat.length > 1 ? ` · repeat ${tag("repeat")[1]}` : "";
  const options = Object.entries(study.options).map(([column, texts]) => texts[tag(column)[0]]);
  const hasPage = study.pages.has(row);
  return make("li", {},
    hasPage ? make("a", { className: "task", href: `${study.folder}/trial-${row}.html` }, task) : make("b", {}, task),
    make("small", {}, ` ${tag("model")[1]} · ${tag("condition")[1]}${repeat}`),
    make("div", {}, chip, " ", tag("reason")[1] ?? tag("doubt")[1] ?? ""),
    detail ? make("pre", {}, detail) : "",
    hasPage ? "" : make("small", {}, "Its prompts and replies: ", make("code", {}, [study.show, ...options].join(" "))));
}

async function listing(query) {
  const study = await openStudy(Number(query.get("study"))), rows = select(study, query);
  if ((counted.get(String(query)) ?? rows.length) !== rows.length) {
    throw new Error("The folder report_files was written for other trials than this page. Run hunklab report again.");
  }
  const list = make("ol", {}), more = make("button", {}, "Show more");
  let shown = 0;
  more.onclick = async () => {
    const next = rows.slice(shown, shown += AT_A_TIME);
    list.append(...await Promise.all(next.map((row) => item(study, row))));
    more.hidden = shown >= rows.length;
  };
  await more.onclick();
  const paged = rows.filter((row) => study.pages.has(row)).length;
  const filters = columnsOf(query).map((column) => {
    const words = tagsOf(study, query, column).map((tag) => tag[1]).join(" or ") || query.get(column);
    return Object.assign(link(query, column, null, words, " ×"), { className: "chip", title: "Drop this filter" });
  });
  return [
    make("h2", { id: "trials-title" }, `${rows.length.toLocaleString("en")} trial${rows.length === 1 ? "" : "s"}`),
    make("p", { className: "filters" }, ...filters),
    facets(study, query, rows),
    make("small", {}, paged ? "Open a task for its prompts, replies, patch and test log. " : "",
      paged < rows.length ? `To save room, ${paged.toLocaleString("en")} of these can be opened here. ${MORE_ROOM}` : ""),
    list, more,
  ];
}

async function route() {
  const address = location.hash;
  if (!address.startsWith(PREFIX)) return dialog.close();
  const parts = await listing(new URLSearchParams(address.slice(PREFIX.length)))
    .catch((error) => [make("p", { role: "alert" }, error.message)]);
  if (address !== location.hash) return;
  panel.replaceChildren(...parts);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

for (const count of document.querySelectorAll("a[data-trials]")) {
  count.href = PREFIX + count.dataset.trials;
  counted.set(String(new URLSearchParams(count.dataset.trials)), Number(count.dataset.count));
}
// On a phone, many rows give way to one line for each model.
if (matchMedia("(max-width: 40rem)").matches) {
  for (const model of document.querySelectorAll(".hl-dense .hl-model")) model.open = false;
}
// An anchor that names nothing leaves the page where it is.
dialog.addEventListener("close", () => { if (location.hash.startsWith(PREFIX) && !dialog.open) location.hash = "-"; });
dialog.addEventListener("click", (event) => { if (event.target === dialog) dialog.close(); });
addEventListener("hashchange", route);
route();
