// Every change to a review goes through here, and so can be undone.
// A step has a `name`, its `changes`, and the `place` at which it was made.

const undoSteps = [];
const redoSteps = [];

// `changes` holds pairs of a photo and its new properties, such as `review`.
function change(name, changes, place = null) {
  const step = { name, place, changes };
  swap(step);
  undoSteps.push(step);
  redoSteps.length = 0;
  return step;
}

// Give the photos the step's properties, and the step those that the photos had.
function swap(step) {
  for (const [photo, properties] of step.changes) {
    for (const name of Object.keys(properties)) [photo[name], properties[name]] = [properties[name], photo[name]];
    remember(photo);
  }
}

function moveStep(from, to, word) {
  const step = from.pop();
  if (!step) return say(`Nothing is left to be ${word.toLowerCase()}.`);
  swap(step);
  to.push(step);
  if (step.place) returnTo(step.place);
  say(`${word}: ${step.name}`);
}

const undo = () => moveStep(undoSteps, redoSteps, "Undone");
const redo = () => moveStep(redoSteps, undoSteps, "Redone");
