// Which part of the photo the large view shows. Points are [x, y], in the window or in the photo's own pixels.

const stage = byId("stage");
const MOST_SCALE = 8;

// `factor` is 1 for the whole photo. `x` and `y` are the middle of the view, as shares of the photo.
const zoom = { factor: 1, x: 0.5, y: 0.5 };

const wholeScale = () => Math.min(stage.clientWidth / viewer.photo.width, stage.clientHeight / viewer.photo.height);
const currentScale = () => zoom.factor * wholeScale();
const isZoomed = () => zoom.factor > 1.001;

function middleOfStage() {
  const { left, top, width, height } = stage.getBoundingClientRect();
  return [left + width / 2, top + height / 2];
}

function pointInPhoto([x, y]) {
  const { width, height } = viewer.photo;
  const [middleX, middleY] = middleOfStage();
  return [zoom.x * width + (x - middleX) / currentScale(), zoom.y * height + (y - middleY) / currentScale()];
}

function panBy(right, down) {
  zoom.x -= right / currentScale() / viewer.photo.width;
  zoom.y -= down / currentScale() / viewer.photo.height;
}

const limitedFactor = (factor) => clamp(factor, 1, Math.max(4, MOST_SCALE / wholeScale()));

// What lies under `point` stays there.
function zoomBy(factor, point = middleOfStage()) {
  const before = pointInPhoto(point);
  zoom.factor = limitedFactor(zoom.factor * factor);
  const after = pointInPhoto(point);
  zoom.x += (before[0] - after[0]) / viewer.photo.width;
  zoom.y += (before[1] - after[1]) / viewer.photo.height;
}

const zoomToWhole = () => Object.assign(zoom, { factor: 1, x: 0.5, y: 0.5 });
const zoomToOwnPixels = (point) => zoomBy(1 / currentScale(), point);

function toggleZoom(point) {
  if (isZoomed()) zoomToWhole();
  else zoomBy(Math.max(2, 1 / currentScale()), point);
}

function zoomToBox([x, y, width, height]) {
  const scale = Math.min((0.7 * stage.clientWidth) / width, (0.7 * stage.clientHeight) / height, 4);
  zoom.factor = limitedFactor(scale / wholeScale());
  zoom.x = (x + width / 2) / viewer.photo.width;
  zoom.y = (y + height / 2) / viewer.photo.height;
}

function isBoxInSight([x, y, width, height]) {
  const { left, top, right, bottom } = stage.getBoundingClientRect();
  const [[fromX, fromY], [toX, toY]] = [pointInPhoto([left, top]), pointInPhoto([right, bottom])];
  return x < toX && x + width > fromX && y < toY && y + height > fromY;
}

function renderZoom() {
  const [width, height] = [viewer.photo.width * currentScale(), viewer.photo.height * currentScale()];
  // The photo's edge does not come into the stage.
  const limited = (middle, shareInSight) =>
    shareInSight >= 1 ? 0.5 : clamp(middle, shareInSight / 2, 1 - shareInSight / 2);
  zoom.x = limited(zoom.x, stage.clientWidth / width);
  zoom.y = limited(zoom.y, stage.clientHeight / height);
  Object.assign(byId("sheet").style, {
    width: `${width}px`,
    height: `${height}px`,
    left: `${stage.clientWidth / 2 - zoom.x * width}px`,
    top: `${stage.clientHeight / 2 - zoom.y * height}px`,
  });
  stage.classList.toggle("zoomed", isZoomed());
  setText(byId("zoom"), `${Math.round(100 * currentScale())}%`);
}
