// This module lets a researcher mark a gold item's region, with the raters' own brush.

import { Brush } from "./rating/brush.js";

for (const form of document.querySelectorAll("form:has(canvas)")) {
  const image = form.querySelector("img");
  const brush = new Brush(form.querySelector("canvas"), form, (isMarked) => {
    form.querySelector('[name$="-answer"]').value = isMarked ? brush.region : "";
  });
  image.decode().then(() => brush.reset(image.naturalWidth, image.naturalHeight));
}
