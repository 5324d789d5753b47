// This module lays out the tree's nodes from left to right.
// Each leaf or folded node has a line of its own, and lines move further apart where labels would overlap.
import { root } from "./dom.js";
import { children } from "./tree_flow.js";

const [LINE, LABEL, MARGIN, NARROWEST, LEFT, RIGHT] = [19, 13, 8, 48, 36, 122];
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), {
  font: `10.5px ${getComputedStyle(root).fontFamily}`,
});
const halfWidth = (text) => ruler.measureText(text).width / 2 + 2;

const sideBySide = (a, b) => a.right <= b.left || b.right <= a.left;
const meet = (a, b) => !sideBySide(a, b) && a.top < b.bottom && b.top < a.bottom;

/**
 * Move a branch down by `by` pixels. A branch holds its nodes' `positions`, the `boxes` that they take up, and the
 * heights of its `first` and `last` ends.
 */
function move(branch, by) {
  for (const position of branch.positions) position.y += by;
  for (const box of branch.boxes) {
    box.top += by;
    box.bottom += by;
  }
  branch.first += by;
  branch.last += by;
}

/** Put two branches above and below a parent that stands at height 0 and takes up the boxes `own`. */
function spread(upper, lower, own) {
  let apart = upper.last + LINE - lower.first;
  for (const a of upper.boxes) {
    for (const b of lower.boxes) if (!sideBySide(a, b)) apart = Math.max(apart, a.bottom - b.top);
  }
  move(upper, -apart / 2);
  move(lower, apart / 2);
  while ([upper, lower].some(({ boxes }) => boxes.some((box) => own.some((mine) => meet(mine, box))))) {
    move(upper, -1);
    move(lower, 1);
  }
}

/**
 * Lay out the tree for a width of `room` pixels. `labelOf` gives an open node's text, and `radiusOf` gives the largest
 * radius that a node's circle can have.
 */
export function layOut(open, room, labelOf, radiusOf) {
  const depthOf = (node) => (open.has(node) ? 1 + Math.max(...children[node].map(depthOf)) : 0);
  const [deepest, left] = [Math.max(1, depthOf(0)), Math.max(LEFT, open.has(0) ? halfWidth(labelOf(0)) : 0)];
  const column = Math.max(NARROWEST, (room - left - RIGHT) / deepest);

  function branchOf(node, x, isLower) {
    const [position, radius] = [{ node, x, y: 0, isLower }, radiusOf(node)];
    const reach = Math.max(7, radius + 1);
    const mark = { left: x - reach, right: x + (open.has(node) ? radius + 15 : RIGHT), top: -reach, bottom: reach };
    if (!open.has(node)) return { positions: [position], boxes: [mark], first: 0, last: 0 };
    const [half, top] = [halfWidth(labelOf(node)), isLower ? radius + 2 : -radius - 2 - LABEL];
    const own = [mark, { left: x - half, right: x + half, top, bottom: top + LABEL }];
    const [upper, lower] = children[node].map((child, side) => branchOf(child, x + column, side));
    spread(upper, lower, own);
    return {
      positions: [position, ...upper.positions, ...lower.positions],
      boxes: [...own, ...upper.boxes, ...lower.boxes],
      first: upper.first,
      last: lower.last,
    };
  }

  const whole = branchOf(0, left);
  move(whole, MARGIN - Math.min(...whole.boxes.map((box) => box.top)));
  const height = Math.max(...whole.boxes.map((box) => box.bottom)) + MARGIN;
  return {
    open,
    positions: new Map(whole.positions.map((position) => [position.node, position])),
    width: left + RIGHT + deepest * column - 1,
    height,
  };
}
