const collator = new Intl.Collator("en", { numeric: true });
const LEAST_ROWS_TO_FILTER = 10;

// The number that a cell starts with. A miss is infinite, and a cell with no value gives NaN.
function numberIn(text) {
  return /^(∞|never)/.test(text) ? Infinity : parseFloat(text.replace(/^≤ |,/g, ""));
}

// Without its small print.
const headOf = (cell) => cell.firstChild.textContent.trim();

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const texts = new Map([...body.rows].map((row) => [row, headOf(row.cells[heading.cellIndex])]));
  const compare = (first, second) => {
    if (heading.classList.contains("text")) return sign * collator.compare(first, second);
    const [x, y] = [numberIn(first), numberIn(second)];
    // Cells with no value go last, whichever the direction.
    return isNaN(x) - isNaN(y) || sign * ((x > y) - (x < y));
  };
  for (const row of [...texts.keys()].sort((a, b) => compare(texts.get(a), texts.get(b)))) body.append(row);
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

function addFilters(sheet) {
  const table = sheet.querySelector("table");
  if (table.tBodies[0].rows.length < LEAST_ROWS_TO_FILTER) return;
  const rows = [...sheet.querySelectorAll("tbody tr")];
  const bar = Object.assign(document.createElement("div"), { className: "filters" });
  const filters = new Map();
  for (const heading of table.querySelectorAll("th.task, th.model")) {
    const nameIn = (row) => headOf(row.querySelector(heading.matches(".task") ? ".task" : ".model"));
    const names = [...new Set(rows.filter((row) => !row.matches(".summary")).map(nameIn))].sort(collator.compare);
    if (names.length < 2) continue;
    const [label, select] = [document.createElement("label"), document.createElement("select")];
    select.append(new Option("all", ""), ...names.map((name) => new Option(name, name)));
    label.append(`${headOf(heading)} `, select);
    bar.append(label);
    filters.set(select, nameIn);
  }
  bar.addEventListener("change", () => {
    for (const row of rows) row.hidden = [...filters].some(([select, nameIn]) => select.value && select.value !== nameIn(row));
  });
  table.parentElement.before(bar);
}

// The controls are made here, so that a page without its script shows none that does nothing.
for (const sheet of document.querySelectorAll(".sheet")) addFilters(sheet);
for (const heading of document.querySelectorAll("th")) {
  const button = Object.assign(document.createElement("button"), { title: "Sort by this column" });
  button.append(heading.firstChild);
  heading.prepend(button);
  heading.addEventListener("click", () => sortBy(heading));
}

const widths = new ResizeObserver((changes) => {
  for (const box of changes.map((change) => change.target.closest(".wide"))) {
    box.classList.toggle("fits", box.firstElementChild.offsetWidth <= box.clientWidth);
  }
});
for (const element of document.querySelectorAll(".wide, table")) widths.observe(element);
