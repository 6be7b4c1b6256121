import { plural } from "../../../core/format.ts";
import type { Found } from "./searcher.ts";
import type { EmbeddingStatus } from "./status.ts";

export function describeFound({ results, notes }: Found): string {
  const blocks = results.map(({ path, start, end, excerpt }) =>
    [`${path}:${start}-${end}`, ...excerpt.map(({ line, text }) => `${line}: ${text}`)].join("\n"),
  );
  if (blocks.length === 0) blocks.push("Nothing found. Try other words, or search with a pattern.");
  return [...blocks, ...notes.map((note) => `[${note}]`)].join("\n\n");
}

export function describeStatus(status: EmbeddingStatus): string {
  const { enabled, model, index, max_chunks, sidecar_pid, problem } = status;
  const absence = model.on_hub
    ? "not downloaded. The first search asks to, or run `bmo embedding download`"
    : `not found in ${model.folder}`;
  const contents = index && `${plural(index.files, "file")}, ${index.chunks} of at most ${plural(max_chunks, "chunk")}`;
  return [
    `Embedding: ${enabled ? "enabled" : "disabled, so searches rank by keywords only"}`,
    `Model:     ${model.name}, ${model.on_disk ? `in ${model.folder}` : absence}`,
    `Index:     ${index ? `${contents}, in ${index.folder}` : "none yet. The first search builds it"}`,
    index?.files_waiting && `Building:  ${plural(index.files_waiting, "file")} to go`,
    `Sidecar:   ${sidecar_pid ? `running as process ${sidecar_pid}` : "not running in this bmo"}`,
    problem && `Problem:   ${problem}`,
  ]
    .filter(Boolean)
    .join("\n");
}
