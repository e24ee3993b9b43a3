const collator = new Intl.Collator("en", { numeric: true });

// The number that a cell starts with. A miss is infinite, and a cell with no value gives NaN.
function numberIn(text) {
  return /^(∞|never)/.test(text) ? Infinity : parseFloat(text.replace(/^≤ |,/g, ""));
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const texts = new Map([...body.rows].map((row) => [row, row.cells[heading.cellIndex].textContent]));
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

for (const heading of document.querySelectorAll("th")) heading.addEventListener("click", () => sortBy(heading));
