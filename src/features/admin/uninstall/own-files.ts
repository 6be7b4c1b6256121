import { basename } from "node:path";
import type { FeatureManifest } from "../../../agent/index.ts";
import { VENDORS } from "../../../providers/vendors.ts";
import { childrenOf, look, startOf } from "./disk.ts";

/** Tells one of bmo's files from another program's. `config` is the text of the global config, which may be broken. */
type Proof = (path: string, config: string) => boolean;

/** By a pattern for the whole name: a proof that all of it is bmo's, or for a folder, what bmo puts in it. */
export interface Layout {
  [name: string]: Proof | Layout;
}

const ID = "[0-9a-f]{12}";
const JOURNAL = "(-wal|-shm|-journal)?";

const isFile: Proof = (path) => look(path)?.isFile() === true;
const isFolder: Proof = (path) => look(path)?.isDirectory() === true;
const isEmpty: Proof = (path) => look(path)?.isFile() === true && look(path)?.size === 0;

function startsWith(pattern: RegExp): Proof {
  return (path) => pattern.test(startOf(path));
}

/** A new database has its tables only in its journal. */
function isDatabaseWith(name: string): Proof {
  return (path) => ["", "-wal"].some((suffix) => startOf(path.replace(/-\w+$/, "") + suffix).includes(name));
}

export function looksLikeKey(path: string): boolean {
  return isPrivate(path) && /^.+\n$/.test(startOf(path));
}

/** Other programs keep keys too, so it must be named after a provider that bmo knows. */
const isProviderKey: Proof = (path, config) => {
  if (!looksLikeKey(path)) return false;
  const name = basename(path, ".key");
  const mentions = config.matchAll(/providers\s*\.\s*(?:["']([^"'\n]+)|([\w-]+))|"([^"\n]+)"\s*:\s*\{/g);
  const configured = [...mentions].map(([, quoted, bare, json]) => encodeURIComponent(quoted ?? bare ?? json ?? ""));
  return VENDORS.has(name) || configured.some((id) => id.toLowerCase() === name.toLowerCase());
};

/**
 * Describes all that bmo writes into its data folder. A test fails when the source names anything there that this lacks.
 * The cache folder needs no such table, since it is always a folder of bmo's own.
 */
export function buildDataLayout(manifests: readonly FeatureManifest[]): Layout {
  const layout: Layout = {
    [`bmo\\.db(\\.damaged-\\d+(\\.copy)?)?${JOURNAL}`]: isFile,
    "bmo\\.lock": isEmpty,
    "history\\.jsonl(\\.old)?": (path) => isPrivate(path) && /^("|\["ses_)/.test(startOf(path)),
    keys: {
      ".+\\.key": isProviderKey,
      ".+\\.keychain": isEmpty,
      "draft-\\d+": (path) => isPrivate(path) && /^(.+\n)?$/.test(startOf(path)),
    },
    leases: { [`ses_${ID}`]: isEmpty },
    spill: { [`ses_${ID}`]: isFolder },
    trust: { "[0-9a-f]{64}": startsWith(/^[0-9a-f]{64} /) },
  };
  const proofs = { file: isFile, empty: isEmpty, folder: isFolder, anything: () => true };
  for (const [pattern, kind] of manifests.flatMap(({ dataFiles = {} }) => Object.entries(dataFiles))) {
    const steps = pattern.split("/");
    let folder = layout;
    for (const step of steps.slice(0, -1)) {
      folder[step] ??= {};
      folder = folder[step] as Layout;
    }
    folder[steps.at(-1) ?? ""] = typeof kind === "string" ? proofs[kind] : isDatabaseWith(kind.databaseWith);
  }
  return layout;
}

/** Skills, commands and instructions are the user's own writing, and other programs read the same names. */
export const CONFIG_LAYOUT: Layout = {
  "bmo\\.(toml|json)(\\.draft-\\d+)?": (path) => !look(path)?.isDirectory(),
};

export function ruleFor(layout: Layout, name: string): Proof | Layout | undefined {
  return Object.entries(layout).find(([pattern]) => new RegExp(`^(?:${pattern})$`, "i").test(name))?.[1];
}

/** What is bmo's in a folder that may hold other things. A folder in it goes only if bmo made it and all that it holds. */
export function ownIn(folder: string, layout: Layout, config: string): string[] {
  return childrenOf(folder).flatMap((path) => {
    const rule = ruleFor(layout, basename(path));
    if (typeof rule !== "object") return rule?.(path, config) ? [path] : [];
    const own = ownIn(path, rule, config);
    const found = new Set(own);
    const isWhole = isFolder(path, config) && isPrivate(path) && childrenOf(path).every((child) => found.has(child));
    return isWhole ? [path] : own;
  });
}

/** As bmo makes everything in its data folder. Windows has no such modes. */
function isPrivate(path: string): boolean {
  return process.platform === "win32" || ((look(path)?.mode ?? 0) & 0o077) === 0;
}
