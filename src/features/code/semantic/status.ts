// Reports on the embedding model, the index and the sidecar, without starting or building any of them.
import { existsSync } from "node:fs";
import type { IndexContext } from "./corpus/indexer.ts";
import { ChunkStore, getIndexFolder, getWordsFile } from "./corpus/store.ts";
import { findModelFiles, locateModel } from "./model/location.ts";
import type { Searcher } from "./searcher.ts";
import { embeddingSetting } from "./settings.ts";

export interface EmbeddingStatus {
  source: "config" | "live";
  enabled: boolean;
  model: { name: string; folder: string; on_hub: boolean; on_disk: boolean };
  /** The index is null until a search has made one, and if it cannot be read. */
  index: { folder: string; files: number; chunks: number; files_waiting: number } | null;
  max_chunks: number;
  sidecar_pid: number | null;
  problem: string | null;
}

export function readEmbeddingStatus(context: IndexContext, searcher: Searcher | undefined): EmbeddingStatus {
  const { enabled, max_chunks } = embeddingSetting.read(context.config);
  const { name, folder, isOnHub } = locateModel(context);
  const index = readCounts(getIndexFolder(context.rules));
  return {
    source: searcher ? "live" : "config",
    enabled,
    model: { name, folder, on_hub: isOnHub, on_disk: findModelFiles(folder) !== undefined },
    index: index ? { ...index, files_waiting: searcher?.filesWaiting ?? 0 } : null,
    max_chunks,
    sidecar_pid: searcher?.sidecarPid ?? null,
    problem: searcher?.problem ? context.mask.text(searcher.problem) : null,
  };
}

function readCounts(folder: string): { folder: string; files: number; chunks: number } | undefined {
  if (!existsSync(getWordsFile(folder))) return undefined;
  let store: ChunkStore | undefined;
  try {
    store = new ChunkStore(folder);
    return { folder, files: store.fileCount(), chunks: store.chunkCount() };
  } catch {
    // The next search replaces the index, or says what is wrong.
    return undefined;
  } finally {
    store?.close();
  }
}
