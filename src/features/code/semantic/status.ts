import { existsSync } from "node:fs";
import type { Sources } from "./corpus/indexer.ts";
import { indexFolder, Store, wordsFile } from "./corpus/store.ts";
import { filesIn, locateModel } from "./model/location.ts";
import type { Searcher } from "./searcher.ts";
import { embeddingSetting } from "./settings.ts";

export interface EmbeddingStatus {
  source: "config" | "live";
  enabled: boolean;
  model: { name: string; folder: string; on_hub: boolean; on_disk: boolean };
  /** Null until a search has made one, and if it cannot be read. */
  index: { folder: string; files: number; chunks: number; files_waiting: number } | null;
  max_chunks: number;
  sidecar_pid: number | null;
  problem: string | null;
}

export function statusOf(sources: Sources, searcher: Searcher | undefined): EmbeddingStatus {
  const { enabled, max_chunks } = embeddingSetting.read(sources.config);
  const { name, folder, isOnHub } = locateModel(sources);
  const index = countsIn(indexFolder(sources.rules));
  return {
    source: searcher ? "live" : "config",
    enabled,
    model: { name, folder, on_hub: isOnHub, on_disk: filesIn(folder) !== undefined },
    index: index ? { ...index, files_waiting: searcher?.filesWaiting ?? 0 } : null,
    max_chunks,
    sidecar_pid: searcher?.sidecarPid ?? null,
    problem: searcher?.problem ? sources.mask.text(searcher.problem) : null,
  };
}

function countsIn(folder: string): { folder: string; files: number; chunks: number } | undefined {
  if (!existsSync(wordsFile(folder))) return undefined;
  let store: Store | undefined;
  try {
    store = new Store(folder);
    return { folder, files: store.fileCount(), chunks: store.chunkCount() };
  } catch {
    // The next search replaces it, or says what is wrong.
    return undefined;
  } finally {
    store?.close();
  }
}
