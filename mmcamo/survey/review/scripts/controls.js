// Keys and buttons. Both name a command; a button does so in its `data-do`.

const ZOOM_STEP = 1.5;
const PAN_STEP = 120; // pixels
const DOUBLE_CLICK_TIME = 500; // milliseconds

const COMMANDS = {
  yes: () => giveMark("yes"),
  no: () => giveMark("no"),
  fix: () => giveMark("fix"),
  takeBack,
  unmark,
  undo,
  redo,
  toggleRepeats,
  typeSpecies: () => startTyping(speciesField),
  typeCount: () => startTyping(countField),
  save: saveMarks,
  load: () => byId("file").click(),
  help: () => byId("help").showModal(),
  toggleFilters: () => byId("filters").classList.toggle("open"),
  byPhoto: () => groupByEvent(false),
  byEvent: () => groupByEvent(true),
  toggleGrouping: () => groupByEvent(!list.byEvent),
  previous: () => moveBy(-1),
  next: () => moveBy(1),
  first: () => moveBy(-list.items.length),
  last: () => moveBy(list.items.length),
  rowUp: () => moveBy(-layout.columns),
  rowDown: () => moveBy(layout.columns),
  open: () => openItem(),
  openCard: (card) => openItem(Number(card.value)),
  toggleOutlines: () => (viewer.outlines = !viewer.outlines),

  // In the large view
  close: closeViewer,
  escape: () => (viewer.drawing || gesture ? stopDrawing() : closeViewer()),
  flickBack: () => flickBy(-1),
  flickOn: () => flickBy(1),
  flickTo: (button) => flickTo(photoWithId.get(button.value)),
  zoomIn: () => zoomBy(ZOOM_STEP),
  zoomOut: () => zoomBy(1 / ZOOM_STEP),
  zoomToWhole,
  zoomToOwnPixels: () => zoomToOwnPixels(),
  toggleZoom: () => toggleZoom(),
  panLeft: () => panBy(PAN_STEP, 0),
  panRight: () => panBy(-PAN_STEP, 0),
  panUp: () => panBy(0, PAN_STEP),
  panDown: () => panBy(0, -PAN_STEP),
  lookAtNextShape,
  lookAtShape: (button) => lookAtShape(Number(button.value)),
  toggleChosenShape,
  toggleShape: (button) => toggleShape(Number(button.value)),
  toggleDrawing: () => (viewer.drawing ? stopDrawing() : startDrawing()),
};

const KEYS = {
  y: "yes",
  n: "no",
  f: "fix",
  u: "takeBack",
  z: "undo",
  "ctrl+z": "undo",
  "shift+z": "redo",
  "ctrl+shift+z": "redo",
  "ctrl+y": "redo",
  "ctrl+s": "save",
  r: "toggleRepeats",
  s: "typeSpecies",
  c: "typeCount",
  e: "toggleGrouping",
  o: "toggleOutlines",
  "?": "help",
  arrowleft: "previous",
  arrowright: "next",
  home: "first",
  end: "last",
};
const GRID_KEYS = { ...KEYS, arrowup: "rowUp", arrowdown: "rowDown", enter: "open" };
const VIEWER_KEYS = {
  ...KEYS,
  escape: "escape",
  arrowup: "flickBack",
  arrowdown: "flickOn",
  "+": "zoomIn",
  "=": "zoomIn",
  "-": "zoomOut",
  0: "zoomToWhole",
  1: "zoomToOwnPixels",
  "shift+arrowleft": "panLeft",
  "shift+arrowright": "panRight",
  "shift+arrowup": "panUp",
  "shift+arrowdown": "panDown",
  " ": "lookAtNextShape",
  x: "toggleChosenShape",
  delete: "toggleChosenShape",
  b: "toggleDrawing",
};

// Only these go on while a key is held. They change no review.
const REPEATABLE = new Set([
  ...["previous", "next", "rowUp", "rowDown", "flickBack", "flickOn"],
  ...["zoomIn", "zoomOut", "panLeft", "panRight", "panUp", "panDown"],
]);

function commandOfKey(event) {
  // On a keyboard of another script, a letter counts by its place.
  const isOtherScript = /^[^\0-\x7f]$/.test(event.key) && event.code.startsWith("Key");
  const key = (isOtherScript ? event.code.slice(3) : event.key).toLowerCase();
  const control = event.ctrlKey || event.metaKey ? "ctrl+" : "";
  const keys = viewer.photo ? VIEWER_KEYS : GRID_KEYS;
  return (event.shiftKey && keys[`${control}shift+${key}`]) || keys[control + key];
}

document.addEventListener("keydown", (event) => {
  if (event.altKey || byId("help").open || event.target.matches("input, select")) return;
  if (event.target.matches("button, a") && (event.key === "Enter" || event.key === " ")) {
    if (event.repeat) event.preventDefault();
    return; // it presses the button that was reached with Tab
  }
  const command = commandOfKey(event);
  if (!command) return;
  event.preventDefault();
  if (event.repeat && !REPEATABLE.has(command)) return;
  COMMANDS[command]();
  render();
});

// These bring another photo or another button under the pointer, and the second half of a double click must not hit it.
const CHANGES_THE_SCREEN = new Set(["yes", "no", "fix", "openCard", "close", "toggleShape"]);
let lastClick = null;

function isDoubleClick(event, command) {
  const last = lastClick;
  const isSecond = last && event.timeStamp - last.time < DOUBLE_CLICK_TIME && distance(pointOf(event), last.point) < 20;
  if (!isSecond) lastClick = CHANGES_THE_SCREEN.has(command) && { time: event.timeStamp, point: pointOf(event) };
  return isSecond;
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-do]");
  if (!button) return;
  finishTyping();
  if (event.detail > 0) {
    button.blur(); // or Enter and Space would press it again
    if (isDoubleClick(event, button.dataset.do)) return;
  }
  COMMANDS[button.dataset.do](button);
  render();
});

byId("file").addEventListener("change", async ({ target }) => {
  if (target.files[0]) await loadMarks(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
  render();
});

byId("filters").addEventListener("input", () => {
  applyFilters();
  render();
});
// A filter gives the keys back when it is done, or the next mark would change the filter.
byId("filters").addEventListener("change", ({ target }) => target.matches("select") && target.blur());
byId("filters").addEventListener("keydown", ({ key, target }) => {
  if (target.matches("input") && (key === "Enter" || key === "Escape")) target.blur();
});
byId("filters").addEventListener("submit", (event) => event.preventDefault());
