// The theme follows the system's until one is chosen.

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const dark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  const offer = () => (byId("theme").textContent = dark() ? "Light theme" : "Dark theme");
  byId("theme").onclick = () => {
    root.dataset.theme = dark() ? "light" : "dark";
    offer();
  };
  system.onchange = offer;
  offer();
}

setUpTheme();
