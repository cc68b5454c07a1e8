// The page works without this. It tidies the address, applies filters at once, and gives graders their keys.

const address = new URL(location.href);
const base = document.body.dataset.base;
if (base && address.searchParams.has("token")) {
  address.searchParams.delete("token");
  if (!address.pathname.startsWith(base)) address.pathname = base + address.pathname;
  history.replaceState(null, "", address);
}

for (const form of document.querySelectorAll("[data-submit-on-change]")) {
  for (const select of form.querySelectorAll("select")) select.addEventListener("change", () => form.requestSubmit());
}

// A vote is final, so a key that is held down, or pressed again before the next item shows, must not cast another.
let chosen = false;
addEventListener("pageshow", () => (chosen = false));
addEventListener("keydown", (event) => {
  if (chosen || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key.toLowerCase());
  if (!control) return;
  chosen = true;
  control.classList.add("chosen");
  control.click();
});
