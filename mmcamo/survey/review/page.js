"use strict";
// Names come from users' files, so they only ever go into textContent.
const byId = (id) => document.getElementById(id);
const survey = JSON.parse(byId("survey").textContent);
const items = JSON.parse(byId("items").textContent).sort((a, b) => b.score - a.score || b.objects - a.objects);
const grid = byId("grid");
const viewer = byId("viewer");
const BATCH = 120; // cards are made as they are scrolled to

let shown = []; // the items that pass the filters
let current = 0; // an index into shown
let outlineOn = true;

// Marks. Each has a key of its own, so that two tabs do not undo each other's work.

const keyOf = (item) => `mmcamo:${survey.id}:${item.output}`;

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    byId("warning").hidden = false;
  }
}

function loadMarks() {
  withStorage((storage) => items.forEach((item) => (item.mark = storage.getItem(keyOf(item)) || "")));
}

function mark(value) {
  const item = shown[current];
  if (!item) return;
  item.mark = value;
  withStorage((storage) => (value ? storage.setItem(keyOf(item), value) : storage.removeItem(keyOf(item))));
  showMark(grid.children[current], item);
  showCount();
  select(value ? current + 1 : current);
}

function csvCell(value) {
  // A spreadsheet would run text that starts like a formula.
  const text = typeof value === "string" && /^(\s*[=+\-@]|[\t\r\n])/.test(value) ? `'${value}` : String(value);
  // Bytes of a name that are not UTF-8 are spelt as in results.csv.
  const spelt = text.replace(/\p{Surrogate}/gu, (each) => `\\u${each.charCodeAt(0).toString(16)}`);
  return /[",;\t\r\n]/.test(spelt) ? `"${spelt.replaceAll('"', '""')}"` : spelt;
}

function saveMarks() {
  const columns = ["file", "output", "mark", "score", "objects", "taken", "path", "sha256", "copy"];
  const rows = items.map((item) => ({ mark: "", ...item, copy: item.clip ? "" : `${survey.copies}${item.output}.jpg` }));
  const lines = [columns, ...rows.map((row) => columns.map((column) => csvCell(row[column])))];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines.map((cells) => `${cells.join(",")}\r\n`), { type: "text/csv" }));
  link.download = "marks.csv";
  link.click();
}

// Filters

