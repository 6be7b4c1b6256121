import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { optionalDependencies } from "../package.json";
import { packGrammars } from "../src/workspace/syntax/grammars.ts";

export const repository: string = join(import.meta.dir, "..");

export const binary: string = join(repository, "dist", process.platform === "win32" ? "bmo.exe" : "bmo");

/** `npm run code-order` writes it. */
export const CODE_ORDER: string = join(repository, "scripts", "code-order.txt");

/** This file says in which form `binary` was last compiled. */
const FORM_RECORD: string = join(repository, "dist", "form.txt");

const FORMS = {
  machineCode: ["--aot", `--aot-order=${CODE_ORDER}`],
  /** With split chunks, a front end loads only what it imports. */
  bytecode: ["--bytecode", "--format=esm", "--splitting", "--compile-jit-policy=8"],
};
export type Form = keyof typeof FORMS;

/**
 * Bun's ahead-of-time compiler is experimental, so it is used just where every end-to-end test has run on its output.
 * It checks types, which an npm install lacks.
 */
export const BEST_FORM: Form =
  `${process.platform}-${process.arch}` === "linux-x64" &&
  Bun.version === optionalDependencies["@oven/bun-linux-x64"] &&
  existsSync(join(repository, "node_modules/bun-types"))
    ? "machineCode"
    : "bytecode";

/**
 * `--trim` takes out Bun's own command line. Source maps would leave no room under the release's
 * size limit, so names are left as written, for stack traces. `--keep-names` would slow the start.
 */
const FOR_SIZE = ["--trim", "--minify-syntax", "--minify-whitespace"];

/** Without these, the executable would load `.env`, `bunfig.toml` and modules from the folder it is started in. */
const FOR_SAFETY = [
  "--no-compile-autoload-dotenv",
  "--no-compile-autoload-bunfig",
  "--disallow-code-generation-from-strings=strict",
];

/** The folder that the grammars are packed in would otherwise be in the executable, and make each build differ. */
const WITHOUT_FOLDERS = "--entry-naming=[name].[ext]";

/** The one recipe, for tests, npm installs and releases alike. */
export function compile(outfile: string = binary, form: Form = BEST_FORM, moreFlags: string[] = []): void {
  // Built beside its place and renamed, so that a running bmo keeps its executable.
  const drafts = join(dirname(outfile), `draft-${process.pid}`);
  const draft = join(drafts, basename(outfile));
  const flags = [...FORMS[form], ...FOR_SIZE, ...FOR_SAFETY, WITHOUT_FOLDERS, ...moreFlags, `--outfile=${draft}`];
  try {
    mkdirSync(drafts, { recursive: true });
    // Machine code records where its inputs lay, so theirs is a fixed place. An npm install may have no such place.
    const assets = writeGrammars(form === "machineCode" ? join(repository, "dist", "grammars") : drafts);
    const build = Bun.spawnSync([process.execPath, "build", "--compile", ...flags, "src/main.ts", ...assets], {
      cwd: repository,
      env: { ...process.env, NODE_ENV: "production" },
    });
    if (!build.success) throw new Error(`bmo did not compile:\n${build.stderr}`);
    renameSync(draft, outfile);
    if (outfile === binary) writeFileSync(FORM_RECORD, form);
  } finally {
    rmSync(drafts, { recursive: true, force: true });
  }
}

/** Each file is renamed into place, since another build may be reading the folder. */
function writeGrammars(folder: string): string[] {
  mkdirSync(folder, { recursive: true });
  return packGrammars().map(({ name, bytes }) => {
    const path = join(folder, name);
    writeFileSync(`${path}.${process.pid}`, bytes);
    renameSync(`${path}.${process.pid}`, path);
    return path;
  });
}

/** With `quickly`, an executable in either form will do, and a new one is bytecode, which takes seconds to make. */
export function compileIfStale({ quickly = false }: { quickly?: boolean } = {}): void {
  const sources = new Bun.Glob("src/**").scanSync({ cwd: repository, onlyFiles: false });
  const inputs = [...sources, "package.json", "bun.lock", "scripts/binary.ts", "scripts/code-order.txt"];
  const builtAt = existsSync(binary) ? statSync(binary).mtimeMs : 0;
  const isCurrent = inputs.every((input) => statSync(join(repository, input)).mtimeMs <= builtAt);
  const isBest = existsSync(FORM_RECORD) && readFileSync(FORM_RECORD, "utf8") === BEST_FORM;
  if (isCurrent && (quickly || isBest)) return;
  console.error(quickly ? "Compiling dist/bmo as bytecode." : "Compiling dist/bmo, which can take a minute.");
  compile(binary, quickly ? "bytecode" : BEST_FORM);
}
