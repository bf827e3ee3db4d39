// What people say about a photo. A review is never changed in place: each function here returns a new one.
// A photo has three: `stored` is in the survey, `saved` is in the last marks file, and `review` is on the page.

const NO_REVIEW = { mark: "", count: null, species: "", boxes: [], rejected: [], restored: [] };
const FIELDS = Object.keys(NO_REVIEW);
const MARKS = ["yes", "no", "fix"];

for (const photo of photos) {
  photo.stored = photo.review ? { ...NO_REVIEW, ...photo.review } : NO_REVIEW;
  photo.saved = photo.review = photo.stored;
}

const same = (a, b) => a === b || JSON.stringify(a) === JSON.stringify(b);
const sameReview = (a, b) => a === b || FIELDS.every((field) => same(a[field], b[field]));

// "counted", "rejected" or "repeated". Finds are numbered from 1.
function stateOfFind(photo, number) {
  const { mark, rejected, restored } = photo.review;
  if (rejected.includes(number)) return "rejected";
  if (photo.finds[number - 1].repeated && !restored.includes(number)) return "repeated";
  return mark === "no" ? "rejected" : "counted";
}

function countOf(photo) {
  const counted = photo.finds.filter((_, index) => stateOfFind(photo, index + 1) === "counted");
  const { mark, count, boxes } = photo.review;
  const least = mark === "yes" || mark === "fix" ? 1 : 0;
  return count ?? Math.max(least, counted.length + boxes.length);
}

// The next functions keep a review from contradicting itself.

function withMark(review, mark) {
  if (mark === "no") return { ...NO_REVIEW, mark, rejected: review.rejected };
  return { ...review, mark, count: review.count || null };
}

const withAnimal = (review) => withMark(review, review.mark === "fix" ? "fix" : "yes");
const withBox = (review, box) => ({ ...withAnimal(review), boxes: [...review.boxes, box] });
const withoutBox = (review, index) => ({ ...review, boxes: review.boxes.filter((_, each) => each !== index) });
const withSpecies = (review, species) => ({ ...(species ? withAnimal(review) : review), species });

function withCount(review, count) {
  if (count === 0) return withMark(review, "no");
  return { ...(count ? withAnimal(review) : review), count };
}

function withFindsCounted(photo, numbers, counted) {
  const review = counted && photo.review.mark === "no" ? withAnimal(photo.review) : photo.review;
  const rejected = review.rejected.filter((number) => !numbers.includes(number));
  const restored = review.restored.filter((number) => !numbers.includes(number));
  for (const number of numbers) {
    const { repeated } = photo.finds[number - 1];
    if (repeated && counted) restored.push(number);
    if (!repeated && !counted) rejected.push(number);
  }
  const rising = (a, b) => a - b;
  return { ...review, rejected: rejected.sort(rising), restored: restored.sort(rising) };
}
