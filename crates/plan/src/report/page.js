// Draws the edges of the lineage, and answers searches and clicks.

/** @typedef {[from: number, to: number, loose: boolean]} Edge */

/** @type {(selector: string) => HTMLElement[]} */
const all = (selector) => [...document.querySelectorAll(selector)].filter((it) => it instanceof HTMLElement);

/** @type {(id: string) => HTMLInputElement | undefined} */
const input = (id) => all(`#${id}`).find((it) => it instanceof HTMLInputElement);

/** @type {(row: HTMLElement) => string} */
const nameOf = (row) => row.firstElementChild?.textContent ?? "";

const nodes = new Map(all("#canvas .node").map((node) => [Number(node.id.slice(1)), node]));

/** @type {Edge[]} */
const edges = JSON.parse(all("#canvas")[0]?.dataset.edges ?? "[]");
const leaving = Map.groupBy(edges, ([from]) => from);
const arriving = Map.groupBy(edges, ([, to]) => to);

/**
 * The names of each step and of the groups around it, such as a shard's and its load's.
 * @type {Map<string, string[]>}
 */
const within = new Map(all("#timeline tbody tr").map((row) => [nameOf(row), JSON.parse(row.dataset.within ?? "[]")]));

/** @type {Map<string, string | undefined>} */
const states = new Map(all("#timeline tbody tr").map((row) => [nameOf(row), row.dataset.state]));

/** @type {number | undefined} */
let picked;

/**
 * The nodes that data reaches from the picked one, or comes from.
 * @param {Map<number, Edge[]>} near
 * @param {0 | 1} end
 * @returns {Set<number>}
 */
function reach(near, end) {
  const found = new Set(picked === undefined ? [] : [picked]);
  for (const id of found) {
    for (const edge of near.get(id) ?? []) {
      if (!edge[2]) found.add(edge[end]);
    }
  }
  return found;
}

/**
 * @param {(edge: Edge) => string} classOf
 * @returns {void}
 */
function draw(classOf) {
  const paths = edges.flatMap((edge) => {
    const [from, to] = [nodes.get(edge[0]), nodes.get(edge[1])];
    if (!from || !to || from.hidden || to.hidden) return [];
    const [x1, y1] = [from.offsetLeft + from.offsetWidth, from.offsetTop + from.offsetHeight / 2];
    const [x2, y2] = [to.offsetLeft, to.offsetTop + to.offsetHeight / 2];
    const bend = Math.max(17, (x2 - x1) / 2);
    // An edge that passes other columns bows, so that it is not taken for one of theirs.
    const bow = Math.abs(x2 - x1) > 60 && Math.abs(y2 - y1) < 30 ? 17 : 0;
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    path.setAttribute("d", `M${x1} ${y1}C${x1 + (bow || bend)} ${y1 + bow} ${x2 - (bow || bend)} ${y2 + bow} ${x2} ${y2}m-4 -3l4 3l-4 3`);
    path.setAttribute("class", `${classOf(edge)}${edge[2] ? " loose" : ""}`);
    return [path];
  });
  const drawing = document.createDocumentFragment();
  for (const path of paths) drawing.append(path);
  document.getElementById("edges")?.replaceChildren(drawing);
}

/** @returns {void} */
function show() {
  const words = input("search")?.value.trim().toLowerCase() ?? "";
  /** @type {(name: string, state: string | undefined) => boolean} */
  const isSought = (name, state) => name.toLowerCase().includes(words) || state?.startsWith(words) === true;
  const steps = new Set([...states].filter(([name, state]) => isSought(name, state)).map(([name]) => name));
  // A shard has no node of its own, so a search for one finds its load.
  const groups = new Set([...steps].flatMap((name) => within.get(name) ?? []));
  /** @type {(node: HTMLElement) => boolean} */
  const fits = (node) => isSought(node.textContent ?? "", node.dataset.state) || (node.matches(".module") && groups.has(node.textContent ?? ""));
  const [before, after] = [reach(arriving, 0), reach(leaving, 1)];
  for (const [id, node] of nodes) {
    const lit = picked === undefined ? fits(node) : before.has(id) || after.has(id);
    node.classList.toggle("picked", id === picked);
    node.classList.toggle("before", id !== picked && before.has(id));
    node.classList.toggle("after", id !== picked && after.has(id));
    node.classList.toggle("match", words !== "" && fits(node));
    node.classList.toggle("dim", !lit);
    node.hidden = !lit && input("only")?.checked === true;
  }
  for (const box of all(".column, .island")) box.hidden = !box.querySelector(".node:not([hidden])");
  const narrowed = picked !== undefined && input("only")?.checked === true;
  const lineage = new Set(all("#canvas .module:not(.dim)").map((node) => node.textContent));
  for (const row of all("tbody tr")) {
    const name = nameOf(row);
    const isInLineage = within.get(name)?.some((outer) => lineage.has(outer));
    const offPath = input("path")?.checked === true && row.matches("#timeline tr:not(.critical)");
    row.hidden = offPath || !(narrowed ? isInLineage : steps.has(name));
  }
  const counts = picked === undefined ? words && `${all(".match").length} found` : `${before.size - 1} before, ${after.size - 1} after`;
  for (const output of all("#found")) output.textContent = counts;
  draw(([from, to]) => {
    if (before.has(from) && before.has(to)) return "before";
    if (after.has(from) && after.has(to)) return "after";
    return picked === undefined && !words ? "" : "dim";
  });
}

/**
 * @param {HTMLElement | undefined} node
 * @returns {void}
 */
function reveal(node) {
  const [pane] = all("#pane");
  if (node) pane?.scrollTo(node.offsetLeft - pane.clientWidth / 2, node.offsetTop - pane.clientHeight / 2);
}

for (const [id, node] of nodes) {
  node.addEventListener("click", () => {
    picked = picked === id ? undefined : id;
    show();
    if (input("only")?.checked) reveal(node);
  });
}
input("search")?.addEventListener("input", () => {
  picked = undefined;
  show();
  reveal(all(".match")[0]);
});
for (const link of all(".to-step")) {
  // The row that it leads to must not be hidden.
  link.addEventListener("click", () => {
    const [search, path] = [input("search"), input("path")];
    if (search) search.value = "";
    if (path) path.checked = false;
    picked = undefined;
    show();
  });
}
for (const box of all("#only, #path")) box.addEventListener("change", show);
show();
