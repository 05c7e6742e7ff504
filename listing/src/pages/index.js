// Filters and sorts the table of compilations.

const body = document.querySelector("tbody");
for (const event of document.querySelectorAll("template")) {
  const cell = document.getElementById(event.dataset.row)?.lastElementChild;
  cell?.append((cell.textContent && ", ") + event.dataset.reason);
}
const rows = [...body.rows];

const search = document.querySelector("input");
function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const text = [2, 3, row.cells.length - 1].map((column) => row.cells[column].textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  document.querySelector(".facts").textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}
search.addEventListener("input", filter);
filter();

const { compare } = new Intl.Collator("en", { numeric: true });
const headings = [...document.querySelectorAll("th")];
headings.forEach((heading, column) =>
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "descending" ? 1 : -1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    rows.sort((a, b) => sign * compare(a.cells[column].textContent, b.cells[column].textContent));
    for (const row of rows) body.append(row);
  }),
);
