// The daemon's key: asked for when a request is refused, and kept for the life of the tab.

const dialog = document.getElementById("key-dialog");
const input = dialog.querySelector("input");
const changeButton = document.getElementById("change-key");
let asking;

export const currentKey = () => sessionStorage.getItem("key");

/** Resolves to whether a key was given. Requests that are refused together share one prompt. */
export function askForKey({ refused }) {
  asking ??= new Promise((resolve) => {
    document.getElementById("key-refused").hidden = !refused;
    dialog.returnValue = "";
    dialog.onclose = () => {
      const given = dialog.returnValue === "use";
      if (given) sessionStorage.setItem("key", input.value.trim());
      input.value = "";
      changeButton.hidden = !currentKey();
      asking = null;
      resolve(given);
    };
    dialog.showModal();
  });
  return asking;
}

changeButton.hidden = !currentKey();
changeButton.addEventListener("click", () => askForKey({ refused: false }));
