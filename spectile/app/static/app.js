// What Shiny's controls lack: events from plain elements, a panel that folds, and a lost server.
"use strict";

const NARROW = matchMedia("(max-width: 900px)");

function send(name, value) {
  Shiny.setInputValue(name, value, { priority: "event" });
}

document.addEventListener("click", async ({ target }) => {
  const sender = target.closest("[data-input]");
  if (sender) send(sender.dataset.input, sender.dataset.value);
  if (target.closest(".reload")) location.reload();
  // In a narrow window the panel lies above the result, and would push it out of view.
  if (target.closest(".btn-primary") && NARROW.matches && document.querySelector("#queries_status .hint")) {
    document.getElementById("panel").open = false;
  }
  if (target.matches(".copy")) {
    await navigator.clipboard.writeText(target.previousElementSibling.textContent);
    target.textContent = "Copied";
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.dataset.choice) send(target.dataset.choice, target.value);
});

// A slider and the box that it moves.
document.addEventListener("input", ({ target }) => {
  if (target.dataset.moves) $(`#${target.dataset.moves}`).val(target.value).trigger("change");
});

$(document).on("shiny:inputchanged", ({ name, value }) => {
  if (name === "page") document.body.dataset.page = value;
  for (const slider of document.querySelectorAll("[data-moves]")) {
    if (slider.dataset.moves === name) slider.value = parseFloat(String(value).replace(",", "."));
  }
});

$(document).on("shiny:disconnected", () => {
  document.getElementById("lost").hidden = false;
  document.body.classList.add("disconnected");
});
