// The survey's photos and events, as page.py wrote them.

const surveyId = byId("photos").dataset.survey;
const photos = JSON.parse(byId("photos").textContent);
const photoWithId = new Map(photos.map((photo) => [photo.id, photo]));

const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
const byTime = (a, b) =>
  compare(a.folder, b.folder) || compare(a.taken, b.taken) || compare(a.file, b.file) || (a.page ?? 0) - (b.page ?? 0);
const byScore = (a, b) => onlyRepeats(a) - onlyRepeats(b) || b.score - a.score || b.finds.length - a.finds.length;
const onlyRepeats = (photo) => photo.finds.length > 0 && photo.finds.every((find) => find.repeated);
const isClip = (photo) => photo.seconds !== undefined;
const scoreText = (score) => score.toFixed(2);

// Each event is a list of photos, in the order in which they were taken.
const events = new Map();
for (const photo of photos) {
  if (!events.has(photo.event)) events.set(photo.event, []);
  events.get(photo.event).push(photo);
}
for (const event of events.values()) event.sort(byTime);

const eventOf = (photo) => events.get(photo.event);
const bestOf = (event) => event.reduce((best, photo) => (byScore(photo, best) < 0 ? photo : best));
