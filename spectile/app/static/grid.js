// Tables: the chosen row, the arrow keys, and staying in place when the server draws one anew.
"use strict";

let activeSheet = null; // the one that was last used, and that the arrow keys move in

function mark(row) {
  row.parentNode.querySelector(".chosen")?.classList.remove("chosen");
  row.classList.add("chosen");
}

function reveal(rows) {
  const row = rows.querySelector(".chosen");
  if (!row) return;
  const top = row.offsetTop - rows.querySelector("thead").offsetHeight;
  const bottom = row.offsetTop + row.offsetHeight - rows.clientHeight;
  rows.scrollTop = Math.min(Math.max(rows.scrollTop, bottom), top);
}

for (const kind of ["click", "focusin"]) {
  document.addEventListener(kind, ({ target }) => {
    activeSheet = target.closest?.(".sheet") ?? null;
    const row = target.closest?.(".rows tr[data-input]");
    if (row) mark(row);
  });
}

document.addEventListener("keydown", (event) => {
  const rows = activeSheet?.querySelector(".rows");
  const row = rows?.querySelector(".chosen");
  if (!row || !["ArrowDown", "ArrowUp"].includes(event.key)) return;
  event.preventDefault();
  const next = event.key === "ArrowDown" ? row.nextElementSibling : row.previousElementSibling;
  if (next) {
    mark(next);
    reveal(rows);
    send(next.dataset.input, next.dataset.value);
  } else if (event.key === "ArrowDown") {
    activeSheet.querySelector(".next")?.click();
  } else if (activeSheet.querySelector(".previous:enabled")) {
    send(`${rows.dataset.grid}_step_back`, 1);
  }
});

for (const sheet of document.querySelectorAll(".sheet")) {
  let left = 0;
  $(sheet).on("shiny:value", () => (left = sheet.querySelector(".rows")?.scrollLeft ?? 0));
  new MutationObserver(() => {
    const rows = sheet.querySelector(".rows");
    if (!rows) return;
    rows.scrollLeft = left;
    reveal(rows);
    if (sheet === activeSheet && document.activeElement === document.body) rows.focus({ preventScroll: true });
  }).observe(sheet, { childList: true, subtree: true });
}
