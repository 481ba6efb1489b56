// The controls of this tab, kept across reloads. One of them is the key to its workspace.
// The tab's own storage is closed to other tabs, and to other ports of the same machine.
"use strict";

const CONTROLS = ":is(input, select, textarea)[id]:not([data-shiny-no-bind-input], [type=radio])";

function remember() {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const valueOf = (control) => (control.type === "checkbox" ? control.checked : control.value);
  const state = {
    values: all(CONTROLS).map((control) => [control.id, valueOf(control)]),
    radios: all("[type=radio]:checked").map((radio) => [radio.name, radio.value]),
    open: all("details[id][open]").map((details) => details.id),
    page: document.querySelector("#page .active").dataset.value,
  };
  sessionStorage.setItem("controls", JSON.stringify(state));
}

// This runs before Shiny starts, so the server never sees the defaults in between.
function restore({ values = [], radios = [], open = ["panel"], page }) {
  for (const [id, value] of values) {
    const control = document.getElementById(id);
    if (control?.type === "checkbox") control.checked = value;
    else if (control && (!control.options || [...control.options].some((o) => o.value === value))) control.value = value;
  }
  for (const [name, value] of radios) {
    for (const radio of document.getElementsByName(name)) radio.checked = radio.value === value;
  }
  for (const details of document.querySelectorAll("details[id]")) details.open = open.includes(details.id);
  const tab = [...document.querySelectorAll("#page [data-value]")].find((tab) => tab.dataset.value === page);
  if (tab) bootstrap.Tab.getOrCreateInstance(tab).show();
  document.body.dataset.page = page ?? "";
}

restore(JSON.parse(sessionStorage.getItem("controls") ?? "{}"));
addEventListener("pagehide", remember);
$(document).on("change shown.bs.tab", remember);
