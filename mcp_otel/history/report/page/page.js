
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const form = document.forms[0];
const { server: menu, search } = form.elements;
const counts = JSON.parse(document.getElementById("counts").textContent);
const serverNumbers = new Map([...menu.options].map((option) => [option.value, option.index - 1]));
const items = all("[data-servers]");
const lists = all("[data-list]");
const formatted = (number) => number.toLocaleString("en");
const folded = (text) => text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();

// Filters

const texts = new Map();
function searchedText(item) {
  if (!texts.has(item)) {
    const parts = item.cells ? all(".name, .prose, .trace", item) : all(":scope > :not(code, p[id])", item);
    texts.set(item, folded(parts.map((part) => part.textContent).join(" ") || item.textContent));
  }
  return texts.get(item);
}

function narrow() {
  const wanted = folded(search.value);
  const isOfServer = (numbers) => !menu.value || numbers.split(" ").includes(`${menu.selectedIndex - 1}`);
  const matches = (item) => isOfServer(item.dataset.servers) && (!wanted || searchedText(item).includes(wanted));
  // A tool is found by its name, and by any row that is about it, such as that of a cause.
  const key = (item) => `${item.dataset.servers} ${item.dataset.tool}`;
  const tools = new Set(items.filter((item) => item.cells && matches(item)).map(key));
  const byTool = new Set(all("#tools [data-tool], #latency [data-tool]"));
  for (const item of items) item.hidden = !(matches(item) || (byTool.has(item) && tools.has(key(item))));
  for (const tool of all("#latency [data-tool]:not([hidden])").slice(8)) tool.hidden = true;
  const isLeft = ([server, tool]) => {
    const number = `${serverNumbers.get(server)}`;
    return isOfServer(number) && (tools.has(`${number} ${tool}`) || folded(`${server} ${tool}`).includes(wanted));
  };
  recount(counts.tools.filter(isLeft), counts.unfinished.filter(isLeft));
  for (const part of all("section, .quiet, .charts")) {
    part.hidden = part.querySelector("[data-servers]") && !part.querySelector("[data-servers]:not([hidden])");
  }
  for (const link of all("nav a")) link.hidden = document.getElementById(link.hash.slice(1)).hidden;
  for (const figure of all('[data-outcome=""]')) figure.hidden = Boolean(menu.value || wanted);
  lists.forEach(shorten);
  const words = [menu.value && `server “${menu.value}”`, wanted && `“${search.value.trim()}”`].filter(Boolean);
  const lead = items.some((item) => !item.hidden) ? "Showing only what matches" : "Nothing matches";
  document.getElementById("narrowed").textContent = words.length ? `${lead} ${words.join(" and ")}.` : "";
}

// The headline figures and the chart of calls are added up from the tools that are left.
function recount(tools, unfinished) {
  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
  const bars = all("#calls .plot > div");
  const heights = bars.map(() => counts.outcomes.map(() => 0));
  for (const [bar, outcome, count] of tools.flatMap((tool) => tool[2])) heights[bar][outcome] += count;
  bars.forEach((bar, place) => all("i", bar).forEach((part, outcome) => {
    part.style.setProperty("--count", heights[place][outcome]);
    part.title = part.title.replace(/\d+(?= \w+$)/, heights[place][outcome]);
  }));
  for (const label of all("#calls .tallest")) {
    const tallest = Math.max(1, ...heights.map(sum));
    label.textContent = formatted(tallest);
    label.parentElement.style.setProperty("--tallest", tallest);
  }
  const totals = Object.fromEntries(counts.outcomes.map((word, place) => [word, sum(heights.map((bar) => bar[place]))]));
  totals.unfinished = sum(unfinished.map((tool) => tool[2]));
  totals.all = sum(Object.values(totals));
  for (const figure of all('[data-outcome]:not([data-outcome=""])')) {
    const word = figure.dataset.outcome;
    const total = totals[word];
    figure.lastChild.textContent = formatted(total);
    figure.lastChild.className = total ? word : "";
    if (word === "all") figure.firstChild.textContent = total === 1 ? "tool call" : "tool calls";
  }
}

function readAddress() {
  const query = new URLSearchParams(location.search);
  menu.value = serverNumbers.has(query.get("server")) ? query.get("server") : "";
  search.value = query.get("search") ?? "";
  narrow();
}

function writeAddress() {
  const address = new URL(location);
  address.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  narrow();
  if (targetOf(address.hash)?.closest("[hidden]")) address.hash = "";
  history.replaceState(history.state, "", address);
}

// Long lists show their first items, and a button for the rest.

const buttons = new Map(lists.map((list) => {
  const button = Object.assign(document.createElement("button"), { className: "rest" });
  button.addEventListener("click", () => focusOn(showAll(list)));
  (list.closest(".table") ?? list).after(button);
  return [list, button];
}));

function shorten(list) {
  const shown = [...list.children].filter((item) => !item.hidden);
  shown.forEach((item, place) => item.classList.toggle("beyond", place >= list.dataset.list));
  buttons.get(list).hidden = shown.length <= list.dataset.list;
  buttons.get(list).textContent = `Show all ${formatted(shown.length)}`;
}

function showAll(list) {
  const next = list.querySelector(".beyond:not([hidden])");
  list.dataset.list = Infinity;
  shorten(list);
  return next;
}

// A click on a heading sorts its table, numbers descending and text ascending. A second reverses it.

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const cell = (row) => row.cells[heading.cellIndex];
  const rows = [...body.rows];
  const numeric = rows.some((row) => "number" in cell(row).dataset);
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : !numeric;
  const collator = new Intl.Collator(undefined, { numeric: true });
  const compare = numeric
    ? (a, b) => (cell(a).dataset.number ?? 0) - (cell(b).dataset.number ?? 0)
    : (a, b) => collator.compare(cell(a).textContent, cell(b).textContent);
  body.append(...rows.sort(ascending ? compare : (a, b) => compare(b, a)));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
  shorten(body);
}

for (const heading of all("th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.addEventListener("click", () => sortBy(heading));
  heading.append(button);
}

// A link uncovers its target and takes the focus there. Going back returns the focus to the link.

const links = all('a[href^="#"]');
const targetOf = (hash) => document.getElementById(hash.slice(1));

function focusOn(target) {
  const element = target.closest("details")?.querySelector("summary") ?? target;
  if (element.tabIndex < 0) element.tabIndex = -1;
  // The browser moves the focus itself after a jump, so this waits for it.
  setTimeout(() => element.focus({ preventScroll: true }));
}

function uncover(target) {
  if (target.closest("[hidden]")) {
    form.reset();
    writeAddress();
  }
  if (target.closest(".beyond")) showAll(target.closest("[data-list]"));
  target.closest("details")?.setAttribute("open", "");
}

function arrive() {
  readAddress();
  const link = links[history.state?.link];
  const target = link ?? targetOf(location.hash);
  if (!target) return;
  uncover(target);
  if (link) return setTimeout(() => link.focus());
  target.scrollIntoView();
  focusOn(target);
}

links.forEach((link, number) => link.addEventListener("click", () => {
  history.replaceState(link.hash === location.hash ? null : { link: number }, "");
  uncover(targetOf(link.hash));
  focusOn(targetOf(link.hash));
}));
addEventListener("popstate", arrive);
form.addEventListener("input", writeAddress);
form.addEventListener("submit", (event) => event.preventDefault());
form.hidden = !items.length;
document.documentElement.className = "";
arrive();
