// The browser's memory of reviews. Each photo has a key of its own, so that two tabs do not undo each other's work.
// Browsers give all pages on disk about 5 MB together, so keys are short, and hold only what the survey lacks.

const KEY_PREFIX = `mm:${surveyId.slice(0, 8)}:`;
const OLD_KEY_PREFIX = `mmcamo:${surveyId}:`; // release 0.2.0 kept a mark under the photo's output

const unsaved = new Set(); // the photos whose review is in no file yet
let storageWorks = true;

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    if (storageWorks) say(byId("warning").textContent);
    storageWorks = false; // it is full, or switched off
    byId("warning").hidden = false;
  }
}

function noteIfUnsaved(photo) {
  if (sameReview(photo.review, photo.saved)) unsaved.delete(photo);
  else unsaved.add(photo);
}

function remember(photo) {
  noteIfUnsaved(photo);
  const entry = {};
  for (const field of FIELDS) {
    const values = [photo.review[field], photo.saved[field], photo.stored[field]];
    if (!values.every((value) => same(value, photo.stored[field]))) entry[field] = values;
  }
  withStorage((storage) => {
    if (Object.keys(entry).length) storage.setItem(KEY_PREFIX + photo.id, JSON.stringify(entry));
    else storage.removeItem(KEY_PREFIX + photo.id);
  });
}

// Returns whether the survey has changed since the entry was made.
function recall(photo, entry) {
  let outdated = false;
  photo.review = { ...photo.stored };
  photo.saved = { ...photo.stored };
  for (const [field, [value, saved, stored]] of Object.entries(JSON.parse(entry ?? "{}"))) {
    if (same(stored, photo.stored[field])) {
      photo.review[field] = value;
      photo.saved[field] = saved;
    } else {
      // The survey has taken the marks in, or a later correction. Only work that was never saved comes before that.
      outdated = true;
      if (!same(value, saved)) photo.review[field] = value;
    }
  }
  noteIfUnsaved(photo);
  return outdated;
}

const photoOfKey = (key) => key?.startsWith(KEY_PREFIX) && photoWithId.get(key.slice(KEY_PREFIX.length));

function recallAll(storage) {
  const entries = Object.entries(storage);
  for (const [key, entry] of entries) {
    const photo = photoOfKey(key);
    if (photo && recall(photo, entry)) remember(photo);
  }
  const oldMarks = new Map(entries.filter(([key]) => key.startsWith(OLD_KEY_PREFIX)));
  if (oldMarks.size === 0) return;
  for (const photo of photos) {
    const key = OLD_KEY_PREFIX + photo.output;
    if (!oldMarks.has(key)) continue;
    photo.review = withMark(photo.review, oldMarks.get(key));
    remember(photo);
    if (storageWorks) storage.removeItem(key);
  }
}

addEventListener("storage", ({ key, newValue }) => {
  const photo = photoOfKey(key);
  if (!photo) return;
  recall(photo, newValue);
  renderSoon();
});
addEventListener("beforeunload", (event) => {
  if (!storageWorks && unsaved.size) event.preventDefault();
});
