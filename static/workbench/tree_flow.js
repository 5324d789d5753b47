// This module counts how images flow through the tree, and chooses which branches to draw.
import { IMAGES, rows, state } from "./state.js";

const [MOST_ENDS, MOST_ENDS_UNFOLDED] = [30, 1024];
export const { children } = rows.tree;
export const isLeaf = (node) => children[node][0] === node;

const parents = new Int32Array(children.length);
children.forEach((pair, node) => isLeaf(node) || pair.forEach((child) => (parents[child] = node)));

/** Return the nodes on the path from the root to this node. */
export const routeTo = (node) => (node ? [...routeTo(parents[node]), node] : [0]);

/**
 * Return the last node that an attack's path shares with its image's, or null if both end in the same leaf. A parent
 * always has a lower number than its children.
 */
export function turnOf(attack) {
  let [before, after] = [rows.leaf[attack.row], attack.leaf];
  if (before === after) return null;
  while (before !== after) {
    if (before > after) before = parents[before];
    else after = parents[after];
  }
  return before;
}

/** Count, for each node, the items of each of the four groups that pass it, and the attacks that turn off there. */
export function flowOf(selected) {
  const { from, to, leaf, group, row } = state.items;
  const groups = [0, 1, 2, 3].map(() => new Int32Array(children.length));
  const turns = new Map();
  for (let item = from; item < to; item++) if (!selected || selected[row[item]]) groups[group[item]][leaf[item]]++;
  for (const counts of groups) {
    for (let node = children.length - 1; node > 0; node--) counts[parents[node]] += counts[node];
  }
  for (const attack of to > IMAGES ? state.attacks : []) {
    const node = (attack.turn ??= turnOf(attack));
    if (node === null || (selected && !selected[attack.row])) continue;
    const [all, relabelled] = turns.get(node) ?? [0, 0];
    turns.set(node, [all + 1, relabelled + (attack.after !== attack.before)]);
  }
  const totals = [groups[0][0] + groups[1][0], groups[2][0] + groups[3][0]];
  return { groups, turns, share: (kind, node) => groups[kind][node] / (totals[kind >> 1] || 1) };
}

/** Choose the inner nodes to draw open: the routes in focus, then where most attacks turn off, then the busiest. */
export function openNodes({ share, turns }, routes, byHand, everything) {
  const weight = (node) => [0, 1, 2, 3].reduce((sum, kind) => sum + share(kind, node), 0);
  const open = new Set(routes.flat().filter((node) => !isLeaf(node)));
  for (const [node] of [...turns].sort((a, b) => b[1][0] - a[1][0])) {
    const closed = routeTo(node).filter((each) => !open.has(each));
    if (open.size + closed.length < 0.8 * MOST_ENDS) closed.forEach((each) => open.add(each));
  }
  const edge = new Set(
    [0, ...[...open].flatMap((node) => children[node])].filter((node) => !open.has(node) && !isLeaf(node)),
  );
  while (edge.size && open.size + 1 < (everything ? MOST_ENDS_UNFOLDED : MOST_ENDS)) {
    const busiest = [...edge].reduce((best, node) => (weight(node) > weight(best) ? node : best));
    edge.delete(busiest);
    open.add(busiest);
    for (const child of children[busiest]) if (!isLeaf(child)) edge.add(child);
  }
  for (const [node, isOpen] of byHand) {
    if (isOpen) open.add(node);
    else open.delete(node);
  }
  return open;
}
