// Drawing an image with whole pixels, and marking places on it.
import { pictureUrl } from "./state.js";

const MOST_KEPT = 200;
const loaded = new Map();

/** Resolves to null where the image cannot be had. */
export function pictureOf(row) {
  if (!loaded.has(row)) {
    const image = Object.assign(new Image(), { src: pictureUrl(row) });
    loaded.set(row, image.decode().then(() => image, () => (loaded.delete(row), null)));
    if (loaded.size > MOST_KEPT) loaded.delete(loaded.keys().next().value);
  }
  return loaded.get(row);
}

export const cssColour = ([red, green = red, blue = red]) => `rgb(${red} ${green} ${blue})`;

/** Draws the image with `pixels` changed, and gives the means to draw on it in the image's own coordinates. */
export function paint(canvas, image, pixels = []) {
  const pen = canvas.getContext("2d");
  const scale = canvas.width / Math.max(image.width, image.height);
  const centre = ([x, y]) => [(x + 0.5) * scale, (y + 0.5) * scale];
  const fill = ([x, y], colour) => ((pen.fillStyle = colour), pen.fillRect(x * scale, y * scale, scale, scale));
  const stroke = (colour, width) => {
    // With a dark edge, so that it shows on any image.
    for (const [style, extra] of [["#000a", canvas.width / 200], [colour, 0]]) {
      Object.assign(pen, { strokeStyle: style, lineWidth: width + extra, lineJoin: "round" }).stroke();
    }
  };
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(image, 0, 0, image.width * scale, image.height * scale);
  for (const pixel of pixels) fill(pixel, cssColour(pixel.slice(2)));
  return {
    fill,
    ring(pixel, colour) {
      pen.beginPath();
      pen.arc(...centre(pixel), Math.max(0.85 * scale, canvas.width / 28), 0, 2 * Math.PI);
      stroke(colour, Math.max(2, canvas.width / 120));
    },
    path(places, colour) {
      pen.beginPath();
      for (const place of places) pen.lineTo(...centre(place));
      stroke(colour, 1.2);
    },
  };
}

export const ringColour = (success) => (success ? "#ffe000" : "#fff");
