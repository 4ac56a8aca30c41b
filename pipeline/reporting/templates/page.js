const form = document.querySelector("#gallery form");
const cards = [...document.querySelectorAll(".card")];

function filter() {
  const wanted = [...new FormData(form)].filter(([, value]) => value);
  for (const card of cards) {
    card.hidden = wanted.some(([name, value]) => card.dataset[name] !== value);
  }
  const shown = cards.filter((card) => !card.hidden).length;
  form.querySelector("output").value = `${shown} of ${cards.length} clips`;
}
form.addEventListener("change", filter);
window.addEventListener("pageshow", filter); // The browser may have restored the choices.

for (const video of document.querySelectorAll(".card video")) {
  const bars = video.nextElementSibling.querySelectorAll("button");
  for (const bar of bars) {
    bar.addEventListener("click", () => (video.currentTime = Number(bar.value)));
  }
  video.addEventListener("timeupdate", () => {
    bars.forEach((bar, second) => bar.classList.toggle("now", second === Math.floor(video.currentTime)));
  });
}
