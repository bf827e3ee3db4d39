// Save and load marks.csv. docs/reviewing.md describes its columns.

const COLUMNS = [
  "id",
  "file",
  "output",
  ...FIELDS,
  "cleared",
  "score",
  "objects",
  "taken",
  "sha256",
  "survey_id",
  "survey",
];
const SURVEY_CELL = `s${surveyId}`; // with a letter, so that a spreadsheet leaves it alone

const boxText = ([x, y, width, height]) => `x${x} y${y} w${width} h${height}`;
const numbersText = (numbers) => numbers.map((number) => `#${number}`).join(" ");

// The page holds no path, but `train --negatives` needs one to find the photos.
function surveyFolder() {
  if (location.protocol !== "file:") return "";
  // decodeURIComponent would throw on a name that is not UTF-8, and nothing could be saved.
  const bytes = unescape(location.pathname.replace(/\/[^/]*$/, ""));
  const path = new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
  return location.host ? `//${location.host}${path}` : path.replace(/^\/(?=[A-Za-z]:)/, "");
}

function rowOf(photo) {
  const { review, saved, stored } = photo;
  const isEmpty = (each, field) => same(each[field], NO_REVIEW[field]);
  const cleared = FIELDS.filter(
    (field) => isEmpty(review, field) && !(isEmpty(saved, field) && isEmpty(stored, field)),
  );
  return {
    sha256: "",
    ...photo,
    ...review,
    count: review.count ?? "",
    boxes: review.boxes.map(boxText).join("; "),
    rejected: numbersText(review.rejected),
    restored: numbersText(review.restored),
    cleared: cleared.join(" "),
    objects: photo.finds.length,
  };
}

function saveMarks() {
  const survey = surveyFolder();
  const reviewed = photos.filter((photo) =>
    [photo.review, photo.saved, photo.stored].some((each) => !sameReview(each, NO_REVIEW)),
  );
  const rows = reviewed.map((photo) => ({ ...rowOf(photo), survey_id: SURVEY_CELL, survey }));
  const lines = [COLUMNS, ...rows.map((row) => COLUMNS.map((column) => row[column]))].map(csvLine);
  const file = new Blob(["\ufeff", lines.join("")], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "marks.csv" }).click();
  for (const photo of [...unsaved]) {
    photo.saved = photo.review;
    remember(photo);
  }
  say(`The marks of ${plural(rows.length, "photo")} go to marks.csv, among your downloads.`);
}

class BadMarks extends Error {}

// Each reads a cell that is not empty, and returns undefined if it cannot.
const CELL_READERS = {
  mark: (cell) => MARKS.find((mark) => mark === cell.toLowerCase()),
  count: (cell) => (/^\d+([.,]0+)?$/.test(cell) ? parseInt(cell) : undefined),
  species: (cell) => cell,
  boxes: readBoxes,
  rejected: readFindNumbers,
  restored: readFindNumbers,
};

function readBoxes(cell) {
  const matches = cell.split(";").map((part) => part.trim().match(/^x(\d+) y(\d+) w(\d+) h(\d+)$/));
  if (matches.every(Boolean)) return matches.map((match) => match.slice(1).map(Number));
}

function readFindNumbers(cell, photo) {
  const numbers = cell.split(/\s+/).map((part) => Number(part.replace("#", "")));
  if (numbers.every((number) => photo.finds[number - 1])) return numbers;
}

// An empty cell says nothing, unless `cleared` names its column.
function reviewFrom(row, photo) {
  const said = {};
  const hasOtherFinds = row.survey_id && row.survey_id !== SURVEY_CELL;
  for (const field of FIELDS) {
    if (hasOtherFinds && (field === "rejected" || field === "restored")) continue;
    const cell = row[field]?.trim();
    if (cell) {
      said[field] = CELL_READERS[field](cell, photo);
      if (said[field] === undefined) throw new BadMarks(`row ${row.line} has “${cell}” as its ${field}`);
    } else if (row.cleared?.split(" ").includes(field)) {
      said[field] = NO_REVIEW[field];
    }
  }
  return { ...(said.mark ? withMark(photo.review, said.mark) : photo.review), ...said };
}

function readRows(bytes) {
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new BadMarks("it is not UTF-8 text. Save it from the spreadsheet as “CSV UTF-8”");
  }
  const [header, ...lines] = csvRows(text);
  const columns = header.map((name) => name.trim().toLowerCase());
  if (!columns.includes("mark") || !(columns.includes("id") || columns.includes("file"))) {
    throw new BadMarks("it needs the columns mark, and id or file");
  }
  const rows = lines.map((cells, index) => ({
    ...Object.fromEntries(columns.map((name, at) => [name, cells[at]])),
    line: index + 2,
  }));
  return rows.filter((row) => row.cleared || FIELDS.some((field) => row[field]));
}

// A name that several photos share leads to none.
function photosByName(column) {
  const named = new Map();
  for (const photo of photos) {
    const name = spelt(photo[column]);
    named.set(name, named.has(name) ? undefined : photo);
  }
  return named;
}

// Returns a function from a row to its photo. Files of release 0.2.0, and those made by hand, have no ids.
function photoFinder() {
  const [byOutput, byFile] = ["output", "file"].map(photosByName);
  return (row) => {
    if (photoWithId.has(row.id)) return photoWithId.get(row.id);
    const photo = row.output ? byOutput.get(row.output) : byFile.get(row.file);
    if (row.sha256 && photo?.sha256) return row.sha256 === photo.sha256 ? photo : undefined;
    return row.id ? undefined : photo;
  };
}

// Returns what to tell the reviewer. A bad row changes nothing at all.
function takeMarks(name, rows) {
  const photoOf = photoFinder();
  const changes = new Map();
  let strangers = 0;
  let kept = 0;
  for (const row of rows) {
    const photo = photoOf(row);
    const review = photo && reviewFrom(row, photo);
    if (!photo) strangers++;
    else if (unsaved.has(photo) && !sameReview(review, photo.review)) kept++;
    else changes.set(photo, { review, saved: review });
  }
  if (changes.size) change(`loading ${name}`, [...changes]);
  return [
    `Loaded the marks of ${plural(changes.size, "photo")}.`,
    kept ? `Kept your unsaved marks on ${plural(kept, "photo")}.` : "",
    strangers ? `${plural(strangers, "row")} matched no photo of this survey.` : "",
  ].join(" ");
}

async function loadMarks(file) {
  try {
    say(takeMarks(file.name, readRows(await file.arrayBuffer())));
  } catch (error) {
    if (!(error instanceof BadMarks)) throw error;
    say(`${file.name} was not loaded: ${error.message}.`);
  }
}
