// The lines between cards. The browser lays the cards out, and these follow.

/** @typedef {{x: number, y: number}} Point */

const CORNER = 12;

/**
 * An SVG path from one card to another, in that direction. Only a branch of the tree may join the trunk of its
 * siblings: a wire to a network's second router would seem to lead to all the first one's networks.
 * @param {Element} board @param {HTMLElement} from @param {HTMLElement} to
 */
export function link(board, from, to) {
  const shareRows =
    Number(from.dataset.first) <= Number(to.dataset.last) &&
    Number(to.dataset.first) <= Number(from.dataset.last);
  return (shareRows ? elbow : curve)(board, from, to);
}

/**
 * @param {Element} board @param {Element} from @param {Element} to
 */
function elbow(board, from, to) {
  const [a, b] = ends(board, from, to);
  if (Math.abs(b.y - a.y) < 3) return `M${a.x} ${a.y}H${b.x}`;
  const [across, down] = [Math.sign(b.x - a.x), Math.sign(b.y - a.y)];
  const turn = (a.x + b.x) / 2;
  const radius = Math.min(CORNER, Math.abs(b.y - a.y) / 2);
  return `M${a.x} ${a.y}H${turn - across * radius}Q${turn} ${a.y} ${turn} ${a.y + down * radius}
    V${b.y - down * radius}Q${turn} ${b.y} ${turn + across * radius} ${b.y}H${b.x}`;
}

/**
 * For wires that cross, which are easier to follow as curves.
 * @param {Element} board @param {Element} from @param {Element} to
 */
export function curve(board, from, to) {
  const [a, b] = ends(board, from, to);
  const middle = (a.x + b.x) / 2;
  return `M${a.x} ${a.y}C${middle} ${a.y} ${middle} ${b.y} ${b.x} ${b.y}`;
}

/** The middles of the sides that face each other. @param {Element} board @param {Element} from @param {Element} to */
function ends(board, from, to) {
  const [origin, a, b] = [board, from, to].map((element) => element.getBoundingClientRect());
  /** @param {DOMRect} box @param {DOMRect} other @returns {Point} */
  const side = (box, other) => ({
    x: (box.left < other.left ? box.right : box.left) - origin.left,
    y: Math.round(box.top + box.height / 2 - origin.top),
  });
  return [side(a, b), side(b, a)];
}
