// What the reviewer can do: move, mark and correct. Nothing is done to a photo that is not on the screen.

const photoInView = () => viewer.photo ?? currentItem();
const currentPlace = () => ({ item: currentItem(), photo: photoInView() });

// Marks given since the reviewer last moved. Each one moved on by itself, so these are what U takes back.
const marksJustGiven = new Set();

// Moving

function moveTo(index) {
  if (list.items.length === 0) return;
  list.index = clamp(index, 0, list.items.length - 1);
  if (viewer.photo) showPhoto(currentItem());
  else scrollToCard();
}

function moveBy(steps) {
  marksJustGiven.clear();
  moveTo(list.index + steps);
}

function openItem(index = list.index) {
  if (index !== list.index) moveBy(index - list.index);
  if (currentItem()) showPhoto(currentItem());
}

function flickTo(photo) {
  marksJustGiven.clear();
  showPhoto(photo);
}

function flickBy(steps) {
  const event = eventOf(viewer.photo);
  flickTo(event.at((event.indexOf(viewer.photo) + steps) % event.length));
}

function returnTo({ item, photo }) {
  chooseItemOf(viewer.photo ? item : photo);
  if (viewer.photo) showPhoto(photo);
  else scrollToCard();
}

function groupByEvent(byEvent) {
  const photo = photoInView();
  const wasAtStart = list.index === 0 && !viewer.photo;
  list.byEvent = byEvent;
  cards.clear();
  marksJustGiven.clear();
  fillList();
  if (photo && !wasAtStart) chooseItemOf(photo);
  if (!viewer.photo) scrollToCard();
}

function applyFilters() {
  marksJustGiven.clear();
  fillList();
  scrollTo(0, 0);
}

// Marking

// A busy browser hands over keys late, so what counts is when they were pressed.
let inputTime = 0;
for (const type of ["keydown", "pointerup", "click"])
  addEventListener(type, (event) => (inputTime = event.timeStamp), true);

// If the chosen card is out of sight, it comes into view and nothing else happens.
function canBeSeen() {
  if (viewer.photo) return viewer.shownAt <= inputTime;
  if (!currentItem()) return false;
  if (isCardInSight()) return cards.has(currentItem()) && isLoaded(cards.get(currentItem()).querySelector("img"));
  scrollToCard();
  say("Nothing was changed, because the chosen photo was out of sight. Here it is.");
  return false;
}

const stepName = (what, group) => `${what}, ${group.length === 1 ? group[0].file : plural(group.length, "photo")}`;

// `reviewOf` gives a photo's new review.
function edit(what, group, reviewOf, place = currentPlace()) {
  const changes = group.map((photo) => [photo, { review: reviewOf(photo) }]);
  if (changes.every(([photo, { review }]) => sameReview(review, photo.review))) return;
  change(stepName(what, group), changes, place);
}

// In an event that is partly marked, the mark goes to the rest.
function giveMark(mark) {
  if (!canBeSeen()) return;
  const group = photosOf(photoInView());
  const unmarked = group.filter((photo) => !photo.review.mark);
  const targets = unmarked.length ? unmarked : group;
  // A mark that changes nothing is a step too, or U would take back the one before it.
  const changes = targets.map((photo) => [photo, { review: withMark(photo.review, mark) }]);
  marksJustGiven.add(change(stepName(mark, targets), changes, currentPlace()));
  if (list.index === list.items.length - 1) say("That was the last one.");
  else moveTo(list.index + 1);
}

function takeBack() {
  if (marksJustGiven.has(undoSteps.at(-1))) undo();
  else unmark();
}

function unmark() {
  if (canBeSeen()) edit("cleared", photosOf(photoInView()), () => NO_REVIEW);
}

// Correcting finds

// Restores the repeated finds, or sets them aside again if all are restored.
function toggleRepeats() {
  if (!canBeSeen()) return;
  const repeats = (photo) => photo.finds.flatMap((find, index) => (find.repeated ? [index + 1] : []));
  const group = photosOf(photoInView()).filter((photo) => repeats(photo).length);
  if (group.length === 0) return say("No find here was set aside as repeated.");
  const restore = group.some((photo) => repeats(photo).some((number) => stateOfFind(photo, number) !== "counted"));
  edit(restore ? "restored" : "set aside", group, (photo) => withFindsCounted(photo, repeats(photo), restore));
}

function lookAtShape(index) {
  viewer.chosen = index;
  zoomToBox(shapesOf(viewer.photo)[index].box);
}

// After the last one comes the whole photo.
function lookAtNextShape() {
  const next = (viewer.chosen ?? -1) + 1;
  if (next < shapesOf(viewer.photo).length) return lookAtShape(next);
  viewer.chosen = null;
  zoomToWhole();
}

function toggleShape(index) {
  if (!canBeSeen()) return;
  const { photo } = viewer;
  const { state, box } = shapesOf(photo)[index];
  if (!isBoxInSight(box)) zoomToBox(box);
  viewer.outlines = true;
  if (state === "drawn") {
    viewer.chosen = null;
    edit("box removed", [photo], () => withoutBox(photo.review, index - photo.finds.length));
  } else {
    const restore = state !== "counted";
    edit(`find ${index + 1} ${restore ? "restored" : "rejected"}`, [photo], () =>
      withFindsCounted(photo, [index + 1], restore),
    );
  }
}

function toggleChosenShape() {
  const shapes = shapesOf(viewer.photo);
  const index = shapes.length === 1 ? 0 : viewer.chosen;
  if (shapes[index]) toggleShape(index);
  else say(shapes.length ? "First choose a find: click it, or press Space." : "Nothing was found here.");
}

function addBox(box) {
  if (canBeSeen()) edit("box drawn", [viewer.photo], (photo) => withBox(photo.review, box));
  Object.assign(viewer, { drawing: false, outlines: true });
  say("");
}

function startDrawing() {
  viewer.drawing = true;
  say("Drag a box round the animal that was missed.");
}

function stopDrawing() {
  viewer.drawing = false;
  cancelGesture();
}
