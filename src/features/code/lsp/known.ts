import { existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, extname, join } from "node:path";

/** One way to start a server. */
export interface Program {
  command: string;
  args: string[];
  /** Its `initializationOptions`. */
  options?: object;
  /** Whether the file that was found is a language server at all. */
  suits?(path: string): boolean;
}

export interface Known {
  /** The first that is installed is used. */
  programs: Program[];
  filetypes: string[];
  markers: string[];
}

const words = (list: string): string[] => list.split(" ");

function program(line: string, more: Partial<Program> = {}): Program {
  const [command = "", ...args] = words(line);
  return { command, args, ...more };
}

function known(filetypes: string, markers: string, ...programs: (string | Program)[]): Known {
  const all = programs.map((each) => (typeof each === "string" ? program(each) : each));
  return { filetypes: words(filetypes), markers: words(markers), programs: all };
}

export const KNOWN: Record<string, Known> = {
  deno: known("ts tsx mts js jsx mjs", "deno.json deno.jsonc", program("deno lsp", { options: { enable: true } })),
  typescript: known(
    "ts tsx mts cts js jsx mjs cjs",
    "tsconfig.json jsconfig.json package.json",
    program("tsc --lsp --stdio", { suits: isNativeTypeScript }),
    "tsgo --lsp --stdio",
    // Its syntax server would answer from one file while the project loads, and rename only there.
    program("typescript-language-server --stdio", {
      options: { disableAutomaticTypingAcquisition: true, tsserver: { useSyntaxServer: "never" } },
    }),
  ),
  python: known(
    "py pyi",
    "pyrightconfig.json pyproject.toml setup.py setup.cfg requirements.txt Pipfile",
    "pyright-langserver --stdio",
    "basedpyright-langserver --stdio",
    "pylsp",
  ),
  // By default it publishes a part of a version's diagnostics, and the rest a second later.
  go: known("go", "go.work go.mod", program("gopls", { options: { diagnosticsDelay: "0s" } })),
  rust: known("rs", "Cargo.toml", "rust-analyzer"),
  c: known("c h cc cpp cxx hh hpp hxx", "compile_commands.json compile_flags.txt .clangd", "clangd"),
  ruby: known("rb", "Gemfile", "ruby-lsp", "solargraph stdio"),
  php: known("php", "composer.json", "intelephense --stdio", "phpactor language-server"),
  lua: known("lua", ".luarc.json .luarc.jsonc", "lua-language-server"),
  zig: known("zig", "build.zig", "zls"),
  swift: known("swift", "Package.swift", "sourcekit-lsp"),
  dart: known("dart", "pubspec.yaml", "dart language-server"),
};

/** Only from version 7 is `tsc` a server. Its package says which it is, so nothing has to be run unasked. */
function isNativeTypeScript(path: string): boolean {
  const manifests = [join(dirname(path), "../typescript/package.json"), join(realpathSync(path), "../../package.json")];
  const manifest = manifests.find((each) => existsSync(each));
  return Number(/"version":\s*"(\d+)/.exec(manifest ? readFileSync(manifest, "utf8") : "")?.[1]) >= 7;
}

/** The protocol's name for each language, where that is not the extension itself. */
const LANGUAGES: Record<string, string> = {
  typescript: "ts mts cts",
  typescriptreact: "tsx",
  javascript: "js mjs cjs",
  javascriptreact: "jsx",
  python: "py pyi",
  rust: "rs",
  c: "h",
  cpp: "cc cxx hh hpp hxx",
  csharp: "cs",
  ruby: "rb",
  kotlin: "kt kts",
  haskell: "hs",
  elixir: "ex exs",
  ocaml: "ml mli",
  shellscript: "sh bash",
  markdown: "md",
  yaml: "yml",
};

export function filetypeOf(path: string): string {
  return extname(path).slice(1).toLowerCase();
}

export function languageOf(path: string): string {
  const filetype = filetypeOf(path);
  return Object.entries(LANGUAGES).find(([, list]) => words(list).includes(filetype))?.[0] ?? filetype;
}
