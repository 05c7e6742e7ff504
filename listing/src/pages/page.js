// Lights the counterparts of the row under the pointer. A click keeps them lit.

const all = (selector) => [...document.querySelectorAll(selector)];
const linksOf = (row) => (row.dataset.links ?? "").split(" ").filter(Boolean);

const withKey = new Map();
const linkingTo = new Map();
function file(index, key, row) {
  if (!index.has(key)) index.set(key, []);
  index.get(key).push(row);
}

// Deoptimizations were appended to the file as they happened.
document.querySelector("#deoptimizations .scroll").append(...all("body > .remark"));
for (const row of all("[data-key]")) if (row.dataset.key) file(withKey, row.dataset.key, row);

// So were the block counts, at exit.
for (const { dataset } of all("template[data-count]")) {
  const label = Object.assign(document.createElement("span"), { className: "runs", title: "How often this block ran, in all tiers" });
  label.textContent = `${BigInt(dataset.count).toLocaleString("en")}×`;
  withKey.get(dataset.row)?.[0].append(label);
}

// Each remark is repeated under its site, once however often the method around it was inlined.
const placed = new Set();
for (const remark of all(".remark").reverse()) {
  for (const key of linksOf(remark)) {
    if (placed.has(key + remark.textContent)) continue;
    placed.add(key + remark.textContent);
    for (const row of withKey.get(key) ?? []) row.after(remark.cloneNode(true));
  }
}
for (const row of all("[data-links]")) for (const key of linksOf(row)) file(linkingTo, key, row);

function counterparts(row) {
  const { key } = row.dataset;
  const upward = [key, ...linksOf(row)].flatMap((link) => withKey.get(link) ?? []);
  return new Set([...upward, ...(linkingTo.get(key) ?? []), row]);
}

// Scrolls each other pane that shows none of its lit rows to the first of them.
function reveal(rows, origin) {
  for (const pane of all(".scroll")) {
    if (pane.contains(origin)) continue;
    const boxes = rows.filter((row) => pane.contains(row) && row.checkVisibility()).map((row) => row.getBoundingClientRect());
    const view = pane.getBoundingClientRect();
    if (boxes.length && !boxes.some((box) => box.top >= view.top + 20 && box.bottom <= view.bottom)) {
      pane.scrollTop += boxes[0].top - view.top - view.height / 3;
    }
    if (boxes.length && pane.querySelector("svg")) pane.scrollLeft += boxes[0].left - view.left - view.width / 3;
  }
}

let lit = [];
let pinned = null;
function light(row) {
  for (const other of lit) other.classList.remove("lit");
  lit = row ? [...counterparts(row)] : [];
  for (const other of lit) other.classList.add("lit");
  if (row) reveal(lit, row);
}

function pin(row) {
  pinned?.classList.remove("pinned");
  pinned = row;
  pinned?.classList.add("pinned");
  for (const other of row ? counterparts(row) : []) {
    if (row.tagName !== "SUMMARY" && other.tagName !== "SUMMARY") other.closest("details")?.setAttribute("open", "");
  }
  light(row);
}

const entry = all(".node").find((node) => node.checkVisibility());
if (entry) reveal([entry], null);

// A profile's page opens at the hottest instruction of its hottest loop.
const [start] = withKey.get(document.querySelector("main").dataset.start) ?? [];
if (start) {
  light(start);
  reveal([start], null);
}

const rowAt = (event) => event.target.closest("[data-key], [data-links]");
document.addEventListener("mouseover", (event) => pinned || light(rowAt(event)));
document.addEventListener("keydown", (event) => event.key === "Escape" && pin(null));
document.querySelector("main").addEventListener("click", (event) => {
  if (getSelection().isCollapsed) pin(rowAt(event) === pinned ? null : rowAt(event));
});

for (const box of all("[data-pane]")) {
  box.addEventListener("change", () => (document.getElementById(box.dataset.pane).hidden = !box.checked));
}
document.querySelector("#cold")?.addEventListener("change", ({ target }) => {
  for (const block of all("details.cold")) block.open = target.checked;
});
