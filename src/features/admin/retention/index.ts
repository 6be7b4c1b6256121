// Bounds what bmo keeps besides conversations. It sweeps after a run, never at a start, and at most once an hour.
import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type AgentRuntime, defineFeature, type Feature } from "../../../agent/index.ts";

const HOUR_MS = 60 * 60 * 1000;
const DAY_MS = 24 * HOUR_MS;
const GIB = 1024 ** 3;

interface Limit {
  ageMs: number;
  bytes: number;
}

const LIMITS = {
  capsules: { ageMs: 30 * DAY_MS, bytes: 2 * GIB },
  spill: { ageMs: 7 * DAY_MS, bytes: GIB },
  baselines: { ageMs: 30 * DAY_MS, bytes: 4 * GIB },
} satisfies Record<string, Limit>;

/** The paths of bmo's own files begin like this. A relocated data folder may hold other files beside them. */
const OWN_NAME = /^(ses_[0-9a-f]{12}\b|staged-\w{6}[\\/]mirror\b|[0-9a-f]{16}\.db\b)/;

export const retentionFeature = defineFeature({
  name: "retention",
  scope: "project",
  dataFiles: { "last-sweep": "empty" },
  create,
});

function create({ dirs, log }: AgentRuntime): Feature {
  const marker = join(dirs.data, "last-sweep");
  let isDue = false;
  return {
    async afterRun() {
      if (isDue || Date.now() - (statSync(marker, { throwIfNoEntry: false })?.mtimeMs ?? 0) < HOUR_MS) return;
      writeFileSync(marker, "", { mode: 0o600 });
      isDue = true;
    },
    async close() {
      if (!isDue) return;
      log.expireSnapshots(Date.now() - LIMITS.capsules.ageMs, LIMITS.capsules.bytes);
      sweep(join(dirs.data, "spill"), LIMITS.spill);
      sweep(join(dirs.data, "snapshots"), LIMITS.baselines);
    },
  };
}

/** Removes the files that are too old, and the oldest of the rest beyond the size. What may be in use stays. */
function sweep(folder: string, { ageMs, bytes }: Limit): void {
  if (!existsSync(folder)) return;
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).flatMap((name) => {
    if (!OWN_NAME.test(name)) return [];
    const path = join(folder, name);
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats?.isFile() ? [{ path, size: stats.size, age: Date.now() - stats.mtimeMs }] : [];
  });
  let newerBytes = 0;
  // A database and its journal files are kept or removed together.
  const units = [...Map.groupBy(files, ({ path }) => path.replace(/-(wal|shm|journal)$/, "")).values()];
  const getAge = (unit: typeof files): number => Math.min(...unit.map((file) => file.age));
  for (const unit of units.sort((a, b) => getAge(a) - getAge(b))) {
    newerBytes += unit.reduce((sum, file) => sum + file.size, 0);
    if (getAge(unit) < ageMs && (newerBytes <= bytes || getAge(unit) < HOUR_MS)) continue;
    for (const { path } of unit) rmSync(path, { force: true });
  }
}
