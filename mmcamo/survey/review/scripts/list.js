// What the reviewer goes through: the photos or events that pass the filters, and the place among them.
// An event stands in the list as its best photo.

const list = {
  items: [],
  index: 0,
  byEvent: false,
};

const currentItem = () => list.items[list.index];
const photosOf = (item) => (list.byEvent ? eventOf(item) : [item]);
const isInItem = (photo, item) => (list.byEvent ? photo.event === item.event : photo === item);

// With a point or a comma. NaN for anything that is no score.
function readScore(text) {
  const score = /^(\d+[.,]?\d*|[.,]\d+)$/.test(text.trim()) ? Number(text.replace(",", ".")) : NaN;
  return score <= 1 ? score : NaN;
}

function scoreLimit(field, fallback) {
  const score = field.value.trim() ? readScore(field.value) : fallback;
  field.setAttribute("aria-invalid", Number.isNaN(score));
  return Number.isNaN(score) ? fallback : score;
}

// Returns a test for an item. Of an event, the best score counts, and the date or mark of any photo.
function readFilters() {
  const [folder, from, to, marked] = ["folder", "from", "to", "marked"].map((id) => byId(id).value);
  const [least, most] = [scoreLimit(byId("least"), 0), scoreLimit(byId("most"), 1)];

  // A photo passes by its exact score, and also by the rounded one that it shows.
  const shown = (score) => Number(scoreText(score));
  const hasScore = ({ score }) => (score >= least || shown(score) >= least) && (score <= most || shown(score) <= most);
  const hasDate = ({ taken }) => (!from || taken >= from) && (!to || (taken !== "" && taken.slice(0, 10) <= to));
  const hasMark = (photo) =>
    marked === "repeated" ? photo.finds.some((find) => find.repeated) : (photo.review.mark || "none") === marked;

  return (item) =>
    `${item.folder}/`.startsWith(folder) &&
    hasScore(item) &&
    photosOf(item).some((photo) => hasDate(photo) && (!marked || hasMark(photo)));
}

// Marking does not call this: photos would move under the reviewer's hands.
function fillList() {
  const items = list.byEvent ? [...events.values()].map(bestOf) : photos;
  list.items = items.filter(readFilters()).sort(byId("order").value === "time" ? byTime : byScore);
  list.index = 0;
}

// Choose a photo's item. If the filters left it out, it joins the list.
function chooseItemOf(photo) {
  const index = list.items.findIndex((item) => isInItem(photo, item));
  if (index >= 0) list.index = index;
  else list.items.splice(list.index, 0, list.byEvent ? bestOf(eventOf(photo)) : photo);
}

function offerFolders() {
  const inUse = [...new Set(photos.map((photo) => `${photo.folder}/`))];
  const withParents = new Set();
  for (const folder of inUse) {
    for (const slash of folder.matchAll(/\//g)) withParents.add(folder.slice(0, slash.index + 1));
  }
  const folders = [...withParents].sort();
  const common = folders.findLast((folder) => inUse.every((each) => each.startsWith(folder))) ?? "";
  for (const folder of folders.filter((each) => each !== "/" && each.length > common.length)) {
    byId("folder").add(new Option(folder.slice(common.length, -1), folder));
  }
}
