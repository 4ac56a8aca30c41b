// The user's words reach the page only as text, never as HTML.
const CARDS_AT_ONCE = matchMedia("(max-width: 50rem)").matches ? 4 : 8;
const FILTERS = ["action", "adverb", "verdict"];
const RESULTS = { mistakes: "Mistakes", right: "Right", "action-only": "Action-only" };

const runs = JSON.parse(document.getElementById("runs").textContent);
const gallery = document.getElementById("gallery");
const menus = gallery.querySelector("form").elements;
const shelf = gallery.querySelector(".cards");
const [clear, showMore, worst, about] = ["clear", "show-more", "worst", "about"].map((id) =>
  document.getElementById(id),
);
let matches = [];

const keyOf = (run) => `${run.regime}/${run.method}`;
const resultOf = (card) => (card.verdict in RESULTS ? card.verdict : "mistakes");
const distinct = (values) => [...new Set(values)].filter(Boolean);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

function addAttention(bars, video, shares) {
  const highest = Math.max(...shares) || 1;
  shares.forEach((share, second) => {
    const title = `Second ${second}: ${Math.round(100 * share)}%`;
    const bar = element("button", { type: "button", title, onclick: () => (video.currentTime = second) });
    bar.style.setProperty("--share", `${Math.round((100 * share) / highest)}%`);
    video.addEventListener("timeupdate", () => {
      bar.classList.toggle("now", second === Math.floor(video.currentTime));
    });
    bars.append(bar);
  });
}

function factsOf(card) {
  if (!card.adverb) return { Label: "none" };
  const facts = { Label: card.adverb, Prediction: card.predicted ?? "none" };
  if (!card.predicted) return facts;
  if ("confidence" in card) facts.Confidence = `${Math.round(100 * card.confidence)}%`;
  else if ("margin" in card) facts.Margin = card.margin.toFixed(3);
  else facts.Confidence = "not given";
  return facts;
}

function cardOf(card) {
  const article = gallery.querySelector("template").content.firstElementChild.cloneNode(true);
  const part = (selector) => article.querySelector(selector);
  const video = part("video");
  article.dataset.verdict = card.verdict;
  if (card.video) video.src = `gallery/${card.video}`;
  part(card.video ? ".no-video" : "video").remove();
  addAttention(part(".attention"), video, card.attention ?? []);
  part(".action").textContent = card.action;
  part(".verdict").textContent = card.verdict;
  for (const [name, value] of Object.entries(factsOf(card))) {
    part("dl").append(element("dt", { textContent: name }), element("dd", { textContent: value }));
  }
  if (card.caption) part("q").textContent = card.caption;
  else part("q").remove();
  for (const [adverb, value, threshold] of card.pseudo_labels ?? []) {
    const textContent = `${adverb} ${value.toFixed(2)}`;
    const className = value > threshold ? "above" : "below";
    part("ul").append(element("li", { textContent, className, title: `Threshold ${threshold.toFixed(2)}` }));
  }
  part(".note").textContent = card.clip_id;
  return article;
}

function addCards() {
  const shown = shelf.children.length;
  shelf.append(...matches.slice(shown, shown + CARDS_AT_ONCE).map(cardOf));
  showMore.hidden = shelf.children.length === matches.length;
  gallery.querySelector("output").value = matches.length
    ? `Showing ${shelf.children.length} of ${matches.length}`
    : "No clip on this page matches these filters.";
}

function fillMenus(run, filters) {
  const tasks = distinct(runs.map((other) => other.task));
  menus.task.replaceChildren(...tasks.map((task) => new Option(task, task, false, task === run.task)));
  menus.method.replaceChildren();
  for (const other of runs.filter(({ task }) => task === run.task)) {
    const title = `${other.title}${other.saved ? ", saved" : ""} (${other.labels})`;
    menus.method.append(new Option(title, keyOf(other)));
  }
  menus.method.value = keyOf(run);
  for (const name of FILTERS) {
    const titleOf = (value) => (name === "verdict" ? RESULTS[value] : value);
    const present = run.cards.map((card) => (name === "verdict" ? resultOf(card) : card[name]));
    const options = distinct([...present, filters[name]]).sort().map((value) => new Option(titleOf(value), value));
    menus[name].replaceChildren(new Option("All", ""), ...options);
    menus[name].value = filters[name] ?? "";
  }
}

function show(run, filters = {}) {
  fillMenus(run, filters);
  const wanted = FILTERS.filter((name) => filters[name]);
  clear.disabled = !wanted.length;
  about.textContent = run.note;
  const buttons = run.worst.map(({ adverb, mistakes, rows }) =>
    element("button", {
      type: "button",
      textContent: `${adverb}: ${mistakes} of ${rows} missed`,
      onclick: () => show(run, { adverb, verdict: "mistakes" }),
    }),
  );
  worst.replaceChildren(buttons.length ? "Worst adverbs " : "This method made no mistakes.", ...buttons);
  matches = run.cards.filter((card) =>
    wanted.every((name) => filters[name] === (name === "verdict" ? resultOf(card) : card[name])),
  );
  shelf.replaceChildren();
  addCards();
}

// Another task may lack the regime, or the method too.
function findRun(task, key) {
  const ofTask = runs.filter((run) => run.task === task);
  const sameMethod = ofTask.filter((run) => key.endsWith(`/${run.method}`));
  return sameMethod.find((run) => keyOf(run) === key) ?? sameMethod[0] ?? ofTask[0];
}
const chosenRun = () => findRun(menus.task.value, menus.method.value);

gallery.querySelector("form").addEventListener("change", () => {
  show(chosenRun(), Object.fromEntries(FILTERS.map((name) => [name, menus[name].value])));
});
clear.addEventListener("click", () => show(chosenRun()));
showMore.addEventListener("click", addCards);
for (const link of document.querySelectorAll("a[data-run]")) {
  const { task, run, verdict } = link.dataset;
  link.addEventListener("click", () => show(findRun(task, run), { verdict }));
}
if (runs.length) show(runs.find((run) => run.saved));
