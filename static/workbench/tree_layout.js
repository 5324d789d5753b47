// Where the tree's nodes go: from left to right, each end on a line of its own, and further apart where labels would meet.
import { root } from "./dom.js";
import { children } from "./tree_flow.js";

const [LINE, LABEL, MARGIN, NARROWEST, LEFT, RIGHT] = [19, 13, 8, 62, 36, 122];
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `10.5px ${getComputedStyle(root).fontFamily}` });
const halfWidth = (text) => ruler.measureText(text).width / 2 + 2;

const sideBySide = (a, b) => a.right <= b.left || b.right <= a.left;
const meet = (a, b) => !sideBySide(a, b) && a.top < b.bottom && b.top < a.bottom;

/** A branch is its `places` and the `boxes` that they take up. `first` and `last` are the heights of its ends. */
function move(branch, by) {
  for (const place of branch.places) place.y += by;
  for (const box of branch.boxes) (box.top += by), (box.bottom += by);
  (branch.first += by), (branch.last += by);
}

/** Puts two branches above and below a parent that stands at 0 and takes up `own`. */
function spread(upper, lower, own) {
  let apart = upper.last + LINE - lower.first;
  for (const a of upper.boxes) for (const b of lower.boxes) if (!sideBySide(a, b)) apart = Math.max(apart, a.bottom - b.top);
  move(upper, -apart / 2);
  move(lower, apart / 2);
  while ([upper, lower].some(({ boxes }) => boxes.some((box) => own.some((mine) => meet(mine, box))))) move(upper, -1), move(lower, 1);
}

/** `labelOf` gives an open node's text, and `radiusOf` the largest that a node's circle gets. */
export function layOut(open, room, labelOf, radiusOf) {
  const depthOf = (node) => (open.has(node) ? 1 + Math.max(...children[node].map(depthOf)) : 0);
  const [deepest, left] = [Math.max(1, depthOf(0)), Math.max(LEFT, open.has(0) ? halfWidth(labelOf(0)) : 0)];
  const column = Math.max(NARROWEST, (room - left - RIGHT) / deepest);

  function branchOf(node, x, isLower) {
    const [place, radius] = [{ node, x, y: 0, isLower }, radiusOf(node)];
    const reach = Math.max(7, radius + 1);
    const mark = { left: x - reach, right: x + (open.has(node) ? radius + 15 : RIGHT), top: -reach, bottom: reach };
    if (!open.has(node)) return { places: [place], boxes: [mark], first: 0, last: 0 };
    const [half, top] = [halfWidth(labelOf(node)), isLower ? radius + 2 : -radius - 2 - LABEL];
    const own = [mark, { left: x - half, right: x + half, top, bottom: top + LABEL }];
    const [upper, lower] = children[node].map((child, side) => branchOf(child, x + column, side));
    spread(upper, lower, own);
    return { places: [place, ...upper.places, ...lower.places], boxes: [...own, ...upper.boxes, ...lower.boxes], first: upper.first, last: lower.last };
  }

  const whole = branchOf(0, left);
  move(whole, MARGIN - Math.min(...whole.boxes.map((box) => box.top)));
  const height = Math.max(...whole.boxes.map((box) => box.bottom)) + MARGIN;
  return { open, places: new Map(whole.places.map((place) => [place.node, place])), width: left + RIGHT + deepest * column - 1, height };
}
