// The model's finds and the reviewer's boxes in the large view: drawn on the photo, and listed beside it.

// Finds first, then boxes. `viewer.chosen` is an index into this list.
function shapesOf(photo) {
  const finds = photo.finds.map((find, index) => {
    const state = stateOfFind(photo, index + 1);
    const text = [`Find ${index + 1}`, find.label, scoreText(find.score), state !== "counted" && state];
    const verb = state === "counted" ? "Reject" : "Restore";
    return { ...find, state, verb, tag: String(index + 1), text: text.filter(Boolean).join(" · ") };
  });
  const boxes = photo.review.boxes.map((box, index) => {
    return { box, state: "drawn", verb: "Remove", tag: `+${index + 1}`, text: `Your box ${index + 1}` };
  });
  return [...finds, ...boxes];
}

// The smallest one under a point of the photo, or null.
function shapeAt([pointX, pointY]) {
  const area = ({ box }) => box[2] * box[3];
  const shapes = shapesOf(viewer.photo);
  const under = shapes.filter(({ box: [x, y, width, height] }) => {
    return pointX >= x && pointX <= x + width && pointY >= y && pointY <= y + height;
  });
  return under.length ? shapes.indexOf(under.sort((a, b) => area(a) - area(b))[0]) : null;
}

// A line with a dark edge, so that it shows on sand as well as on foliage.
function linesOf({ box: [x, y, width, height], outline }, classes) {
  return ["edge", classes].map((className) => {
    const path = document.createElementNS(byId("shapes").namespaceURI, "path");
    path.setAttribute("class", className);
    path.setAttribute("d", outline ?? `M${x} ${y}h${width}v${height}h${-width}z`);
    if (outline) path.setAttribute("transform", "translate(0.5 0.5)"); // its corners are the middles of pixels
    return path;
  });
}

// It sits on the outline's first corner, since the box's may be far from the animal.
function tagOf({ box, outline, tag }, className) {
  const [x, y] = outline?.match(/\d+/g) ?? box;
  const made = element("span", { className }, tag);
  made.style.left = `${(100 * x) / viewer.photo.width}%`;
  made.style.top = `max(20px, ${(100 * y) / viewer.photo.height}%)`;
  return made;
}

function listEntryOf({ text, verb }, className, index) {
  const look = element("button", { value: index, title: "Zoom to it (Space)" }, text);
  const toggle = element("button", { value: index, title: `${verb} it (X)` }, verb);
  look.dataset.do = "lookAtShape";
  toggle.dataset.do = "toggleShape";
  return element("li", { className }, look, toggle);
}

let drawnFinds = [];

function renderFinds() {
  const { photo, chosen, draft } = viewer;
  const wanted = [photo, photo.review, chosen, draft];
  if (wanted.every((each, index) => each === drawnFinds[index])) return;
  drawnFinds = wanted;

  const shapes = shapesOf(photo);
  const classes = shapes.map((shape, index) => (index === chosen ? `${shape.state} chosen` : shape.state));
  byId("shapes").setAttribute("viewBox", `0 0 ${photo.width} ${photo.height}`);
  byId("shapes").replaceChildren(...shapes.flatMap((shape, index) => linesOf(shape, classes[index])));
  if (draft) byId("shapes").append(...linesOf({ box: draft }, "drawn"));
  byId("tags").replaceChildren(...shapes.map((shape, index) => tagOf(shape, classes[index])));
  byId("finds").replaceChildren(...shapes.map((shape, index) => listEntryOf(shape, classes[index], index)));
}
