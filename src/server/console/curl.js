// Shows a call as a command that can be pasted into a shell. The key itself is never shown.
import { spell } from "./api.js";
import { button, el } from "./dom.js";
import { currentKey } from "./key.js";

export function quoted(word) {
  return /^[\w./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function commandBox(command) {
  const code = el("code", {}, command);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(command);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected"; // Only a secure page has the clipboard.
    }
  });
  return el("div", { class: "command" }, code, copy);
}

export function curlBox(call) {
  const { url, method, headers, body } = spell(call);
  const words = ["curl", quoted(url)];
  if (method !== (body ? "POST" : "GET")) words.push("-X", method);
  if (currentKey()) words.push("-H", '"Authorization: Bearer $CISTERN_API_KEY"');
  for (const [name, value] of Object.entries(headers)) words.push("-H", `'${name}: ${value}'`);
  if (body) words.push("-d", quoted(body));
  return commandBox(words.join(" "));
}
