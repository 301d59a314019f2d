
// A click on a heading sorts its table, numbers descending and text ascending. A second reverses it.
for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const table = heading.closest("table");
    const cell = (row) => row.cells[heading.cellIndex];
    const rows = [...table.tBodies[0].rows];
    const numeric = "number" in cell(rows[0]).dataset;
    const ascending = heading.ariaSort ? heading.ariaSort === "descending" : !numeric;
    const compare = numeric
      ? (a, b) => cell(a).dataset.number - cell(b).dataset.number
      : (a, b) => cell(a).textContent.localeCompare(cell(b).textContent);
    rows.sort(ascending ? compare : (a, b) => compare(b, a));
    table.tBodies[0].append(...rows);
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = ascending ? "ascending" : "descending";
  });
}

// A trace's link opens its waterfall, and moves the keyboard focus to it.
function reveal(hash) {
  const request = document.getElementById(hash.slice(1));
  if (request instanceof HTMLDetailsElement) {
    request.open = true;
    setTimeout(() => request.querySelector("summary").focus());
  }
}
for (const link of document.querySelectorAll("a.trace")) {
  link.addEventListener("click", () => reveal(link.hash));
}
reveal(location.hash);
