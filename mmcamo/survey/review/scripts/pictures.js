// Where a photo's pictures lie (see pictures.py), and loading them ahead of time.

const REDUCED_SIZE = 1280;
const KEPT_PICTURES = 12;

const overlayUrl = (photo) => `overlays/${photo.url}.${isClip(photo) ? "mp4" : "jpg"}`;
const thumbnailUrl = (photo) => `review/thumbnails/${photo.url}.jpg`;
const isLoaded = (image) => image.complete && image.naturalWidth > 0;

const thumbnailOf = (photo) => element("img", { alt: "", draggable: false, src: thumbnailUrl(photo) });

// An element never gets another photo: the browser would show the last one until the next had loaded.
const recentPictures = new Map();

// Surveys that an earlier release began lack some pictures, and `fallback` then stands in.
function picture(url, fallback) {
  let image = recentPictures.get(url);
  if (!image) {
    image = element("img", { alt: "", draggable: false, src: url });
    image.addEventListener("load", renderSoon);
    image.addEventListener("error", () => {
      if (image.classList.contains("fallback")) image.classList.add("missing");
      else Object.assign(image, { className: "fallback", src: fallback });
      renderSoon();
    });
  }
  recentPictures.delete(url);
  recentPictures.set(url, image);
  if (recentPictures.size > KEPT_PICTURES) recentPictures.delete(recentPictures.keys().next().value);
  return image;
}

const reducedPicture = (photo) =>
  picture(`review/photos/${photo.url}.jpg`, isClip(photo) ? thumbnailUrl(photo) : overlayUrl(photo));

function fullPicture(photo) {
  const isBlank = photo.finds.length === 0 && !isClip(photo);
  return picture(isBlank ? overlayUrl(photo) : `review/full/${photo.url}.jpg`, overlayUrl(photo));
}
