const player = document.querySelector(".player");
const video = player.querySelector("video");
const timeline = document.querySelector(".timeline");
const playhead = timeline.querySelector(".playhead");
const stops = JSON.parse(player.dataset.stops);

// The number of the stop whose time, x or seek is nearest to a value.
const nearest = (values, value) =>
  values.reduce((best, x, i) => (Math.abs(x - value) < Math.abs(values[best] - value) ? i : best), 0);

function seek(stop) {
  video.currentTime = stops.seek[stop];
  video.scrollIntoView({ block: "nearest" });
}

function movePlayhead() {
  const x = `${stops.x[nearest(stops.seek, video.currentTime)]}%`;
  playhead.setAttribute("x1", x);
  playhead.setAttribute("x2", x);
}

function connect() {
  document.body.classList.add("playable");
  video.addEventListener("timeupdate", movePlayhead);
  timeline.addEventListener("click", (click) => {
    if (click.target.closest("a")) return;
    const { left, width } = timeline.getBoundingClientRect();
    seek(nearest(stops.x, (100 * (click.clientX - left)) / width));
  });
  for (const row of document.querySelectorAll("[data-time]")) {
    const show = () => seek(nearest(stops.time, Number(row.dataset.time)));
    row.tabIndex = 0;
    row.addEventListener("click", show);
    row.addEventListener("keydown", (press) => press.key === "Enter" && show());
  }
}

const withdraw = () => player.classList.add("missing");

// The video may have loaded, or failed to, before this script ran.
if (video.readyState) connect();
else if (video.error) withdraw();
else video.addEventListener("loadedmetadata", connect, { once: true });
video.addEventListener("error", withdraw);
