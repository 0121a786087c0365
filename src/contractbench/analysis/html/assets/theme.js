// The theme follows the system's until one is chosen. The browser keeps the choice, so a link doesn't impose it.

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const dark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);

  function apply(theme) {
    if (theme) root.dataset.theme = theme;
    byId("theme").textContent = dark() ? "Light theme" : "Dark theme";
  }

  byId("theme").onclick = () => {
    apply(dark() ? "light" : "dark");
    keep("localStorage", "theme", root.dataset.theme);
  };
  system.onchange = () => apply();
  apply(kept("localStorage", "theme"));
}

setUpTheme();
