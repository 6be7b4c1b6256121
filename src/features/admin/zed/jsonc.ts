// Reads and edits JSON with comments, and keeps the comments and the layout.
import { createScanner, type Node, type ParseError, parseTree, printParseErrorCode, stripComments } from "jsonc-parser";
import { Problem } from "../../../core/errors.ts";
import type { Json } from "../../../core/message.ts";

/** Parses an object, or throws at the first error. Returns undefined for text without any value. */
export function parseJsonc(text: string): Node | undefined {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (!first) return root && requireObjectNode(text, root, "the settings");
  const words = printParseErrorCode(first.error).replace(/\B(?=[A-Z])/g, " ");
  throw createSyntaxProblem(text, first.offset, words.toLowerCase());
}

export function requireObjectNode(text: string, node: Node, name: string): Node {
  if (node.type !== "object") throw createSyntaxProblem(text, node.offset, `${name} must be an object`);
  return node;
}

function createSyntaxProblem(text: string, offset: number, reason: string): Problem {
  const lines = text.slice(0, offset).split(/\r\n?|\n/);
  return new Problem(`line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}: ${reason}`);
}

/** Finds the value under a key. Of keys that are repeated, the last counts. */
export function findProperty(object: Node | undefined, key: string): Node | undefined {
  return object?.children?.findLast((property) => property.children?.[0]?.value === key)?.children?.[1];
}

/**
 * Sets one key of an object, in the text's own style. A new key only adds characters: the library's
 * `modify` would reformat the lines around it, and part a comment from the setting that it follows.
 */
export function setProperty(text: string, object: Node, key: string, value: Json): string {
  const old = findProperty(object, key);
  if (old) return splice(text, old.offset, old.length, formatValue(value, text, readIndentAt(text, old.offset)));

  const eol = detectLineEnd(text);
  const last = object.children?.at(-1);
  const outer = readIndentAt(text, object.offset);
  const isSpread = last && text.slice(object.offset, last.offset).includes("\n");
  const indent = isSpread ? readIndentAt(text, last.offset) : outer + detectIndentUnit(text);
  const lastEnd = last && last.offset + last.length;
  const hasTrailingComma = lastEnd !== undefined && readTokenAfter(text, lastEnd) === ",";

  const brace = object.offset + object.length - 1;
  const contentEnd = text.slice(0, brace).trimEnd().length;
  const gap = text.slice(contentEnd, brace).search(/[\r\n]/);
  const property = `${eol}${indent}${JSON.stringify(key)}: ${formatValue(value, text, indent)}${hasTrailingComma ? "," : ""}`;
  const added = gap < 0 ? splice(text, brace, 0, property + eol + outer) : splice(text, contentEnd + gap, 0, property);
  return lastEnd === undefined || hasTrailingComma ? added : splice(added, lastEnd, 0, ",");
}

export function prependItems(text: string, list: Node, words: string[]): string {
  if (words.length === 0) return text;
  const added = words.map((word) => JSON.stringify(word)).join(", ");
  return splice(text, list.offset + 1, 0, list.children?.length ? `${added}, ` : added);
}

export function hasComments(text: string, { offset, length }: Node): boolean {
  const source = text.slice(offset, offset + length);
  return stripComments(source) !== source;
}

/** Adds an empty object after whatever comments the text has. */
export function appendRootObject(text: string): string {
  const eol = detectLineEnd(text);
  return `${text}${text === "" || text.endsWith("\n") ? "" : eol}{}${eol}`;
}

function formatValue(value: Json, text: string, indent: string): string {
  if (Array.isArray(value)) return `[${value.map((item) => JSON.stringify(item)).join(", ")}]`;
  if (typeof value !== "object" || value === null || Object.keys(value).length === 0) return JSON.stringify(value);
  const eol = detectLineEnd(text);
  const inner = indent + detectIndentUnit(text);
  const lines = Object.entries(value).map(
    ([key, item]) => `${inner}${JSON.stringify(key)}: ${formatValue(item, text, inner)}`,
  );
  return `{${eol}${lines.join(`,${eol}`)}${eol}${indent}}`;
}

function readTokenAfter(text: string, offset: number): string {
  const scanner = createScanner(text, true);
  scanner.setPosition(offset);
  scanner.scan();
  return text.charAt(scanner.getTokenOffset());
}

function detectLineEnd(text: string): string {
  return text.includes("\r\n") ? "\r\n" : "\n";
}

function detectIndentUnit(text: string): string {
  return /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
}

function readIndentAt(text: string, offset: number): string {
  return /^[ \t]*/.exec(text.slice(text.lastIndexOf("\n", offset) + 1, offset))?.[0] ?? "";
}

function splice(text: string, offset: number, length: number, inserted: string): string {
  return text.slice(0, offset) + inserted + text.slice(offset + length);
}