function listFolders() {
  for (const item of items) item.folder = item.path.replaceAll("\\", "/").replace(/[^/]*$/, "");
  const folders = new Set();
  for (const folder of new Set(items.map((item) => item.folder))) {
    for (const slash of folder.matchAll(/\//g)) folders.add(folder.slice(0, slash.index + 1));
  }
  const all = [...folders].sort();
  const common = all.filter((folder) => items.every((item) => item.folder.startsWith(folder))).pop() || "";
  for (const folder of all.filter((each) => each.length > common.length)) {
    byId("folder").add(new Option(folder.slice(common.length, -1), folder));
  }
}

function filter() {
  const [folder, from, to, least, marked] = ["folder", "from", "to", "least", "marked"].map((id) => byId(id).value);
  shown = items.filter((item) => {
    const day = item.taken.slice(0, 10);
    return (
      item.folder.startsWith(folder) &&
      item.score >= Number(least) &&
      (!from || day >= from) &&
      (!to || (day !== "" && day <= to)) &&
      (!marked || (item.mark || "none") === marked)
    );
  });
  grid.replaceChildren();
  addCards(BATCH);
  current = 0;
  grid.children[0]?.classList.add("current");
  showCount();
}

function showCount() {
  const total = (value) => items.filter((item) => item.mark === value).length;
  const marks = ["yes", "no", "fix"].map((value) => `${total(value)} ${value}`).join(", ");
  byId("count").textContent = `${shown.length} of ${items.length} shown; marked ${marks}`;
}

// Cards and the large view

function facts(item) {
  const found = item.objects === 0 ? "nothing" : item.objects === 1 ? "1 object" : `${item.objects} objects`;
  const named = item.classes && !/^object \d+$/.test(item.classes) ? item.classes : found;
  const part = item.clip ? `clip, at ${item.seconds} s` : item.frame === "" ? "" : `page ${item.frame + 1}`;
  return [item.score.toFixed(2), named, part, item.taken.slice(0, 16).replace("T", " ")].filter(Boolean).join(" · ");
}

function showMark(card, item) {
  if (item.mark) card.dataset.mark = item.mark;
  else delete card.dataset.mark;
}

function addCards(upTo) {
  for (let index = grid.children.length; index < Math.min(upTo, shown.length); index++) {
    const item = shown[index];
    const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
    const card = make("button", { className: "card", title: item.file, tabIndex: -1 });
    card.append(
      make("img", { loading: "lazy", alt: "", src: `review/thumbnails/${item.url}.jpg` }),
      make("span", { className: "name", textContent: item.file }),
      make("span", { className: "facts", textContent: facts(item) }),
    );
    card.addEventListener("click", () => openLarge(index));
    showMark(card, item);
    grid.append(card);
  }
}

function select(index) {
  if (shown.length === 0) return;
  grid.children[current].classList.remove("current");
  current = Math.max(0, Math.min(index, shown.length - 1));
  addCards(current + 1);
  grid.children[current].classList.add("current");
  grid.children[current].scrollIntoView({ block: "nearest" });
  if (viewer.open) showLarge();
}

function openLarge(index) {
  if (shown.length === 0) return;
  viewer.showModal();
  select(index);
}

function showLarge() {
  const item = shown[current];
  byId("name").textContent = item.file;
  byId("facts").textContent = `${facts(item)} · ${current + 1} of ${shown.length}`;
  byId("plain").src = `review/photos/${item.url}.jpg`;
  byId("outlined").src = `${item.clip ? "review/frames" : "overlays"}/${item.url}.jpg`;
  byId("outlined").hidden = !outlineOn;
  byId("outline").setAttribute("aria-pressed", outlineOn);
  byId("play").hidden = !item.clip;
  byId("play").href = `overlays/${item.url}.mp4`;
  for (const button of viewer.querySelectorAll("[data-mark]")) {
    button.setAttribute("aria-pressed", button.dataset.mark === item.mark);
  }
}

function toggleOutline() {
  outlineOn = !outlineOn;
  if (viewer.open) showLarge();
}

// Keys and buttons

const columnCount = () => (viewer.open ? 1 : getComputedStyle(grid).gridTemplateColumns.split(" ").length);
const keys = {
  y: () => mark("yes"),
  n: () => mark("no"),
  f: () => mark("fix"),
  u: () => mark(""),
  o: toggleOutline,
  arrowleft: () => select(current - 1),
  arrowright: () => select(current + 1),
  arrowup: () => select(current - columnCount()),
  arrowdown: () => select(current + columnCount()),
  enter: () => openLarge(current),
};

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (!keys[key] || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("#filters")) return;
  if (key === "enter" && (viewer.open || event.target.id === "save")) return;
  event.preventDefault();
  keys[key]();
});
for (const button of viewer.querySelectorAll("[data-mark]")) {
  button.addEventListener("click", () => mark(shown[current].mark === button.dataset.mark ? "" : button.dataset.mark));
}
byId("previous").addEventListener("click", keys.arrowleft);
byId("next").addEventListener("click", keys.arrowright);
byId("outline").addEventListener("click", toggleOutline);
byId("close").addEventListener("click", () => viewer.close());
byId("save").addEventListener("click", saveMarks);
byId("filters").addEventListener("input", filter);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
// Or the next key would change the filter, where it was meant as a mark.
byId("filters").addEventListener("change", (event) => event.target.matches("select") && event.target.blur());
window.addEventListener("storage", () => {
  loadMarks();
  [...grid.children].forEach((card, index) => showMark(card, shown[index]));
  showCount();
});
new IntersectionObserver(([end]) => end.isIntersecting && addCards(grid.children.length + BATCH), {
  rootMargin: "800px",
}).observe(byId("more"));

loadMarks();
listFolders();
filter();
