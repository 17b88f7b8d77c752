// A click on the heat map opens the page of that shape, with the cell's config picked out.
"use strict";

document.getElementById("heatmap")?.addEventListener("tunebase:picked", ({ currentTarget, detail }) => {
  const { problem, config_hash: config } = detail.datum;
  if (!problem) return;
  const address = new URL(`/problems/${problem}${currentTarget.dataset.query}`, location.href);
  if (config) address.searchParams.set("config", config);
  if (detail.inNewTab) open(address);
  else location.assign(address);
});
