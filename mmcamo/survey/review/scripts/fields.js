// The fields for species and count. What is typed goes to the photo that was in view when typing began.

const speciesField = byId("species");
const countField = byId("animals");

let typingAt = null; // a place, as in actions.js

function renderFields() {
  const { photo } = viewer;
  if (document.activeElement !== speciesField) speciesField.value = speciesOf(photosOf(photo)).join(", ");
  if (document.activeElement !== countField) countField.value = countOf(photo);
}

// The most used come first.
function offerSpecies() {
  const uses = new Map();
  for (const { review } of photos) if (review.species) uses.set(review.species, (uses.get(review.species) ?? 0) + 1);
  const names = [...uses.keys()].sort((a, b) => uses.get(b) - uses.get(a));
  byId("used-species").replaceChildren(...names.map((value) => element("option", { value })));
}

// In an event, the species goes to every photo that is not marked no.
function takeSpecies(species, place) {
  const group = photosOf(place.photo);
  const notEmpty = group.filter((photo) => photo.review.mark !== "no");
  edit("species", notEmpty.length ? notEmpty : group, (photo) => withSpecies(photo.review, species), place);
}

function takeCount(text, place) {
  if (!/^\d{0,6}$/.test(text)) return say("A count is a whole number, such as 2.");
  edit("count", [place.photo], (photo) => withCount(photo.review, text ? Number(text) : null), place);
}

function startTyping(field) {
  if (!viewer.photo && canBeSeen()) openItem();
  render();
  if (viewer.photo) field.focus();
}

function finishTyping() {
  if (typingAt) document.activeElement.blur();
}

for (const [field, take] of [
  [speciesField, takeSpecies],
  [countField, takeCount],
]) {
  let before;
  field.addEventListener("focus", () => {
    typingAt = currentPlace();
    before = field.value;
    field.select();
    if (field === speciesField) offerSpecies();
  });
  field.addEventListener("blur", () => {
    if (field.value !== before) take(field.value.trim(), typingAt);
    typingAt = null;
    renderSoon();
  });
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.isComposing) return;
    field.value = before;
    field.blur();
  });
  // Not as the key goes down: Enter may first be picking one of the species on offer.
  field.addEventListener("keyup", (event) => event.key === "Enter" && field.blur());
}
