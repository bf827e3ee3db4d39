// Draw the page from its state, and start.

const pageTitle = document.title;

function question() {
  const photo = photoInView();
  const size = photo ? photosOf(photo).length : 1;
  if (size > 1) return `Is there an animal in any of these ${size} photos?`;
  return `Is there an animal in this ${photo && isClip(photo) ? "clip" : "photo"}?`;
}

function renderHeader() {
  const totals = { "": 0, yes: 0, no: 0, fix: 0 };
  for (const photo of photos) totals[photo.review.mark]++;
  const whole = list.byEvent ? plural(events.size, "event") : plural(photos.length, "photo");
  const marks = MARKS.map((mark) => `${totals[mark]} ${mark}`).join(", ");
  setText(byId("count"), `${list.items.length} of ${whole} · marked ${marks}`);
  document.querySelector("header").style.setProperty("--done", `${100 - (100 * totals[""]) / photos.length}%`);

  for (const each of all(".question")) setText(each, question());
  for (const each of all(".unsaved")) setText(each, unsaved.size ? `${unsaved.size} unsaved` : "");
  for (const each of all("[data-do=undo]")) each.disabled = undoSteps.length === 0;
  for (const each of all("[data-do=byPhoto]")) each.setAttribute("aria-pressed", !list.byEvent);
  for (const each of all("[data-do=byEvent]")) each.setAttribute("aria-pressed", list.byEvent);
  document.title = unsaved.size ? `• ${pageTitle}` : pageTitle;
}

function render() {
  renderHeader();
  if (viewer.photo) renderViewer();
  else renderGrid();
}

let frameRequest = null;

function renderSoon() {
  frameRequest ??= requestAnimationFrame(() => {
    frameRequest = null;
    render();
  });
}

addEventListener("scroll", renderSoon);
addEventListener("resize", () => {
  measureGrid();
  renderSoon();
});

history.scrollRestoration = "manual"; // Back must show the photo that the reviewer came to, not the one they opened
history.replaceState(null, "");
withStorage(recallAll);
offerFolders();
fillList();
measureGrid();
render();
