// This module draws an image with whole pixels, and marks points on it.
import { pictureUrl } from "./state.js";

const MOST_KEPT = 200;
const loaded = new Map();

/** Resolve to a row's decoded image, or to null if it cannot be loaded. */
export function pictureOf(row) {
  if (!loaded.has(row)) {
    const image = Object.assign(new Image(), { src: pictureUrl(row) });
    loaded.set(
      row,
      image.decode().then(
        () => image,
        () => (loaded.delete(row), null),
      ),
    );
    if (loaded.size > MOST_KEPT) loaded.delete(loaded.keys().next().value);
  }
  return loaded.get(row);
}

export const cssColour = ([red, green = red, blue = red]) => `rgb(${red} ${green} ${blue})`;

/** Draw the image with `pixels` changed, and return a pen that draws on it in the image's own coordinates. */
export function paint(canvas, image, pixels = []) {
  const pen = canvas.getContext("2d");
  const scale = canvas.width / Math.max(image.width, image.height);
  const centre = ([x, y]) => [(x + 0.5) * scale, (y + 0.5) * scale];
  const fill = ([x, y], colour) => ((pen.fillStyle = colour), pen.fillRect(x * scale, y * scale, scale, scale));
  const stroke = (colour, width) => {
    // A dark edge makes the stroke visible on any image.
    for (const [style, extra] of [
      ["#000a", canvas.width / 200],
      [colour, 0],
    ]) {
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
    path(points, colour) {
      pen.beginPath();
      for (const point of points) pen.lineTo(...centre(point));
      stroke(colour, 1.2);
    },
  };
}

export const ringColour = (success) => (success ? "#ffe000" : "#fff");
