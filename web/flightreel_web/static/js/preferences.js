// Theme, times and shortcuts: chosen in the header, remembered by this browser.

const form = document.getElementById("preferences");
const page = document.documentElement;

export const preference = (name) => form.elements[name].value;

// The theme is a cookie, so that the server can send each page already in it.
function rememberTheme(theme) {
  page.dataset.theme = theme;
  document.cookie = `flightreel_theme=${theme}; path=${page.dataset.root}; max-age=31536000; samesite=lax`;
}

form.elements.theme.value = page.dataset.theme ?? "system";
for (const name of ["time", "keys"]) {
  form.elements[name].value = localStorage.getItem(`flightreel.${name}`) ?? preference(name);
}

form.addEventListener("change", ({ target }) => {
  if (target.name === "theme") rememberTheme(target.value);
  else localStorage.setItem(`flightreel.${target.name}`, target.value);
  document.dispatchEvent(new Event("preferences"));
});
