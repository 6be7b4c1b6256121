import { createColors } from "picocolors";

export const plain = createColors(false);

/** Types `script`, in which `<name>` is a chord, and gives the last key's outcome. */
export function type(editor, script) {
  const keys = [...script.matchAll(/<([^>]+)>|./gsu)];
  return keys.map(([text, name]) => editor.press(name ? { name, text: "" } : { name: "text", text })).at(-1);
}

export function view(editor, columns = 40, maxRows = 10) {
  return editor.view("> ", columns, maxRows, plain);
}

export async function until(condition) {
  while (!condition()) await Bun.sleep(5);
}
