// This module lets someone mark a region of a picture with a mouse, a finger or the keyboard.
// The region is a grid of cells, and is written as `studies.analysis.marks` reads it.

const GRID = 64;
const RADII = { large: 4.2, small: 2 }; // in cells, along the picture's longer side
const CANVAS_SIDE = 512;
const STEPS = { ArrowLeft: [-2, 0], ArrowRight: [2, 0], ArrowUp: [0, -2], ArrowDown: [0, 2] };

function encode(cells) {
  const runs = [0];
  for (const cell of cells) {
    if (cell === runs.length % 2) runs.push(0);
    runs[runs.length - 1]++;
  }
  return runs.join(" ");
}

const decode = (text) => text.split(" ").flatMap((length, at) => Array(Number(length)).fill(at % 2));

export const NOTHING = encode(new Uint8Array(GRID * GRID));

export class Brush {
  /** `tools` holds the buttons whose `data-tool` is small, eraser or undo. `onChange` follows every stroke. */
  constructor(canvas, tools, onChange) {
    Object.assign(this, { canvas, onChange });
    this.tool = (name) => tools.querySelector(`[data-tool="${name}"]`);
    for (const name of ["small", "eraser"]) {
      this.tool(name).addEventListener("click", () => this.turn(name, !this.isOn(name)));
    }
    this.tool("undo").addEventListener("click", () => {
      this.cells = this.history.pop() ?? this.cells;
      this.changed();
    });
    canvas.addEventListener("pointerdown", (event) => {
      if (!event.isPrimary || event.button) return;
      canvas.setPointerCapture(event.pointerId);
      this.putDown(this.placeOf(event));
    });
    canvas.addEventListener("pointermove", (event) => event.isPrimary && this.moveTo(this.placeOf(event)));
    for (const ending of ["pointerup", "pointercancel", "pointerleave", "blur"]) {
      canvas.addEventListener(ending, () => this.lift());
    }
    canvas.addEventListener("keydown", (event) => this.steer(event));
  }

  /** Start afresh, on a picture of this size. */
  reset(width, height) {
    const scale = CANVAS_SIDE / Math.max(width, height);
    Object.assign(this.canvas, { width: Math.round(width * scale), height: Math.round(height * scale) });
    Object.assign(this, { cells: new Uint8Array(GRID * GRID), history: [], at: null, isDown: false, outline: null });
    this.turn("eraser", false);
    this.changed();
  }

  get region() {
    return encode(this.cells);
  }

  showOutline(region) {
    this.outline = decode(region);
    this.lift();
  }

  isOn(name) {
    return this.tool(name).getAttribute("aria-pressed") === "true";
  }

  turn(name, on) {
    this.tool(name).setAttribute("aria-pressed", on);
  }

  get radius() {
    return ((this.isOn("small") ? RADII.small : RADII.large) * CANVAS_SIDE) / GRID;
  }

  /** Return a pointer's place in the canvas's own pixels. The canvas is centred in its box, as its picture is. */
  placeOf({ clientX, clientY }) {
    const { width, height } = this.canvas;
    const box = this.canvas.getBoundingClientRect();
    const scale = Math.min(box.width / width, box.height / height);
    return [
      (clientX - box.left - box.width / 2) / scale + width / 2,
      (clientY - box.top - box.height / 2) / scale + height / 2,
    ];
  }

  steer(event) {
    const { width, height } = this.canvas;
    const [x, y] = this.at ?? [width / 2, height / 2];
    const within = (value, most) => Math.min(Math.max(value, 0), most);
    if (event.key in STEPS) {
      const [across, down] = STEPS[event.key].map((cells) => (cells * CANVAS_SIDE) / GRID);
      this.moveTo([within(x + across, width), within(y + down, height)]);
    } else if (event.key !== " ") return;
    else if (event.repeat || this.outline) return;
    else if (this.isDown) this.isDown = false;
    else this.putDown([x, y]);
    event.preventDefault();
  }

  putDown(place) {
    this.history.push(this.cells.slice());
    Object.assign(this, { at: place, isDown: true });
    this.moveTo(place);
  }

  lift() {
    Object.assign(this, { at: null, isDown: false });
    if (this.cells) this.draw();
  }

  moveTo(place) {
    if (!this.cells) return;
    if (this.isDown) this.paint(this.at, place);
    this.at = place;
    this.changed();
  }

  /** Mark or erase every cell whose centre lies within the radius of a line, so that a quick stroke has no gaps. */
  paint([x0, y0], [x1, y1]) {
    const [dx, dy, radius, value] = [x1 - x0, y1 - y0, this.radius, Number(!this.isOn("eraser"))];
    this.cells.forEach((_, cell) => {
      const x = (((cell % GRID) + 0.5) * this.canvas.width) / GRID - x0;
      const y = ((Math.floor(cell / GRID) + 0.5) * this.canvas.height) / GRID - y0;
      const along = Math.min(Math.max((x * dx + y * dy) / (dx * dx + dy * dy || 1), 0), 1);
      if (Math.hypot(x - along * dx, y - along * dy) <= radius) this.cells[cell] = value;
    });
  }

  changed() {
    this.draw();
    this.onChange(this.cells.includes(1));
  }

  draw() {
    const pen = this.canvas.getContext("2d");
    const [width, height] = [this.canvas.width / GRID, this.canvas.height / GRID];
    const [fill, edge, outline] = [new Path2D(), new Path2D(), new Path2D()];
    const trace = (cells, path) =>
      cells.forEach((isIn, cell) => {
        const [column, row] = [cell % GRID, Math.floor(cell / GRID)];
        if (column && isIn !== cells[cell - 1]) path.rect(column * width, row * height, 0.01, height);
        if (row && isIn !== cells[cell - GRID]) path.rect(column * width, row * height, width, 0.01);
      });
    this.cells.forEach((isIn, cell) => {
      if (isIn) fill.rect((cell % GRID) * width, Math.floor(cell / GRID) * height, width, height);
    });
    trace(this.cells, edge);
    trace(this.outline ?? [], outline);
    if (this.at) edge.addPath(circle(...this.at, this.radius));
    pen.clearRect(0, 0, this.canvas.width, this.canvas.height);
    Object.assign(pen, { fillStyle: "#26a5ff66", lineJoin: "round" });
    pen.fill(fill);
    // A dark line under a light one shows on any photograph.
    for (const [path, strokeStyle, lineWidth] of [
      [edge, "#1c2333", 3.5],
      [edge, "#fff", 1.5],
      [outline, "#1c2333", 8],
      [outline, "#ff851b", 5],
    ]) {
      Object.assign(pen, { strokeStyle, lineWidth }).stroke(path);
    }
  }
}

function circle(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}
