// Works out which files a search covers, and which of them it may show. It leaves out denied files, secret files and
// private keys.
import { basename, isAbsolute, relative, sep } from "node:path";
import type { AgentRuntime } from "../../../../agent/index.ts";
import type { Place } from "../../../../core/effect.ts";
import { quoteIfOdd } from "../../../../core/format.ts";
import type { Mask } from "../../../../core/mask.ts";
import { isWithin } from "../../../../core/paths.ts";
import { unlessAborted } from "../../../../core/waiting.ts";
import { isConcealed } from "../../../../policy/paths.ts";
import type { SearchQuery } from "../../../../workspace/files.ts";
import { explainMissingFile } from "../../../../workspace/read.ts";
import type { Workspace } from "../../../../workspace/workspace.ts";

export const MAX_LISTED_FILES = 200_000;
/** Such a file keeps a folder in git whose other content is ignored. */
const PLACEHOLDER = /^\.(gitignore|gitkeep|keep)$/;
const MAX_PLACEHOLDERS = 10;

export interface SearchInput {
  pattern?: string;
  glob?: string;
  /** This many lines are wanted before and after each match. */
  context?: number;
  encoding?: string;
}

export interface SearchToolCall {
  agent: AgentRuntime;
  workspace: Workspace;
  place: Place;
  signal: AbortSignal;
}

export interface SearchReport {
  lines: string[];
  /** These are bmo's own remarks on the lines. */
  notes: string[];
}

export interface SearchScope {
  workspace: Workspace;
  mask: Mask;
  signal: AbortSignal;
  query: SearchQuery;
  encoding?: string;
  isFolder: boolean;
  /** The call named a folder that is neither the working folder nor above it. */
  isNamedFolder: boolean;
  /** Says whether a file may be searched, as far as its path tells. */
  isOpen(path: string): boolean;
  /** Says whether a file is secret by its path or its content. It also has the secrets in the file masked. */
  isSecretFile(path: string): Promise<boolean>;
  /** Says whether a file's matches must go unmentioned. It also has the secrets in the file masked. */
  isWithheld(path: string): Promise<boolean>;
  show(path: string): string;
}

export async function openSearchScope(input: SearchInput, call: SearchToolCall): Promise<SearchScope> {
  const { agent, workspace, place, signal } = call;
  const status = await workspace.files.status(place.path);
  if (!status) throw await explainMissingFile(workspace, place.path);
  const isFolder = status.kind === "folder";
  const isNamedFolder = isFolder && !isWithin(place.path, workspace.cwd);
  const glob = input.glob?.replace(/^([^!].*\/)$/, "$1**") || undefined;
  const query: SearchQuery = {
    path: place.path,
    pattern: input.pattern || undefined,
    glob,
    globPrefixes: listGlobPrefixes(glob, call),
    ...(isFolder && (await unlessAborted(findIgnoreExceptions(call, isNamedFolder), signal))),
  };

  const isHidden = (path: string): boolean =>
    isConcealed({ path, alias: place.alias && place.alias + path.slice(place.path.length) }, agent.rules);
  async function isSecretFile(path: string): Promise<boolean> {
    signal.throwIfAborted();
    return isHidden(path) || agent.service("secrets").isKey(path);
  }
  return {
    workspace,
    mask: agent.mask,
    signal,
    query,
    encoding: input.encoding || undefined,
    isFolder,
    isNamedFolder,
    // A file that was named has been judged as a read of its own.
    isOpen: (path) => path === place.path || !isHidden(path),
    isSecretFile,
    isWithheld: async (path) => path !== place.path && (await isSecretFile(path)),
    show: (path) => quoteIfOdd(workspace.show(path)),
  };
}

/** A glob may be written from the folder searched, the working folder, the workspace's top or the disk's. */
function listGlobPrefixes(glob: string | undefined, { workspace, place }: SearchToolCall): string[] {
  if (!glob) return [];
  const routes = [place.path, place.alias ?? place.path].flatMap((folder) => [
    relative(workspace.cwd, folder),
    ...(isWithin(workspace.root, folder) ? [relative(workspace.root, folder)] : []),
    ...(isAbsolute(glob.replace(/^!/, "")) ? [folder.replace(/^\//, "")] : []),
  ]);
  return [...new Set(routes)].filter(Boolean).map((route) => `${route.replaceAll(sep, "/")}/`);
}

/** Ignore rules hide no file that git tracks, and nothing in a named folder that they would hide whole. */
async function findIgnoreExceptions(
  call: SearchToolCall,
  isNamedFolder: boolean,
): Promise<Pick<SearchQuery, "ignoresNothing" | "alsoSearches">> {
  const { agent, place } = call;
  const hasGit = agent.service("sandbox").isLocal && isWithin(agent.git.root, place.path) && agent.git.isPresent;
  const git = hasGit ? agent.git : undefined;
  const route = `./${relative(agent.git.root, place.path)}`;
  const [tracked, isIgnored, isBare] = await Promise.all([
    git?.attempt(["-C", route, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]),
    isNamedFolder && git?.attempt(["--no-literal-pathspecs", "check-ignore", "--no-index", route]),
    isNamedFolder && showsOnlyPlaceholders(call),
  ]);
  if (isIgnored || isBare) return { ignoresNothing: true };
  // A file with a conflict is listed once for each side.
  return { alsoSearches: [...new Set(tracked?.toString().split("\0"))].filter(Boolean) };
}

async function showsOnlyPlaceholders({ workspace, place, signal }: SearchToolCall): Promise<boolean> {
  const { hits, complete } = await workspace.files.search({ path: place.path, limit: MAX_PLACEHOLDERS }, signal);
  return complete && hits.every(({ path }) => PLACEHOLDER.test(basename(path)));
}
