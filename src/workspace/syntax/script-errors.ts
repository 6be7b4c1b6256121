// Finds the syntax errors in JavaScript and TypeScript with Bun's own parser. Unlike tree-sitter's grammars, it has
// nothing to load, knows the newest syntax, and says what is wrong.
import { unlessAborted } from "../../core/waiting.ts";
import type { ParseFault } from "./errors.ts";

const LOADERS = { javascript: "jsx", typescript: "ts", tsx: "tsx" } as const;
/** With macros on, the transpiler would run the project's code. Bun takes `false` here, but bun-types does not say so. */
const NO_MACROS = false as unknown as Bun.MacroMap;
const DECLARATION_FILE = /\.d\.(?:\w+\.)?[cm]?ts$/;

export async function findScriptErrors(
  language: keyof typeof LOADERS,
  path: string,
  text: string,
  deadline: number,
): Promise<ParseFault[]> {
  // Flow's types are in no grammar here, and Qt keeps its translations as XML in `.ts` files.
  if (/@flow\b|^<\?xml/.test(text.slice(0, 2000))) return [];
  const transpiler = new Bun.Transpiler({ loader: LOADERS[language], macro: NO_MACROS, logLevel: "error" });
  // Only `transform` runs on another thread, where it can be given up. It objects to more than syntax, though.
  const isAccepted = transpiler.transform(text).then(
    () => true,
    () => false,
  );
  const timeLeft = Math.max(0, Math.ceil(deadline - performance.now()));
  if (await unlessAborted(isAccepted, AbortSignal.timeout(timeLeft))) return [];

  const faults = scan(transpiler, text);
  if (faults.length === 0 || !DECLARATION_FILE.test(path)) return faults;
  // Bun does not know that a declaration file may leave out values and bodies, so tree-sitter must agree.
  return (await import("./tree-errors.ts")).findTreeErrors(language, text, deadline);
}

function scan(transpiler: Bun.Transpiler, text: string): ParseFault[] {
  try {
    transpiler.scanImports(text);
    return [];
  } catch (thrown) {
    const errors: Partial<BuildMessage>[] = thrown instanceof AggregateError ? thrown.errors : [thrown];
    return errors.flatMap(({ position, message }) => (position ? { line: position.line - 1, message } : []));
  }
}
