"use strict";
// Every figure was worked out beforehand, so this only chooses which to show.
const slider = document.getElementById("slider");
if (slider) {
  const stops = JSON.parse(slider.dataset.stops);
  const input = document.getElementById("threshold");
  const point = document.getElementById("point");
  input.addEventListener("input", () => {
    const stop = stops[Math.round(input.valueAsNumber * (stops.length - 1))];
    for (const cell of slider.querySelectorAll("[data-cell]")) cell.textContent = stop[cell.dataset.cell];
    point.setAttribute("cx", stop.x);
    point.setAttribute("cy", stop.y);
  });
}
