// Parses source code with tree-sitter. Its runtime and each grammar are embedded in bmo, and loaded on first need.
import { Language, type Node, Parser } from "web-tree-sitter";
import runtime from "web-tree-sitter/web-tree-sitter.wasm" with { type: "file" };
import { Problem } from "../../core/errors.ts";
import { readGrammar } from "./grammars.ts";
import type { CodeLanguage } from "./languages.ts";

/** The runtime copies at most 5,119 characters at a time, and would cut a longer chunk. */
const CHUNK_LENGTH = 4096;

let starting: Promise<void> | undefined;
const grammars = new Map<CodeLanguage, Promise<Language>>();

async function loadGrammar(language: CodeLanguage): Promise<Language> {
  starting ??= Bun.file(runtime)
    .arrayBuffer()
    .then((wasmBinary) => Parser.init({ wasmBinary }));
  await starting;
  return Language.load(await readGrammar(language));
}

/** A chunk never ends inside a surrogate pair, since the parser would take each half for a character. */
function readChunk(text: string, index: number): string {
  const end = index + CHUNK_LENGTH;
  return text.slice(index, (text.codePointAt(end - 1) ?? 0) > 0xffff ? end + 1 : end);
}

/**
 * Parses a text, and gives what `read` makes of its tree. The tree is freed afterwards, so `read` must keep no node.
 * It throws a `Problem` if the parse goes on past `deadline`, which is a time on the clock of `performance.now`.
 */
export async function readSyntaxTree<Result>(
  language: CodeLanguage,
  text: string,
  deadline: number,
  read: (root: Node) => Result,
): Promise<Result> {
  const grammar = await grammars.getOrInsertComputed(language, loadGrammar);
  const parser = new Parser().setLanguage(grammar);
  const tree = parser.parse((index) => readChunk(text, index), null, {
    progressCallback: () => performance.now() > deadline,
  });
  parser.delete();
  if (!tree) throw new Problem("The file took too long to parse.");
  try {
    return read(tree.rootNode);
  } finally {
    tree.delete();
  }
}
