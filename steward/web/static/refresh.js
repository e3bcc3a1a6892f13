// Keeps the elements marked data-live up to date. A form that takes input is never inside one.
const seconds = Number(document.currentScript.dataset.seconds);
const regions = (page) => [...page.querySelectorAll("[data-live]")];
const shown = new Map(regions(document).map((region) => [region.id, region.innerHTML]));
const CONTROLS = "a, button, summary";
let timer;

function replace(region, fresh) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(region, true);
  if (shown.get(region.id) === fresh.innerHTML || isSelected) return;
  shown.set(region.id, fresh.innerHTML);
  const focused = region.contains(document.activeElement) && document.activeElement.outerHTML;
  for (const fold of region.querySelectorAll("details[id][open]")) {
    fresh.querySelector(`#${fold.id}`)?.setAttribute("open", "");
  }
  region.replaceChildren(...fresh.childNodes);
  const controls = [...region.querySelectorAll(CONTROLS)];
  controls.find((each) => each.outerHTML === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  if (document.hidden) return;
  let isCurrent = false;
  try {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(20_000) });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    if ((isCurrent = answer.ok)) {
      for (const fresh of regions(page)) replace(document.getElementById(fresh.id), fresh);
    }
  } catch {
    isCurrent = false;
  }
  document.getElementById("out-of-date").hidden = isCurrent;
  clearTimeout(timer);
  timer = setTimeout(refresh, seconds * 1000);
}

timer = setTimeout(refresh, seconds * 1000);
document.addEventListener("visibilitychange", refresh);
