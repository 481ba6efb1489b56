// Pointing and zooming in a mirror plot.
"use strict";

// The pointer, in shares of the picture, with the panel that it is in or nearest to.
function locate(plot, event) {
  const frame = plot.getBoundingClientRect();
  const y = (event.clientY - frame.top) / frame.height;
  plot.panels ??= JSON.parse(plot.dataset.panels);
  const panel = plot.panels.find(({ box }) => y < box[3]) ?? plot.panels.at(-1);
  const x = Math.min(Math.max((event.clientX - frame.left) / frame.width, panel.box[0]), panel.box[2]);
  return { x, y, panel };
}

function place(element, shares) {
  element.style.display = shares ? "block" : "none";
  for (const [side, share] of Object.entries(shares ?? {})) element.style[side] = `${100 * share}%`;
}

function point(plot, { x, y, panel }) {
  const axis = (panel.box[1] + panel.box[3]) / 2;
  const distance = (peak) => Math.abs(peak[0] - x) + Math.abs(peak[1] - y) / 20;
  const [peak] = panel.peaks
    .filter((peak) => Math.abs(peak[0] - x) < 0.012 && peak[1] < axis === y < axis)
    .sort((a, b) => distance(a) - distance(b));
  const tip = plot.querySelector(".tip");
  for (const mark of [tip, plot.querySelector(".spot")]) place(mark, peak && { left: peak[0], top: peak[1] });
  tip.textContent = peak?.[2] ?? "";
  tip.classList.toggle("leftward", x > 0.6);
}

let drag = null;

document.addEventListener("pointerdown", (event) => {
  const plot = event.target.closest(".mirror");
  if (plot && event.button === 0) drag = { plot, from: locate(plot, event).x };
});

document.addEventListener("pointermove", (event) => {
  const plot = drag?.plot ?? event.target.closest?.(".mirror");
  if (!plot) return;
  const at = locate(plot, event);
  point(plot, at);
  if (drag) place(plot.querySelector(".band"), { left: Math.min(at.x, drag.from), width: Math.abs(at.x - drag.from) });
});

document.addEventListener("pointerup", (event) => {
  if (!drag) return;
  const { plot, from } = drag;
  const { x, panel: { box, span } } = locate(plot, event);
  const mz = (share) => span[0] + ((share - box[0]) / (box[2] - box[0])) * (span[1] - span[0]);
  drag = null;
  place(plot.querySelector(".band"), null);
  if (Math.abs(x - from) > 0.008) send(plot.dataset.zoom, [mz(from), mz(x)]);
});

document.addEventListener("dblclick", ({ target }) => {
  const plot = target.closest(".mirror");
  if (plot) send(plot.dataset.zoom, []);
});
