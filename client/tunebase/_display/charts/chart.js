// Draws each <figure class="chart"> from its data-spec or data-src, with no eval and no injected style.
const dark = matchMedia("(prefers-color-scheme: dark)");
const tip = Object.assign(document.createElement("dl"), { className: "chart-tip", hidden: true });
document.body.append(tip);
addEventListener("keydown", (event) => event.key === "Escape" && (tip.hidden = true));

const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

function showTip(_handler, event, _item, value) {
  tip.hidden = value == null || value === "";
  if (tip.hidden) return;
  const rows = typeof value === "object" ? Object.entries(value) : [["", value]];
  const known = rows.filter(([, text]) => ![null, "", "null", "NaN"].includes(text));
  tip.replaceChildren(...known.flatMap(([name, text]) => [element("dt", name), element("dd", text)]));
  const beside = (at, size, room) => Math.max(0, at + 14 + size > room ? at - 14 - size : at + 14);
  tip.style.left = `${beside(event.clientX, tip.offsetWidth, innerWidth)}px`;
  tip.style.top = `${beside(event.clientY, tip.offsetHeight, innerHeight)}px`;
}

function fitted(spec, width) {
  const { fluid, dark: darkConfig } = spec.usermeta ?? {};
  const copy = structuredClone(spec);
  if (darkConfig && dark.matches) copy.config = darkConfig;
  if (fluid && width) {
    copy.width = Math.min(Math.max(width, 480), 1400);
    copy.title.limit = copy.width - 20; // A wider title would squeeze the plot.
    copy.autosize = { type: "fit-x", contains: "padding" };
  }
  return copy;
}

class Chart {
  constructor(figure) {
    this.figure = figure;
    this.box = figure.querySelector(".chart-view");
    this.queue = Promise.resolve();
    this.text = figure.dataset.spec;
    this.enqueue(() => (this.text ? this.draw() : this.load()));
    dark.addEventListener("change", () => this.enqueue(() => this.draw()));
    new ResizeObserver(() => this.enqueue(() => this.width !== this.box.clientWidth && this.draw())).observe(figure);
  }

  // One step at a time, so that a slow drawing never lands on top of a newer one.
  enqueue(step) {
    this.queue = this.queue
      .then(step)
      .catch((error) => this.say(`This chart could not be drawn. ${error.message}`))
      .finally(() => this.figure.setAttribute("aria-busy", "false"));
  }

  say(message) {
    this.figure.querySelector(".chart-status").textContent = message;
  }

  async load() {
    const started = performance.now();
    let isLive = Boolean(this.figure.dataset.refresh);
    try {
      if (this.text && document.hidden) return;
      const response = await fetch(this.figure.dataset.src, { headers: { Accept: "application/json" } });
      const text = await response.text();
      isLive &&= response.status >= 500 || (response.ok && JSON.parse(text).usermeta?.live !== false);
      if (!response.ok || response.redirected) throw new Error(refusal(response, text));
      const isNew = text !== this.text;
      this.text = text;
      if (isNew || this.hasFailed) await this.draw();
      this.hasFailed = false;
    } catch (error) {
      this.hasFailed = true;
      throw error;
    } finally {
      // A slow answer is asked for less often.
      const pause = Math.max(1000 * this.figure.dataset.refresh, 4 * (performance.now() - started));
      if (isLive) setTimeout(() => this.enqueue(() => this.load()), pause);
    }
  }

  async draw() {
    if (!this.text) return;
    const spec = JSON.parse(this.text);
    const isEmpty = Boolean(spec.usermeta?.empty);
    this.width = this.box.clientWidth;
    if (!isEmpty && !window.vegaEmbed) await import(this.figure.dataset.library);
    this.drawn?.finalize();
    this.drawn = null;
    if (isEmpty) {
      this.box.replaceChildren();
    } else {
      this.box.style.minHeight = `${this.box.offsetHeight}px`; // Or the page would jump at each update.
      this.drawn = await window.vegaEmbed(this.box, fitted(spec, this.width), {
        mode: "vega-lite",
        ast: true,
        renderer: "svg",
        actions: false,
        defaultStyle: false,
        tooltip: showTip,
      });
      this.box.style.minHeight = "";
      // The page decides where a click on a mark leads.
      this.drawn.view.addEventListener("click", (event, item) => {
        const detail = { datum: item?.datum ?? {}, inNewTab: event.ctrlKey || event.metaKey };
        this.figure.dispatchEvent(new CustomEvent("tunebase:picked", { bubbles: true, detail }));
      });
    }
    this.box.tabIndex = this.box.scrollWidth > this.box.clientWidth ? 0 : -1;
    this.figure.querySelector("figcaption").textContent = isEmpty ? "" : (spec.description ?? "");
    this.say(isEmpty ? spec.description : "");
  }
}

function refusal(response, text) {
  if (response.redirected || response.status === 401) return "Sign in again.";
  try {
    return JSON.parse(text).detail;
  } catch {
    return `The server answered ${response.status}.`;
  }
}

// Sections that load by themselves bring their charts later.
const started = new WeakSet();
function startAll() {
  for (const figure of document.querySelectorAll("figure.chart")) {
    if (!started.has(figure)) started.add(figure), new Chart(figure);
  }
}
new MutationObserver(startAll).observe(document.body, { childList: true, subtree: true });
startAll();
