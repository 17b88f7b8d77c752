// What every page may use: sections that load and update by themselves, copy buttons, and tidy form URLs.
"use strict";

async function fetchSection(address) {
  const answer = await fetch(address);
  if (answer.redirected) throw Object.assign(new Error("Sign in again to see this."), { isFinal: true });
  const parsed = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (answer.ok) return parsed.querySelector("main") ?? parsed.body;
  const message = parsed.querySelector(".problem")?.textContent ?? answer.statusText;
  throw Object.assign(new Error(message), { isFinal: answer.status < 500 && answer.status !== 429 });
}

function problem(textContent) {
  return Object.assign(document.createElement("p"), { className: "problem", textContent });
}

// Keeps what the reader had opened, focused or scrolled to, by its place in the section.
function fill(section, content) {
  const all = (selector) => [...section.querySelectorAll(selector)];
  const focusable = "a, button, summary, [tabindex]";
  const opened = all("details").map((each) => each.open);
  const scrolled = all(".scroll").map((each) => each.scrollLeft);
  const focused = all(focusable).indexOf(document.activeElement);
  section.replaceChildren(...content.childNodes);
  all("details").forEach((each, place) => (each.open = opened[place] ?? each.open));
  all(".scroll").forEach((each, place) => (each.scrollLeft = scrolled[place] ?? 0));
  all(focusable)[focused]?.focus({ preventScroll: true });
  section.dispatchEvent(new CustomEvent("tunebase:loaded", { bubbles: true }));
}

async function loadSection(section) {
  try {
    fill(section, await fetchSection(section.dataset.load));
    if (location.hash) section.querySelector(`#${CSS.escape(location.hash.slice(1))}`)?.scrollIntoView();
  } catch (error) {
    section.replaceChildren(problem(`This section did not load. ${error.message}`));
  }
  section.removeAttribute("aria-busy");
}

// Asks for a small section again and again, and reloads the others only when its version has changed.
async function watch(watched) {
  const versionIn = (parent) => parent.querySelector("[data-version]").dataset.version;
  const stalled = problem("");
  let took = 0;
  while (watched.querySelector("[data-live]")) {
    // A slow answer is asked for less often.
    await new Promise((resume) => setTimeout(resume, Math.max(1000 * watched.dataset.every, 4 * took)));
    if (document.hidden) continue;
    const started = Date.now();
    try {
      const latest = await fetchSection(watched.dataset.watch);
      const sections = versionIn(latest) === versionIn(watched) ? [] : [...document.querySelectorAll("[data-load]")];
      const contents = await Promise.all(sections.map((each) => fetchSection(each.dataset.load)));
      sections.forEach((each, place) => fill(each, contents[place]));
      fill(watched, latest);
    } catch (error) {
      stalled.textContent = `This page is not being updated. ${error.message}`;
      watched.append(stalled);
      if (error.isFinal) return;
    }
    took = Math.min(Date.now() - started, 15_000);
  }
}

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    // Plain HTTP has no clipboard API.
    const field = Object.assign(document.createElement("textarea"), { value: button.dataset.copy });
    button.after(field);
    field.select();
    document.execCommand("copy");
    field.remove();
    button.focus();
  }
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

Promise.all([...document.querySelectorAll("[data-load]")].map(loadSection)).then(() =>
  document.querySelectorAll("[data-watch]").forEach(watch),
);

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-copy]");
  if (button) copy(button);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
});

document.addEventListener("formdata", ({ formData }) => {
  for (const name of new Set(formData.keys())) {
    if (formData.getAll(name).every((value) => value === "")) formData.delete(name);
  }
});
