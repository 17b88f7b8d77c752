// What every page may use: sections that load by themselves, copy buttons, and tidy form URLs.
"use strict";

async function loadSection(section) {
  try {
    const answer = await fetch(section.dataset.load);
    if (answer.redirected) throw new Error("Sign in again to see this.");
    const parsed = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (!answer.ok) throw new Error(parsed.querySelector(".problem")?.textContent ?? answer.statusText);
    section.replaceChildren(...(parsed.querySelector("main") ?? parsed.body).childNodes);
    section.dispatchEvent(new CustomEvent("tunebase:loaded", { bubbles: true }));
    if (location.hash) section.querySelector(`#${CSS.escape(location.hash.slice(1))}`)?.scrollIntoView();
  } catch (error) {
    const problem = Object.assign(document.createElement("p"), { className: "problem" });
    problem.textContent = `This section did not load. ${error.message}`;
    section.replaceChildren(problem);
  }
  section.removeAttribute("aria-busy");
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

document.querySelectorAll("[data-load]").forEach(loadSection);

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
