// The large view: one photo, with the others of its event below it.

const MOST_BURST_PICTURES = 41;

const viewer = {
  photo: null, // null while it is closed
  shownAt: Infinity, // when its picture came on the screen
  chosen: null, // see finds.js
  outlines: true,
  drawing: false, // whether the next drag makes a box
  draft: null, // the box that is being dragged
};

function showPhoto(photo) {
  finishTyping();
  // The zoom stays within an event, so that flicking shows what moved.
  if (photo.event !== viewer.photo?.event) zoomToWhole();
  if (photo !== viewer.photo) {
    cancelGesture();
    Object.assign(viewer, { shownAt: Infinity, chosen: null, drawing: false });
  }
  if (!viewer.photo) setViewerOpen(true);
  viewer.photo = photo;
}

function closeViewer() {
  if (!viewer.photo) return;
  finishTyping();
  cancelGesture();
  viewer.photo = null;
  setViewerOpen(false);
  measureGrid();
  scrollToCard();
}

function setViewerOpen(open) {
  byId("viewer").hidden = !open;
  byId("overview").inert = open;
  document.documentElement.classList.toggle("viewing", open);
  if (open) byId("viewer").focus();
  matchHistory(open);
}

// The large view has an entry in the browser's history, so that Back leads to the grid.

let isGoingBack = false;

function matchHistory(open) {
  if (isGoingBack || open === (history.state === "viewer")) return;
  isGoingBack = !open;
  if (open) history.pushState("viewer", "");
  else history.back();
}

addEventListener("popstate", () => {
  if (isGoingBack) {
    isGoingBack = false;
    matchHistory(viewer.photo !== null); // it may have been opened again meanwhile
  } else if (history.state !== "viewer") closeViewer();
  else if (currentItem()) showPhoto(currentItem());
  render();
});

function renderPictures() {
  const { photo } = viewer;
  const reduced = reducedPicture(photo);
  const layers = [reduced];
  const longerSide = Math.max(photo.width, photo.height);
  const isSharpEnough = Math.min(1, currentScale() * devicePixelRatio) * longerSide <= REDUCED_SIZE;
  if (!isSharpEnough) layers.push(fullPicture(photo));
  setChildren(byId("layers"), layers.filter(isLoaded));
  byId("sheet").hidden = !isLoaded(reduced);
  byId("missing").hidden = !reduced.classList.contains("missing");
  if (isLoaded(reduced) && viewer.shownAt === Infinity) {
    requestAnimationFrame(() => {
      if (viewer.photo === photo) viewer.shownAt = Math.min(viewer.shownAt, performance.now());
    });
  }
  speciesField.readOnly = countField.readOnly = !isLoaded(reduced);

  const event = eventOf(photo);
  const position = event.indexOf(photo);
  const inBurst = [event[position + 1], event[position - 1]].filter(Boolean);
  const inList = [list.items[list.index + 1], list.items[list.index + 2], list.items[list.index - 1]].filter(Boolean);
  [...inList, ...inBurst].forEach(reducedPicture);
  if (!isSharpEnough && isZoomed()) inBurst.forEach(fullPicture);
}

let burstButtons = new Map(); // by photo

function renderBurst() {
  const event = eventOf(viewer.photo);
  const position = event.indexOf(viewer.photo);
  const first = Math.max(0, position - Math.floor(MOST_BURST_PICTURES / 2));
  const near = event.length > 1 ? event.slice(first, first + MOST_BURST_PICTURES) : [];
  const makeButton = (photo) =>
    element("button", { value: photo.id, title: photo.file, tabIndex: -1 }, thumbnailOf(photo));
  const wasCurrent = burstButtons.get(viewer.photo)?.classList.contains("current");
  burstButtons = new Map(near.map((photo) => [photo, burstButtons.get(photo) ?? makeButton(photo)]));
  for (const [photo, button] of burstButtons) {
    Object.assign(button.dataset, { do: "flickTo", mark: photo.review.mark });
    button.classList.toggle("current", photo === viewer.photo);
  }
  setChildren(byId("burst"), [...burstButtons.values()]);
  if (!wasCurrent) burstButtons.get(viewer.photo)?.scrollIntoView({ block: "nearest", inline: "center" });
}

function renderViewer() {
  const { photo } = viewer;
  const place = `${list.byEvent ? "event " : ""}${list.index + 1} of ${list.items.length}`;
  setText(byId("name"), photo.file);
  setText(byId("facts"), `${factsOf(photo)} · ${place}`);
  Object.assign(byId("play"), { hidden: !isClip(photo), href: overlayUrl(photo) });
  const mark = commonMark(photosOf(photo));
  for (const button of all("#actions [data-mark]")) button.setAttribute("aria-pressed", button.dataset.mark === mark);
  byId("outline").setAttribute("aria-pressed", viewer.outlines);
  byId("draw").setAttribute("aria-pressed", viewer.drawing);
  stage.classList.toggle("plain", !viewer.outlines);
  stage.classList.toggle("drawing", viewer.drawing);
  renderBurst();
  renderFields();
  renderFinds();
  renderZoom();
  renderPictures();
}
