// Keeps the parts marked data-live fresh, says so when it cannot, and sends no form twice.
const EVERY_MS = 5000;
const BUSY_EVERY_MS = 1000; // while something marked data-busy is on the page

// A page that answers a form directly becomes a plain one, so that reloading it sends nothing.
if (document.body.dataset.reloads) history.replaceState(null, "", document.body.dataset.reloads);
addEventListener("pageshow", (event) => event.persisted && location.reload());
addEventListener("submit", (event) => {
  if (event.target.dataset.sent) event.preventDefault();
  event.target.dataset.sent = "yes";
  setTimeout(() => delete event.target.dataset.sent, EVERY_MS);
});

function replace(shown, fresh) {
  // What the admin is in the middle of stays put.
  if (shown.querySelector(":popover-open, :active, input:focus")) return;
  const folds = fresh.querySelectorAll("details");
  shown.querySelectorAll("details").forEach((each, at) => folds[at]?.toggleAttribute("open", each.open));
  const name = (control) => control && (control.href ?? control.form?.action);
  const focused = name(shown.querySelector(":focus"));
  shown.replaceWith(fresh);
  if (focused) [...fresh.querySelectorAll("a, button")].find((each) => name(each) === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const stale = document.getElementById("stale");
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(2 * EVERY_MS) });
    if (response.redirected) return location.assign(response.url); // the session has ended
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const shown of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(shown.id);
      if (!fresh) throw new Error(response.statusText);
      replace(shown, fresh);
    }
    stale.hidden = true;
  } catch {
    stale.hidden = false;
  }
  schedule();
}

function schedule() {
  setTimeout(refresh, document.querySelector("[data-busy]") ? BUSY_EVERY_MS : EVERY_MS);
}

if (document.querySelector("[data-live]")) schedule();
