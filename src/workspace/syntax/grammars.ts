// Finds tree-sitter's grammars. The executable holds them compressed, since as they come they take ten times the room,
// which would bring it near the release's size limit.
import { readFileSync } from "node:fs";
import { CODE_LANGUAGES, type CodeLanguage } from "./languages.ts";

function readFromPackage(language: CodeLanguage): Uint8Array {
  return readFileSync(Bun.resolveSync(`@vscode/tree-sitter-wasm/wasm/tree-sitter-${language}.wasm`, import.meta.dir));
}

/** Gives the files that the compiler is to embed. */
export function packGrammars(): { name: string; bytes: Uint8Array }[] {
  return CODE_LANGUAGES.map((language) => ({
    name: `${language}-grammar.zst`,
    bytes: Bun.zstdCompressSync(readFromPackage(language), { level: 9 }),
  }));
}

/** Gives a grammar's WebAssembly. Where bmo runs from source, nothing is embedded, and it comes from its package. */
export async function readGrammar(language: CodeLanguage): Promise<Uint8Array> {
  const packed = Bun.embeddedFiles.find(
    (file) => "name" in file && String(file.name).startsWith(`${language}-grammar`),
  );
  return packed ? Bun.zstdDecompressSync(await packed.bytes()) : readFromPackage(language);
}
