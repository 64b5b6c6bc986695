// Keeps the status up to date, and leaves the form and its answer alone.

const REFRESH_EVERY_MS = 10_000;
// Longer than the server takes to report that Cassandra or Kafka is away.
const PATIENCE_MS = 30_000;

/**
 * @param {Document} page
 * @param {string} selector
 * @returns {Element}
 */
function part(page, selector) {
  const found = page.querySelector(selector);
  if (!found) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * Fetches this page without the key that was looked up.
 * @returns {Promise<Document>}
 */
async function fetchPage() {
  const address = new URL(location.origin + location.pathname);
  const table = new URLSearchParams(location.search).get("table");
  if (table !== null) address.searchParams.set("table", table);
  const reply = await fetch(address, { headers: { accept: "text/html" }, signal: AbortSignal.timeout(PATIENCE_MS) });
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

/**
 * An old verdict must not pass for the present one.
 * @returns {void}
 */
function showSilence() {
  const headline = "The server does not answer, so this status is out of date";
  part(document, "#live").classList.add("stale");
  part(document, "#verdict").className = "trouble";
  part(document, "#verdict h1").textContent = headline;
  document.title = `${headline} · lastword`;
}

/** @returns {Promise<void>} */
async function refresh() {
  try {
    const fresh = await fetchPage();
    part(document, "#live").replaceWith(part(fresh, "#live"));
    document.title = fresh.title;
  } catch {
    showSilence();
  }
  refreshLater();
}

/** @returns {void} */
function refreshLater() {
  if (part(document, "#live").hasAttribute("data-refreshes")) setTimeout(refresh, REFRESH_EVERY_MS);
}

refreshLater();
