// The grid of cards. Only the rows near the window exist, so its speed does not depend on the survey's size.

const grid = byId("grid");
const SPARE_ROWS = 2;
const MOST_SMALL_PICTURES = 4; // on an event's card

let cards = new Map(); // by item
let layout = { columns: 1, rowHeight: 1 };

function measureGrid() {
  const style = getComputedStyle(grid);
  const widths = style.gridTemplateColumns.split(" ");
  const cardHeight = Math.round(0.75 * parseFloat(widths[0])) + 44; // the picture, and two lines of text
  grid.style.gridAutoRows = `${cardHeight}px`;
  layout = { columns: widths.length, cardHeight, rowHeight: cardHeight + parseFloat(style.rowGap) };
}

// The mark that all these photos have, "mixed", or "".
function commonMark(group) {
  const marks = new Set(group.map((photo) => photo.review.mark));
  return marks.size > 1 ? "mixed" : [...marks][0];
}

const speciesOf = (group) => [...new Set(group.map((photo) => photo.review.species).filter(Boolean))];

function factsOf(photo, group = [photo]) {
  const count = group.reduce((most, each) => Math.max(most, countOf(each)), 0);
  const labels = new Set(photo.finds.map((find) => find.label).filter(Boolean));
  const names = speciesOf(group).join(", ") || [...labels].join(", ");
  let what = names ? `${count} × ${names}` : plural(count, "object");
  if (count === 0) what = names || (onlyRepeats(photo) ? "repeated" : "nothing");
  const part = isClip(photo) ? `clip, at ${photo.seconds} s` : photo.page === undefined ? "" : `page ${photo.page + 1}`;
  return [scoreText(photo.score), what, part, photo.taken.slice(0, 16).replace("T", " ")].filter(Boolean).join(" · ");
}

function makeCard(item) {
  const group = photosOf(item);
  const picture = element("span", { className: "picture" }, thumbnailOf(item));
  if (group.length > 1) {
    const others = group.filter((photo) => photo !== item).slice(0, MOST_SMALL_PICTURES);
    picture.append(
      element("span", { className: "others" }, ...others.map(thumbnailOf)),
      element("span", { className: "size" }, plural(group.length, "photo")),
    );
  }
  const name = element("span", { className: "name" }, element("bdi", {}, item.file));
  const card = element("button", { className: "card", title: item.file, tabIndex: -1 }, picture, name);
  card.append(element("span", { className: "facts" }));
  card.dataset.do = "openCard";
  return card;
}

function renderGrid() {
  const { columns, rowHeight } = layout;
  const rows = Math.ceil(list.items.length / columns);
  grid.style.height = `${rows * rowHeight}px`;
  const scrolled = -grid.getBoundingClientRect().top;
  const firstRow = clamp(Math.floor(scrolled / rowHeight) - SPARE_ROWS, 0, rows);
  const endRow = Math.ceil((scrolled + innerHeight) / rowHeight) + SPARE_ROWS;
  grid.style.paddingTop = `${firstRow * rowHeight}px`;

  const items = list.items.slice(firstRow * columns, endRow * columns);
  cards = new Map(items.map((item) => [item, cards.get(item) ?? makeCard(item)]));
  items.forEach((item, offset) => {
    const card = cards.get(item);
    card.value = firstRow * columns + offset;
    card.dataset.mark = commonMark(photosOf(item));
    card.classList.toggle("current", item === currentItem());
    card.classList.toggle("repeated", onlyRepeats(item) && countOf(item) === 0);
    setText(card.lastChild, factsOf(item, photosOf(item)));
  });
  setChildren(grid, [...cards.values()]);
  byId("nothing").hidden = list.items.length > 0;
}

// Where the chosen card is in the window, and the part of the window that the header leaves free.
function placeOfCard() {
  const top = grid.getBoundingClientRect().top + Math.floor(list.index / layout.columns) * layout.rowHeight;
  const free = Math.max(0, document.querySelector("header").getBoundingClientRect().bottom);
  return { top, bottom: top + layout.cardHeight, free };
}

function isCardInSight() {
  const { top, bottom, free } = placeOfCard();
  const seen = Math.min(bottom, innerHeight) - Math.max(top, free);
  return seen >= 0.8 * Math.min(layout.cardHeight, innerHeight - free);
}

function scrollToCard() {
  grid.style.height = `${Math.ceil(list.items.length / layout.columns) * layout.rowHeight}px`;
  const { top, bottom, free } = placeOfCard();
  const margin = 10;
  if (top < free + margin) scrollBy(0, top - free - margin);
  else if (bottom > innerHeight - margin) scrollBy(0, bottom - innerHeight + margin);
}
