// Mouse and fingers on the large photo: wheel, drag, pinch, swipe, tap and double tap.

const LEAST_DRAG = 6; // pixels of the window
const LEAST_SWIPE = 60;
const DOUBLE_TAP_TIME = 350; // milliseconds

const pointers = new Map(); // where each finger is
let gesture = null; // its `kind` is "box", "pan", "swipe" or "pinch"
let lastTap = null;

const pointOf = (event) => [event.clientX, event.clientY];
const distance = ([x1, y1], [x2, y2]) => Math.hypot(x2 - x1, y2 - y1);
const halfway = ([x1, y1], [x2, y2]) => [(x1 + x2) / 2, (y1 + y2) / 2];

function cancelGesture() {
  pointers.clear();
  gesture = viewer.draft = null;
}

// A whole photo cannot be moved, so there a mouse draws and a finger turns the page.
function kindOfDrag(event) {
  if (viewer.drawing || event.shiftKey) return "box";
  if (isZoomed()) return "pan";
  return event.pointerType === "touch" ? "swipe" : "box";
}

function boxBetween(corner, otherCorner) {
  const { width, height } = viewer.photo;
  const [x1, x2] = [corner[0], otherCorner[0]].map((x) => Math.round(clamp(x, 0, width)));
  const [y1, y2] = [corner[1], otherCorner[1]].map((y) => Math.round(clamp(y, 0, height)));
  return [Math.min(x1, x2), Math.min(y1, y2), Math.abs(x2 - x1), Math.abs(y2 - y1)];
}

function pinch(before, after) {
  const [from, to] = [halfway(...before), halfway(...after)];
  zoomBy(distance(...after) / Math.max(1, distance(...before)), from);
  panBy(to[0] - from[0], to[1] - from[1]);
}

function tap(point, time) {
  const isSecond = lastTap && time - lastTap.time < DOUBLE_TAP_TIME && distance(point, lastTap.point) < 30;
  lastTap = isSecond ? null : { point, time };
  if (isSecond) toggleZoom(point);
  else viewer.chosen = shapeAt(pointInPhoto(point));
}

stage.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  finishTyping();
  const start = pointOf(event);
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, start);
  viewer.draft = null;
  if (pointers.size > 1) gesture = { kind: "pinch", moved: true };
  else gesture = { kind: kindOfDrag(event), moved: false, start, corner: pointInPhoto(start) };
});

stage.addEventListener("pointermove", (event) => {
  if (!pointers.has(event.pointerId)) return;
  const [last, point] = [pointers.get(event.pointerId), pointOf(event)];
  const before = [...pointers.values()];
  pointers.set(event.pointerId, point);
  gesture.moved ||= distance(point, gesture.start) >= LEAST_DRAG;
  if (pointers.size > 1) pinch(before, [...pointers.values()]);
  else if (gesture.kind === "pan" || gesture.kind === "pinch") panBy(point[0] - last[0], point[1] - last[1]);
  else if (gesture.kind === "box" && gesture.moved) viewer.draft = boxBetween(gesture.corner, pointInPhoto(point));
  renderSoon();
});

stage.addEventListener("pointerup", (event) => {
  if (!pointers.delete(event.pointerId) || pointers.size > 0) return;
  const [{ kind, moved, start }, box] = [gesture, viewer.draft];
  cancelGesture();
  if (!moved) tap(pointOf(event), event.timeStamp);
  else if (box && Math.min(box[2], box[3]) * currentScale() >= LEAST_DRAG) addBox(box);
  else if (kind === "swipe" && Math.abs(event.clientX - start[0]) > LEAST_SWIPE)
    moveBy(event.clientX < start[0] ? 1 : -1);
  render();
});

stage.addEventListener("pointercancel", () => {
  cancelGesture();
  renderSoon();
});

function zoomByWheel(event) {
  event.preventDefault();
  const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : 30 * event.deltaY;
  const speed = event.ctrlKey ? 0.01 : 0.003; // a pinch on a touchpad comes as small steps with Ctrl
  zoomBy(Math.exp(clamp(-speed * pixels, -0.7, 0.7)), pointOf(event));
  renderSoon();
}

stage.addEventListener("wheel", zoomByWheel, { passive: false });
