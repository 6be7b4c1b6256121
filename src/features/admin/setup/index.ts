// The commands that show bmo's folders and settings, and those that set a session's mode and effort.
import { join } from "node:path";
import * as v from "valibot";
import { type AgentRuntime, defineFeature, type Feature, type Operation, operation } from "../../../agent/index.ts";
import { oneOf } from "../../../config/fields.ts";
import type { LoadedConfig } from "../../../config/load.ts";
import { flatten, formatKey, isTable, type Setting } from "../../../config/settings.ts";
import { displayValue, formatInlineToml } from "../../../config/trust.ts";
import { MODES, type Mode } from "../../../core/events.ts";
import { formatTable } from "../../../core/format.ts";
import { EFFORTS, type Effort } from "../../../core/model.ts";

interface SettingRow {
  key: string;
  value: unknown;
  source: string;
}

interface RunSetting<Word extends string> {
  setting: "mode" | "effort";
  argument: string;
  summary: string;
  words: readonly Word[];
  hints: Record<Word, string>;
}

const modeOperation: Operation = createSettingOperation<Mode>({
  setting: "mode",
  argument: "name",
  summary: "Switch between coding, planning and chatting",
  words: MODES,
  hints: { code: "reads, edits and runs", plan: "plans, and changes nothing", chat: "talks, and changes nothing" },
});

const effortOperation: Operation = createSettingOperation<Effort>({
  setting: "effort",
  argument: "level",
  summary: "Set how hard the model thinks",
  words: EFFORTS,
  hints: {
    low: "quickest and cheapest",
    medium: "for everyday work",
    high: "for hard problems",
    xhigh: "for long, hard tasks",
    max: "slowest and dearest",
  },
});

export const setupFeature = defineFeature({ name: "setup", scope: "project", create });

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

  const toRow = (setting: Setting): SettingRow => ({
    key: formatKey(setting.path),
    value: JSON.parse(mask.text(JSON.stringify(displayValue(setting, loaded.schema)))),
    source: setting.source,
  });

  const showConfig = operation({
    summary: "Print the settings in force, each with its source",
    input: v.object({}),
    names: { cli: "config show", slash: "config" },
    id: "showConfig",
    run: () => ({ settings: listEffectiveSettings(loaded).map(toRow), untrusted: loaded.withheld.map(toRow) }),
    render({ settings, untrusted }) {
      const groups = Map.groupBy(settings, (row) => row.source);
      const formatRow = (row: SettingRow): string => `${row.key} = ${formatInlineToml(row.value)}`;
      const sections = [...groups].map(([source, rows]) => [`# ${source}`, ...rows.map(formatRow)].join("\n"));
      const ignored = untrusted.map((row) => `# ${formatRow(row)}  (${row.source})`);
      if (ignored.length > 0) sections.push(["# ignored until `bmo trust`", ...ignored].join("\n"));
      return sections.join("\n\n");
    },
  });

  return { operations: [showDirs, showConfig, modeOperation, effortOperation] };
}

/** Lists the schema's defaults, and then each written setting that no later one overrides. */
function listEffectiveSettings({ config, settings, schema }: LoadedConfig): Setting[] {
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

/** Builds the slash command for a run setting that is one of a few words. */
function createSettingOperation<Word extends string>(runSetting: RunSetting<Word>): Operation {
  const { setting, argument, summary, words, hints } = runSetting;
  const listing = formatTable(words.map((word) => [word, hints[word]]));
  return operation({
    summary,
    input: v.object({ [argument]: v.optional(oneOf(words)) }),
    names: { slash: `${setting} [${argument}]` },
    id: setting,
    run: (input) => ({ chosen: input[argument] }),
    choices: async () => words.map((value) => ({ value, hint: hints[value] })),
    sets: ({ chosen }) => (chosen ? { [setting]: chosen } : {}),
    render: ({ chosen }) => (chosen ? `The ${setting} is now ${chosen}: ${hints[chosen]}.` : listing),
  });
}
