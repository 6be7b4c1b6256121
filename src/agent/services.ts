// Features never import each other. What one needs of another, or a front end needs of a feature, is declared here.
import type { A2aServerSettings } from "../core/a2a.ts";
import type { Effect } from "../core/effect.ts";
import type { FindEmbedder } from "../core/embedder.ts";
import type { Events, Session } from "../core/events.ts";
import type { FileChange } from "../core/file-state.ts";
import type { Choice } from "../core/format.ts";
import type { MaskedEnv } from "../core/mask.ts";
import type { ProviderOffer } from "../providers/status.ts";
import type { Shell } from "../shell/contract.ts";
import type { SessionRow } from "../store/log.ts";
import type { Commit } from "../workspace/nodes.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { Run } from "./run.ts";

/** Each key is the name of the feature that provides the service. */
export interface Services {
  sandbox: SandboxService;
  /** This is the workspace as the user sees it in their editor. */
  buffers: { workspace: Workspace };
  tickets: { commit: Commit; reconciler: Reconciler };
  staging: StagingService;
  secrets: SecretsService;
  undo: UndoService;
  checks: { listChecks(session: Session): { check: string; status: "open" | Events["obligation.marked"]["status"] }[] };
  semantic: { findEmbedder: FindEmbedder };
  commands: { revokeTrust(): void };
  zed: { findSettingsFile(): string };
}

/** Says where the model's commands run, and holds the files that they and the file tools share. */
export interface SandboxService {
  backend: (typeof SANDBOX_BACKENDS)[number];
  /** The workspace is on this machine's disk. */
  isLocal: boolean;
  workspace: Workspace;
  shell: Shell;
  env: Record<string, string>;
}

export const SANDBOX_BACKENDS = ["local", "os", "docker", "ssh"] as const;

export interface StagingService {
  /** Gives what a session's file tools read from and commit to: the stage, or else the disk itself. */
  getTarget(session: Session): { workspace: Workspace; commit: Commit; isStaged: boolean };
  /** Says whether the session has edits that are not on the disk yet. */
  hasStaged(session: Session): boolean;
}

export interface SecretsService {
  /** Marks each read by what its file holds. What is found is masked from then on. */
  markReads(effects: Effect[]): Promise<Effect[]>;
  /** Says whether a file is a key, which a search must leave out. Secrets in any other file are masked. */
  isKey(path: string): Promise<boolean>;
  /** Finds the files below a folder that hold a secret. */
  findHolders(folder: string, signal: AbortSignal, includesBinary?: boolean): Promise<Set<string>>;
  /** Has the secrets in an output masked, and says whether there were any. */
  learn(output: string, shownFile?: string): Promise<boolean>;
  maskEnv(env: Record<string, string>): Promise<MaskedEnv>;
}

/** Does work that may change files, such as a hook, so that its changes are recorded as the run's. */
export type Track = <Result>(run: Run, work: () => Promise<Result>, signal?: AbortSignal) => Promise<Result>;

export interface UndoService {
  track: Track;
  /** Marks each deletion that undo could not take back. */
  markIrreversible(effects: Effect[], signal: AbortSignal): Promise<Effect[]>;
  /** Gives what the session's latest prompt has changed. */
  findCapsule(
    session: Session,
  ): { id: string; title: string; isUndone: boolean; changes: Map<string, FileChange> } | undefined;
  /** Erases the baselines of a workspace that nothing is using. */
  eraseSnapshots(root: string): Promise<void>;
}

/** A crash left this file in a state that repair cannot account for. */
export interface UnresolvedWrite {
  path: string;
  diff: string;
}

/** Deals with what a repair has left to the user. Both methods are used under the session's lease. */
export interface Reconciler {
  unresolved(session: Session): Promise<UnresolvedWrite[]>;
  /** Accepts the files as they are now. */
  reconcile(session: Session): void;
}

/** Front ends call these operations of their own accord. Each id is listed with what its operation gives. */
export interface OperationOutputs {
  trustProject: unknown;
  showConfig: { settings: { key: string; value: unknown }[] };
  connectProvider: ProviderSetUp;
  explainScript: unknown;
  createSession: unknown;
  listSessions: SessionRow[];
  renameSession: SessionRow;
  deleteSession: unknown;
  mode: unknown;
  model: unknown;
  effort: unknown;
  a2aSettings: A2aServerSettings;
  createA2aContext: { id: string };
}

export type OperationId = keyof OperationOutputs;

/** The first run's guide reads this in the output of `bmo config connect`. */
export interface ProviderSetUp {
  has_model?: boolean;
  offers?: ProviderOffer[];
  /** These are the server's models, if one has yet to be chosen. */
  models?: Choice[];
}
