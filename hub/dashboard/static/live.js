// Keeps the live page fresh, and says so when it cannot.
const EVERY_MS = 5000;

async function refresh() {
  const stale = document.getElementById("stale");
  try {
    const response = await fetch(location.pathname, { signal: AbortSignal.timeout(2 * EVERY_MS) });
    if (response.redirected) return location.assign(response.url); // the session has ended
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
    const shown = document.getElementById("live");
    fresh.querySelector("details")?.toggleAttribute("open", !!shown.querySelector("details[open]"));
    const focused = shown.querySelector("a:focus")?.href;
    shown.replaceWith(fresh);
    [...fresh.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
    stale.hidden = true;
  } catch {
    stale.hidden = false;
  }
  setTimeout(refresh, EVERY_MS);
}

setTimeout(refresh, EVERY_MS);
