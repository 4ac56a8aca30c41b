// A table or figure that is wider than the screen says on which side the rest is.
for (const scroller of document.querySelectorAll(".scroll")) {
  const update = () => {
    const hiddenRight = scroller.scrollWidth - scroller.clientWidth - scroller.scrollLeft;
    scroller.parentElement.classList.toggle("more-left", scroller.scrollLeft > 1);
    scroller.parentElement.classList.toggle("more-right", hiddenRight > 1);
  };
  scroller.addEventListener("scroll", update);
  const observer = new ResizeObserver(() => requestAnimationFrame(update));
  observer.observe(scroller);
  observer.observe(scroller.firstElementChild);
}

// In one column, open figures would make the page very long.
if (matchMedia("(max-width: 50rem)").matches) {
  for (const figure of document.querySelectorAll("#figures details")) figure.open = false;
}

// A link to a closed panel opens it.
function openPanel(hash) {
  const panel = document.getElementById(hash.slice(1));
  if (panel instanceof HTMLDetailsElement) panel.open = true;
}
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", () => openPanel(link.hash));
}
openPanel(location.hash);
