import { join } from "node:path";
import * as v from "valibot";
import { type AgentRuntime, defineFeature, type Feature, operation } from "../../../agent/index.ts";
import type { LoadedConfig } from "../../../config/load.ts";
import { flatten, formatKey, isTable, type Setting } from "../../../config/settings.ts";
import { displayValue, formatInlineToml } from "../../../config/trust.ts";
import { effortOperation, modeOperation } from "./run-settings.ts";

interface Row {
  key: string;
  value: unknown;
  source: string;
}

export const setupFeature = defineFeature({
  name: "setup",
  scope: "project",
  create,
});

function create({ dirs, loaded, mask }: AgentRuntime): Feature {
  const showDirs = operation({
    summary: "Print where bmo keeps its config, data and downloads",
    input: v.object({}),
    names: { cli: "dirs" },
    needsNoConfig: true,
    run: () => ({
      config: dirs.config,
      config_file: join(dirs.config, "bmo.toml"),
      data: dirs.data,
      database: join(dirs.data, "bmo.db"),
      cache: dirs.cache,
    }),
    render: (paths) =>
      Object.entries(paths)
        .map(([name, path]) => `${name.replace("_", " ").padEnd(13)}${path}`)
        .join("\n"),
  });

  const rowOf = (setting: Setting): Row => ({
    key: formatKey(setting.path),
    value: JSON.parse(mask.text(JSON.stringify(displayValue(setting, loaded.schema)))),
    source: setting.source,
  });

  const showConfig = operation({
    summary: "Print the settings in force, each with its source",
    input: v.object({}),
    names: { cli: "config show", slash: "config" },
    run: () => ({ settings: inForce(loaded).map(rowOf), untrusted: loaded.withheld.map(rowOf) }),
    render({ settings, untrusted }) {
      const groups = Map.groupBy(settings, (row) => row.source);
      const lineOf = (row: Row): string => `${row.key} = ${formatInlineToml(row.value)}`;
      const sections = [...groups].map(([source, rows]) => [`# ${source}`, ...rows.map(lineOf)].join("\n"));
      const ignored = untrusted.map((row) => `# ${lineOf(row)}  (${row.source})`);
      if (ignored.length > 0) sections.push(["# ignored until `bmo trust`", ...ignored].join("\n"));
      return sections.join("\n\n");
    },
  });

  return { operations: [showDirs, showConfig, modeOperation, effortOperation] };
}

/** The schema's defaults, then each written setting that no later one overrides. */
function inForce({ config, settings, schema }: LoadedConfig): Setting[] {
  const last = new Map(settings.map((setting) => [formatKey(setting.path), setting]));
  const written = settings.filter(
    (each) => schema.has(each.path, "additive") || last.get(formatKey(each.path)) === each,
  );
  const isEmpty = (value: unknown): boolean => isTable(value) || (Array.isArray(value) && value.length === 0);
  const defaults = flatten(config, "default").filter(
    ({ path, value }) => !last.has(formatKey(path)) && !isEmpty(value),
  );
  return [...defaults, ...written];
}
