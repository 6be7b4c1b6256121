import type { Key } from "./keys.ts";

const BY_CODE: Record<number, string> = {
  8: "backspace",
  9: "tab",
  10: "newline",
  13: "enter",
  27: "escape",
  127: "backspace",
};
const BY_LETTER: Record<string, string> = { A: "up", B: "down", C: "right", D: "left", H: "home", F: "end" };
const BY_NUMBER: Record<number, string> = {
  1: "home",
  3: "delete",
  4: "end",
  5: "pageup",
  6: "pagedown",
  7: "home",
  8: "end",
};
const FIXED: Record<string, string> = { "[Z": "shift+tab", OM: "enter", Oc: "ctrl+right", Od: "ctrl+left" };

/** Chords that older terminals cannot tell apart get one name in all of them. */
const SAME_AS: Record<string, string> = {
  "ctrl+j": "newline",
  "ctrl+m": "enter",
  "ctrl+i": "tab",
  "ctrl+[": "escape",
  "ctrl+-": "ctrl+_",
  "ctrl+/": "ctrl+_",
  "ctrl+shift+-": "ctrl+_",
  "ctrl+shift+_": "ctrl+_",
  "shift+backspace": "backspace",
};

const MODIFIER = { shift: 1, alt: 2, ctrl: 4, super: 8 };
const RELEASED = "3";

export function controlChord(character: string): string | undefined {
  const code = character.charCodeAt(0);
  return BY_CODE[code] ?? (code < 32 ? `ctrl+${String.fromCharCode(code + 64).toLowerCase()}` : undefined);
}

/** The key that a sequence stands for, given without its Esc. */
export function sequenceKey(sequence: string): Key | undefined {
  if (FIXED[sequence]) return { name: FIXED[sequence], text: "" };
  const parts = /^[[O](\d*)(?::\d*)?(?::(\d+))?(?:;(\d+)(?::(\d))?)?(?:;(\d+))?([A-Z~u])$/.exec(sequence);
  if (!parts || parts[4] === RELEASED) return undefined;
  const [, first, onLatinLayout, modifiers, , third, final = ""] = parts;
  const held = Math.max(Number(modifiers ?? 1) - 1, 0);
  if (final === "u") return codeKey(Number((held & MODIFIER.ctrl && onLatinLayout) || first), held);
  if (final === "~" && first === "27") return codeKey(Number(third), held);
  const name = final === "~" ? BY_NUMBER[Number(first)] : BY_LETTER[final];
  return name ? chord(name, held) : undefined;
}

/** kitty's protocol and xterm's modifyOtherKeys both name a key by its code point. */
function codeKey(code: number, held: number): Key | undefined {
  const name = BY_CODE[code];
  if (name) return chord(name, held);
  if (!(code <= 0x10ffff)) return undefined;
  const character = String.fromCodePoint(code);
  if (/[\p{Cc}\p{Co}\p{Cs}]/u.test(character)) return undefined;
  if (held & (MODIFIER.alt | MODIFIER.ctrl | MODIFIER.super)) return chord(character.toLowerCase(), held);
  return { name: "text", text: held & MODIFIER.shift ? character.toUpperCase() : character };
}

function chord(key: string, held: number): Key {
  const modifiers = (["super", "ctrl", "alt", "shift"] as const).filter((modifier) => held & MODIFIER[modifier]);
  if (key === "enter" && modifiers.length > 0) return { name: "newline", text: "" };
  const name = [...modifiers, key].join("+");
  return { name: SAME_AS[name] ?? name, text: "" };
}
